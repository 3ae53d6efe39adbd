"""What the generated shop sells, and what its invented customers say."""

from typing import NamedTuple


class Aspect(NamedTuple):
    praise: tuple[str, ...]
    complaints: tuple[str, ...]


class Department(NamedTuple):
    products: tuple[str, ...]
    uses: tuple[str, ...]
    aspects: tuple[Aspect, ...]


def _aspect(praise: str, complaints: str) -> Aspect:
    return Aspect(tuple(praise.split(" | ")), tuple(complaints.split(" | ")))


# Every department has these three aspects, then three of its own.
_COMMON = (
    _aspect(
        "the price is very fair | it is great value for the money | it is a real bargain",
        "the price is far too high | it is poor value for the money | it is an expensive mistake",
    ),
    _aspect(
        "the build quality is excellent | the materials feel solid | it has a sturdy, careful finish",
        "the build quality is poor | the materials feel cheap | it has a flimsy, careless finish",
    ),
    _aspect(
        "the design is beautiful | the colour looks lovely in person | it has a clean, elegant look",
        "the design is ugly | the colour looks dull in person | it has a clumsy, dated look",
    ),
)

DEPARTMENTS = (
    Department(
        ("headphones", "earbuds", "speaker", "headset"),
        ("my commute", "long flights", "late-night listening", "work calls", "the gym"),
        (
            *_COMMON,
            _aspect(
                "the sound is rich and clear | the bass is deep and tight | voices have wonderful detail",
                "the sound is thin and harsh | the bass is weak and muddy | voices have a nasty hiss",
            ),
            _aspect(
                "the battery life is superb | one charge lasts a full week | charging is really quick",
                "the battery life is terrible | one charge barely lasts a short trip | charging is painfully slow",
            ),
            _aspect(
                "pairing is quick and painless | the connection is stable | the wireless range is impressive",
                "pairing is slow and fiddly | the connection is unreliable | the wireless range is tiny",
            ),
        ),
    ),
    Department(
        ("kettle", "grinder", "coffee-press", "espresso-maker"),
        ("our kitchen", "the office", "slow Sunday mornings", "my first flat", "the holiday cottage"),
        (
            *_COMMON,
            _aspect(
                "the coffee tastes wonderful | every cup has a full flavour | the results are very consistent",
                "the coffee tastes bitter | every cup has a plastic flavour | the results are very uneven",
            ),
            _aspect(
                "cleaning is easy | the parts rinse clean in seconds | it leaves a tidy counter",
                "cleaning is a dreadful chore | the parts stay greasy | it leaves a horrible mess",
            ),
            _aspect(
                "it is quiet enough for early mornings | the whole job is fast | the controls are simple",
                "it is too loud for early mornings | the whole job is slow | the controls are confusing",
            ),
        ),
    ),
    Department(
        ("backpack", "daypack", "duffel", "rucksack"),
        ("weekend hikes", "cycling to work", "a month of trains", "school", "camping with the kids"),
        (
            *_COMMON,
            _aspect(
                "the straps are very comfortable | the padding is soft and generous | heavy loads feel light",
                "the straps are very uncomfortable | the padding is hard and thin | small loads feel heavy",
            ),
            _aspect(
                "the pockets are clever | there is ample room inside | the layout is practical",
                "the pockets are useless | there is too little room inside | the layout is awkward",
            ),
            _aspect(
                "the fabric is properly waterproof | everything stays dry in a storm | the zips are smooth",
                "the fabric is not waterproof | everything gets wet in a drizzle | the zips are stiff",
            ),
        ),
    ),
    Department(
        ("board-game", "card-game", "party-game", "dice-game"),
        ("family evenings", "our games club", "rainy afternoons", "a birthday party", "the pub"),
        (
            *_COMMON,
            _aspect(
                "the rules are easy to learn | the rulebook is clear | new players are happy within minutes",
                "the rules are hard to learn | the rulebook is baffling | new players are lost for hours",
            ),
            _aspect(
                "every round feels fresh | the choices are interesting | it is great fun for the whole table",
                "every round feels identical | the choices are boring | it is a dull slog for the whole table",
            ),
            _aspect(
                "the setup is quick | the turns are short and lively | the playing time is perfect",
                "the setup is endless | the turns are long and tedious | the playing time is excessive",
            ),
        ),
    ),
)

OPENINGS = (
    "I bought this for {use}.",
    "Got the {product} for {use} about {count} weeks ago.",
    "This replaced an older one that I kept for {use}.",
    "A friend suggested it for {use}.",
    "We have had ours for {count} months now.",
    "It arrived in {count} days.",
    "",
    "",
)
FRAMES = ("{}.", "{}.", "{}.", "Honestly, {}.", "So far, {}.", "In daily use, {}.", "For what it is worth, {}.")
AGREEING = ("{}, and {}.", "{}. On top of that, {}.", "{}. Also, {}.")
CONTRASTING = ("{}, but {}.", "{}. However, {}.", "{}, although {}.")
FAULTS = (
    "Mine stopped working after {count} weeks.",
    "Ours broke within {count} days.",
    "It fell apart after only {count} uses.",
)
# Opinions that are not of the item, and so belong on no card.
ASIDES = (
    "The delivery was very prompt.",
    "The seller was rude on the phone.",
    "My old one had a terrible design.",
    "I had hoped for a better price.",
    *[""] * 16,
)
VERDICTS = (
    ("I sent it back.", "I regret buying it.", "Look elsewhere.", ""),
    ("I would not buy it again.", "I expected more.", "I cannot recommend it.", ""),
    ("It will do for now.", "I have mixed feelings.", "I can live with it.", ""),
    ("I am pleased with it.", "I would buy it again.", "I am glad I chose it.", ""),
    ("I love it!", "I could not be happier.", "I have already ordered another.", ""),
)

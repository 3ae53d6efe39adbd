"""What English reviews of anything talk about: synonyms, and the words that imply an aspect without naming it.

A table's own nouns become aspects without being listed here, and a listed one counts only where a table uses it.
"""

from typing import NamedTuple


class Concept(NamedTuple):
    """One aspect. Each list is of words and phrases between commas, and a noun's plural is implied.

    Attributes:
        nouns: Its names, which a reviewer judges: "the staff were rude".
        good: What praises it without naming it: "spotless".
        bad: What complains of it so: "filthy".
        name: Its name on a card. By default that is the one of `nouns` that the table uses most.
        universal: Whether `good` and `bad` hold in any table, or only in one that uses its `nouns`. Among guitars,
            "clean" is a kind of sound.
        rank: Of the aspects in a clause, only those of the highest rank count: "a small bathroom" is about the
            bathroom and not about size, and "a clean room" is about cleanliness.
        labels: How to word praise and a complaint, where the name alone would read badly.
    """

    nouns: str
    good: str = ""
    bad: str = ""
    name: str = ""
    universal: bool = False
    rank: int = 2
    labels: tuple[str, str] | None = None

    @property
    def key(self) -> str:
        """What it goes by in every table and language."""
        return self.name or self.nouns.partition(",")[0]


BREAKAGE, DURABILITY, BUILD, DELIVERY = "stopped working", "durability", "build quality", "delivery"
# Praise of these does not go on one card with a complaint of breakage.
CONTRADICTED_BY_BREAKAGE = (DURABILITY, BUILD, "reliability")

_TASKS = "use, install, set, setup, adjust, operate, assemble, attach, change, apply, handle, mount, put, dial, figure"


def _each(heads: str, tails: str, between: str = " ") -> str:
    return ", ".join(f"{head}{between}{tail}" for head in heads.split(", ") for tail in tails.split(", "))


CONCEPTS = (
    Concept(
        "price, pricing, cost, value, rate, price tag, price point, for the money, value for money, room rate",
        "affordable, inexpensive, bargain, a steal, great deal, good deal, reasonably priced, well priced, economical, "
        "worth the money, worth the price, worth every penny, bang for, budget friendly",
        "expensive, overpriced, over priced, pricey, pricy, costly, waste of money, rip off, ripoff, rip-off",
        "price",
        True,
        labels=("value for money", "price"),
    ),
    Concept(
        "build quality, construction, craftsmanship, workmanship, material, build",
        f"sturdy, rugged, robust, heavy duty, heavy-duty, well-made, well-built, {_each('well, solidly', 'made, built, constructed')}, "
        f"{_each('feels, feel, seems, built', 'solid')}, built like, built well, made well",
        f"flimsy, fragile, shoddy, wobbly, cheap plastic, {_each('cheaply, poorly, badly', 'made, built, constructed')}, "
        f"{_each('feels, feel, felt, seems', 'cheap')}",
        BUILD,
        True,
    ),
    Concept(
        "durability, longevity, lifespan",
        f"durable, long lasting, long-lasting, {_each('last, lasts, lasted', 'a long, long, longer, forever, for years, for months')}, "
        f"{_each('holds, held, holding', 'up well')}, indestructible",
        f"{_each('wear, wears, wore', 'out')}",
        DURABILITY,
        True,
    ),
    Concept(
        "",
        "",
        f"{_each('stopped, stops, quit', 'working, functioning')}, broke, broken, break easily, breaks easily, it breaks, breaks off, died, failed, "
        f"defective, faulty, malfunctioned, snapped, cracked, dead on arrival, doa, shorted, crapped out, went bad, "
        f"{_each('fell, falls, falling, came', 'apart')}, {_each('cuts, cutting', 'out')}, out of order, no longer works, "
        f"{_each('didn’t, doesn’t, wouldn’t, did not, does not, would not, never', 'work at all, turn on')}",
        BREAKAGE,
        True,
    ),
    Concept("reliability", "reliable, dependable", "unreliable, buggy, glitchy", "reliability", True),
    Concept(
        "ease of use, usability",
        f"{_each('easy to, simple to, easier to', _TASKS)}, intuitive, user friendly, user-friendly",
        f"{_each('hard to, difficult to, tricky to, awkward to, a pain to', _TASKS)}, fiddly, cumbersome",
        "ease of use",
        True,
        labels=("easy to use", "hard to use"),
    ),
    Concept(
        "size, space, room size",
        "spacious, roomy, compact",
        "cramped, bulky, too small, too big, too large",
        "size",
        True,
        1,
    ),
    Concept("weight", "lightweight, light weight, light-weight", "too heavy", "weight", True, 1),
    Concept("comfort", "comfortable, comfy", "uncomfortable", "comfort", True, 1),
    Concept(
        "design, appearance, styling, aesthetics",
        f"stylish, sleek, {_each('looks, look', 'great, good, nice, cool, beautiful')}, {_each('good, nice, great', 'looking')}",
        "ugly, looks cheap",
        "design",
        True,
        1,
    ),
    Concept("fit", _each("fits, fit", "perfectly, well, great, nicely, snugly"), "too tight, too loose", "fit", True),
    Concept("accuracy, precision", "accurate, accurately, precise", "inaccurate", "accuracy", True),
    Concept("versatility", "versatile", "", "versatility", True),
    Concept("portability", "portable, easy to carry", "", "portability", True),
    Concept("stability", "", "unstable, tips over, tip over", "stability", True),
    Concept(
        "sound, tone, sound quality, audio, audio quality",
        _each("sounds, sounded, sound", "great, good, amazing, awesome, fantastic, excellent, nice, wonderful")
        + f", {_each('great, good, nice', 'sounding')}",
        f"tinny, muffled, {_each('sounds, sounded, sound', 'bad, terrible, awful, horrible, thin, harsh, muddy, dull')}",
        "sound",
    ),
    Concept(
        "noise, noise level, soundproofing, sound proofing, street noise, traffic noise, hum, hiss, buzz, static",
        "quiet, peaceful, silent",
        "noisy, too loud, thin walls, paper thin, buzzing, humming, crackling, hissing",
        "noise",
        labels=("quiet", "noise"),
    ),
    Concept(
        "cleanliness, housekeeping, hygiene, maid, maid service, housekeeper",
        "clean, spotless, immaculate, spotlessly",
        "dirty, filthy, stained, stains, mold, mould, moldy, mouldy, mildew, dusty, unclean, grubby, grimy",
        "cleanliness",
    ),
    Concept(
        "smell, odor, odour, scent, fragrance", "", "smelly, smelled, smelt, musty, stinks, stank, stench", "smell"
    ),
    Concept(
        "", "", "cockroach, cockroaches, roach, roaches, bed bugs, bedbugs, ants, mice, rats, mosquitoes", "pests", True
    ),
    Concept(
        "staff, service, employee, personnel, receptionist, concierge, front desk, reception, waiter, waitress, "
        "server, manager, management, doorman, doormen, porter, bellman, barista, bartender, staff member, desk staff, "
        "customer service, desk clerk, hospitality",
        "friendly, helpful, courteous, attentive, polite, welcoming, accommodating",
        "rude, unhelpful, unfriendly, unprofessional",
    ),
    Concept(
        "location, neighborhood, neighbourhood",
        f"{_each('well, centrally, conveniently, perfectly, ideally', 'located, situated')}, walking distance, central, "
        f"{_each('short, easy, minute, minutes, min', 'walk')}, close to, in the heart, convenient to, convenient for",
        "far from, out of the way, far away",
        "location",
    ),
    Concept("room, bedroom, suite, accommodation, hotel room, guest room", name="rooms", rank=0),
    Concept(
        "decor, decoration, furniture, furnishing, interior, carpet, carpeting, renovation, refurbishment",
        "well appointed, nicely decorated, beautifully decorated, tastefully, newly renovated, recently renovated",
        "dated, outdated, shabby, run down, run-down, rundown, worn, dingy",
        "decor",
    ),
    Concept("bathroom, bath, shower, toilet, tub, bathtub, restroom, water pressure, hot water, sink"),
    Concept("bed, mattress, pillow, bedding, linen, sheet, duvet"),
    Concept("elevator, lift"),
    Concept("air conditioning, air conditioner, aircon, air con, air-conditioning, ac, heating"),
    Concept("wifi, wi-fi, internet, internet access, wireless internet, internet connection"),
    Concept("pool, swimming pool, pool area"),
    Concept("gym, fitness center, fitness centre, fitness room"),
    Concept("parking, car park, valet, garage, parking lot"),
    Concept("breakfast, breakfast buffet, continental breakfast, buffet breakfast, breakfast room"),
    Concept("food, meal, dinner, lunch, dish, cuisine, buffet, restaurant"),
    Concept("bar, lounge, drink, cocktail"),
    Concept("check-in, check in, checkin, check-out, checkout", name="check-in"),
    Concept("room service"),
    Concept("view"),
    Concept("grounds, garden, courtyard, landscaping"),
    Concept("atmosphere, ambience, ambiance, vibe"),
    Concept("taste, flavor, flavour", "delicious, tasty, yummy", "bland, tasteless, stale", rank=1),
    Concept("battery, battery life, charge, charging"),
    Concept("display, screen, readout", "easy to read", "hard to read"),
    Concept("instruction, manual, documentation, user manual"),
    Concept("setup, set-up, installation, assembly"),
    Concept("color, colour"),
    Concept("zipper, zip"),
    Concept("fabric, cloth"),
    Concept("connector, plug, jack"),
    Concept("control, knob, dial, button"),
    Concept("picture, picture quality, image quality"),
    Concept("story, plot, storyline"),
    Concept("rule, rulebook"),
    Concept("speed, performance"),
    # What is said of the shop is no reason for an item.
    Concept(
        "delivery, shipping, shipment, seller, vendor, packaging, courier, refund, amazon, warranty",
        _each("arrived, shipped, came, delivered", "quickly, fast, early, on time, promptly"),
        "arrived late, never arrived, never received",
        DELIVERY,
        True,
        3,
    ),
)

# These hold a listed word in another sense.
HARMLESS = (
    "failed to, broken in, broken english, broke down and, broke in, break the bank, central park, central station, "
    "grand central, close to perfect, far from it, at any rate, of course, at least, first rate, as well, pretty much, block, blocks, "
    "no matter, free of, stop, stops, pay, paid, cut, drop, leave, miss, hard rock, killer, crazy, heavy metal, delay, kids"
).split(", ")

# Nouns that a review judges, and that tell a shopper nothing.
NO_ASPECTS = frozenset(
    """time thing way day night week weekend month year hour minute morning evening afternoon moment bit lot one ones part
    point side end kind sort type stuff product item purchase buy unit choice option place spot stay visit trip holiday
    vacation experience quality job work deal idea news luck surprise mistake problem issue complaint reason fact
    result review star rating opinion advice tip note touch addition alternative example difference amount number
    piece pair set model version brand company name people person guy man woman lady girl boy kid child children
    family friend wife husband son daughter customer guest user player beginner everything something anything nothing
    everyone someone anyone area level use need question chance case course matter bonus plus minus condition shape
    feature solution tool gift investment selection variety range money dollar buck sense feeling impression start
    change find help standard class line base world home life city town street block door walk distance hand care
    couple rest detail attention effort impact expectation shame pity fun thank thanks top bottom front back
    replacement upgrade improvement performer winner fan order business property establishment""".split()
)
# The second of two nouns that says less than the first, as in "lobby area".
WEAK_HEADS = frozenset("area quality service size life system level facility facilities space selection".split())

HEDGES = ["too", "a bit", "a little", "a tad", "a little bit", "somewhat", "slightly", "kind of", "kinda", "overly"]

# Judgements that general sentiment lexicons lack or read in another sense, on VADER's scale of -4 to 4.
JUDGEMENTS = {
    2.0: "top notch, highly recommend, would recommend, no problems, no issues, no complaints, can’t beat, "
    "can’t go wrong, does the job, does the trick, works well, works great, works perfectly, as advertised, five stars, "
    "above and beyond, out of their way, couldn’t be better, couldn’t ask, could not ask, can’t wait, never had a problem, "
    "could not be happier, couldn’t be happier, couldn’t do enough, could not do enough, second to none, "
    "could not have been, couldn’t have been, hard to beat, works fine, highlight, nothing wrong, exceeded, spot on, stay again, stay here again, buy again, be back",
    -2.0: "could be better, could be improved, could have been better, could use, could do with, would have liked, "
    "would have been nice, would be nice, leaves a lot, left a lot, room for improvement, needs work, in need of, "
    "only complaint, only problem, only downside, only drawback, only negative, only issue, only gripe, only criticism, only con, "
    "let down, stay away, never again, sent it back, send it back, returned it, nothing special, not much, took forever, "
    "takes forever, had to wait, long wait, kept us awake, kept me awake, seen better days, save your money, "
    "on the small side, falls off, fell off, falls out, comes loose, came loose, hit and miss, hit or miss, "
    "lacking, lacks, lacked, lack of, nightmare, didn’t like, did not like, don’t like, do not like, didn’t work, did not work, "
    "doesn’t work, does not work, not working, wear and tear, be aware, beware, watch out, only thing, not enough, "
    "not for me, not up to, should have, i wish, unfortunately, downside, drawback, sub-par, subpar, meh, tired",
}

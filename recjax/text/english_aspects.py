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
# In a table that speaks much of staff, the items are places. What is broken there is a matter of upkeep.
STAFF, UPKEEP = "staff", "upkeep"
# "Works great" is weighed against "does not work", and is no reason by itself.
PERFORMANCE = "performance"
# Praise of these does not go on one card with a complaint of breakage.
CONTRADICTED_BY_BREAKAGE = (DURABILITY, BUILD, "reliability")

_TASKS = (
    "use, install, set, setup, adjust, operate, assemble, attach, change, apply, handle, mount, put, dial, figure, "
)
_TASKS += "play, remove, open, close, clean, push, turn, tighten, tune, control, insert, carry, learn"
_DOES_NOT = (
    "doesn’t, don’t, didn’t, won’t, wouldn’t, doesnt, dont, didnt, does not, do not, did not, will not, would not"
)


def _each(heads: str, tails: str, between: str = " ") -> str:
    return ", ".join(f"{head}{between}{tail}" for head in heads.split(", ") for tail in tails.split(", "))


CONCEPTS = (
    Concept(
        "price, pricing, cost, value, rate, price tag, price point, for the money, value for money, room rate",
        "affordable, inexpensive, bargain, a steal, great deal, good deal, reasonably priced, well priced, economical, "
        "worth the money, worth the price, worth every penny, bang for, budget friendly",
        "expensive, overpriced, over priced, pricey, pricy, costly, waste of money, rip off, ripoff, rip-off, "
        "waste your money, wasted my money, not worth",
        "price",
        True,
        labels=("value for money", "price"),
    ),
    Concept(
        "build quality, construction, craftsmanship, workmanship, material, build",
        "sturdy, rugged, robust, heavy duty, heavy-duty, well-made, well-built, "
        f"{_each('well, solidly', 'made, built, constructed')}, {_each('feels, feel, seems, built', 'solid')}, "
        "built like, built well, made well",
        f"flimsy, fragile, shoddy, cheap plastic, {_each('cheaply, poorly, badly', 'made, built, constructed')}, "
        f"{_each('feels, feel, felt, seems', 'cheap')}, {_each('poor, low, bad, cheap, terrible, lousy', 'quality')}, "
        "junk, cheesy, scuffs, scratched, dented, so thin, very thin, parts missing, missing parts, stripped, "
        f"loose parts, {_each('came, comes, come', 'loose')}, quality control",
        BUILD,
        True,
    ),
    Concept(
        "durability, longevity, lifespan",
        "durable, long lasting, long-lasting, "
        f"{_each('last, lasts, lasted', 'a long, long, longer, forever, for years, for months')}, "
        f"{_each('holds, held, holding', 'up well')}, indestructible",
        f"{_each('wear, wears, wore', 'out')}, rusted, rusty, corroded, corrode, corrosion, frayed, peeling, tore, "
        "to tear, tears easily, ripped",
        DURABILITY,
        True,
    ),
    Concept(
        "",
        "",
        f"{_each('stopped, stops, quit', 'working, functioning')}, broke, broken, break easily, breaks easily, "
        "it breaks, breaks off, died, failed, failing, defective, faulty, malfunctioned, snapped, cracked, "
        f"dead on arrival, doa, shorted, crapped out, went bad, {_each('fell, falls, falling, came', 'apart')}, "
        f"{_each('cuts, cutting', 'out')}, out of order, no longer works, {_each(_DOES_NOT, 'last')}, only lasted, "
        "lasted only, lasted less than, a short in, short in the, went dead, gave out, breaks after, break after, "
        f"fails after, {_each(_DOES_NOT, 'work at all, turn on')}",
        BREAKAGE,
        True,
    ),
    Concept(
        PERFORMANCE,
        _each("works, work, worked", "great, well, fine, perfectly, as advertised") + ", does the job, does its job",
        f"{_each(_DOES_NOT, 'work, perform')}, not working, never worked, barely works, useless, pointless, "
        "does nothing, did nothing, unusable, worthless",
        PERFORMANCE,
        True,
        0,
    ),
    Concept("upkeep, maintenance", "well maintained, well kept", "poorly maintained, badly maintained", UPKEEP),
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
        f"cramped, bulky, {_each('too', 'small, big, large, narrow, wide, short, thin, thick, tall, tiny')}",
        "size",
        True,
        1,
    ),
    Concept(
        "weight",
        "lightweight, light weight, light-weight",
        "too heavy, very heavy, to heavy, too light",
        "weight",
        True,
        1,
    ),
    Concept("comfort", "comfortable, comfy", "uncomfortable", "comfort", True, 1),
    Concept(
        "design, appearance, styling, aesthetics",
        f"stylish, sleek, {_each('looks, look', 'great, good, nice, cool, beautiful')}, "
        f"{_each('good, nice, great', 'looking')}",
        "ugly, looks cheap",
        "design",
        True,
        1,
    ),
    Concept(
        "fit",
        _each("fits, fit", "perfectly, well, great, nicely, snugly"),
        f"too tight, too loose, {_each(_DOES_NOT, 'fit')}",
        "fit",
        True,
    ),
    Concept("accuracy, precision", "accurate, accurately, precise", "inaccurate", "accuracy", True),
    Concept("versatility", "versatile", "", "versatility", True),
    Concept("portability", "portable, easy to carry", "", "portability", True),
    Concept(
        "stability",
        "stable, stays put, stays in place, stay in place",
        "unstable, wobbly, wobbles, wobble, topples, slips, slipping, "
        f"{_each(_DOES_NOT, 'stay put, stay in place, stay on, hold')}, "
        + _each("tip, tips, tipped, fall, falls, falling, fell", "over")
        + ", "
        + _each("fall, falls, fell, slide, slides", "off"),
        "stability",
        True,
        1,
    ),
    Concept(
        "sound, tone, sound quality, audio, audio quality",
        _each("sounds, sounded, sound", "great, good, amazing, awesome, fantastic, excellent, nice, wonderful")
        + f", {_each('great, good, nice', 'sounding')}",
        "tinny, muffled, "
        + _each("sounds, sounded, sound", "bad, terrible, awful, horrible, thin, harsh, muddy, dull, weak, dead, flat"),
        "sound",
    ),
    Concept(
        "noise, noise level, soundproofing, sound proofing, street noise, traffic noise, buzz",
        "quiet, peaceful, silent",
        "noisy, too loud, thin walls, paper thin, buzzing, humming, crackling, hissing, hum, hums, hiss, hisses, "
        "static, crackle, crackles, buzzes, rattles, rattling",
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
        "location, neighborhood, neighbourhood, the area, surrounding area, immediate area, surroundings, part of town",
        f"{_each('well, centrally, conveniently, perfectly, ideally', 'located, situated')}, in the heart, "
        "very central, close to everything, center of everything, centre of everything, middle of everything",
        "far from, out of the way, far away, too far, quite far, a bit far, a little far, long walk, bit of a walk, "
        "miles from, middle of nowhere, outskirts, isolated, inconveniently located, not central, not very central, "
        "unsafe, seedy, sketchy, homeless, panhandlers, prostitutes, red light district, need a car, a hike, a trek, "
        f"off the beaten, {_each('need, needed, have to take, had to take', 'a taxi, a cab, taxis, cabs, a bus')}, "
        f"{_each('long, expensive', 'cab ride, taxi ride, drive')}, "
        f"{_each('rough, bad, dodgy, industrial, run down', 'area, part of')}, "
        f"{_each('nothing', 'around, nearby, near')}, "
        + _each(
            "cab ride, taxi ride, way, distance, away, removed",
            "from the center, from the centre, from the city, from downtown, from town",
        ),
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
    Concept("wifi, wi-fi, internet, internet access, wireless internet, internet service, internet connection"),
    Concept("pool, swimming pool, pool area"),
    Concept("gym, fitness center, fitness centre, fitness room"),
    Concept("parking, car park, valet, garage, parking lot"),
    Concept("breakfast, breakfast buffet, continental breakfast, buffet breakfast, breakfast room"),
    Concept("food, meal, dinner, lunch, dish, cuisine, buffet, restaurant"),
    Concept("bar, lounge, drink, cocktail"),
    Concept("check-in, check in, checkin, check-out, checkout", name="check-in"),
    Concept("room service"),
    Concept("view"),
    Concept("tv, television"),
    Concept("subway, metro, underground"),
    Concept("hallway, corridor"),
    Concept("grounds, garden, landscaping", name="grounds"),
    Concept("atmosphere, ambience, ambiance, vibe"),
    Concept("taste, flavor, flavour", "delicious, tasty, yummy", "bland, tasteless, stale", rank=1),
    Concept("battery, battery life, charging"),
    Concept("display, screen, readout", "easy to read", "hard to read"),
    Concept("instruction, manual, documentation, user manual"),
    Concept("setup, set-up, installation, assembly"),
    Concept("color, colour"),
    Concept("zipper, zip"),
    Concept("fabric, cloth"),
    Concept("connector, plug, jack", name="connectors"),
    Concept("controls, knob"),
    Concept("picture, picture quality, image quality"),
    Concept("story, plot, storyline"),
    Concept("rule, rulebook"),
    Concept("speed"),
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
    "grand central, close to perfect, far from it, never heard, at any rate, of course, at least, first rate, "
    "as well, pretty much, block, blocks, on top, true, good luck, pet friendly, kid friendly, family friendly, "
    "mini bar, hot tub, workout room, exercise room, work out room, locker room, dining room, meeting room, "
    "steam room, safe, comfortable with, no matter, free of, stop, stops, pay, paid, cut, drop, leave, miss, "
    "hard rock, killer, crazy, heavy metal, delay, kids"
).split(", ")

# Nouns that a review judges, and that tell a shopper nothing.
NO_ASPECTS = frozenset(
    """time thing way day night week weekend month year hour minute morning evening afternoon moment bit lot
    one ones part point side end kind sort type stuff product item purchase buy unit choice option place
    spot stay visit trip holiday vacation experience quality job work deal idea news luck surprise mistake
    problem issue complaint reason fact result review star rating opinion advice tip note touch addition
    alternative example difference amount number piece pair set model version brand company name people
    person guy man woman lady girl boy kid child children family friend wife husband son daughter customer
    guest user player beginner everything something anything nothing everyone someone anyone area level use
    need question chance case course matter bonus plus minus condition shape feature solution tool gift
    investment selection variety range money dollar buck sense feeling impression start change find help
    standard class line base world home life city town street block door walk distance hand care couple rest
    detail attention effort impact expectation shame pity fun thank thanks top bottom front back replacement
    upgrade improvement performer winner fan order business property establishment system head group aspect
    offering recommendation suggestion toy gadget device instrument equipment gear effect floor apartment
    touches weather driver downstairs concept portion light
    bet element factor manner idiot expert professional""".split()
)
# The second of two nouns that says less than the first, as in "lobby area".
WEAK_HEADS = frozenset("area quality service size life system level facility facilities space selection".split())

# What is judged beside these may be another business.
NEARBY = (
    "nearby, down the street, across the street, block away, blocks away, yards from, the corner, walked to, driver"
)

HEDGES = ["too", "a bit", "a little", "a tad", "a little bit", "somewhat", "slightly", "kind of", "kinda", "overly"]

# Judgements that general sentiment lexicons lack or read in another sense, on VADER's scale of -4 to 4.
JUDGEMENTS = {
    2.0: "walking distance, short walk, easy walk, central, close to, no exception, none compare, top notch, "
    "highly recommend, would recommend, no problems, no issues, no complaints, can’t beat, can’t go wrong, "
    "does the job, does the trick, works well, works great, works perfectly, as advertised, five stars, "
    "above and beyond, out of their way, couldn’t be better, couldn’t ask, could not ask, can’t wait, "
    "never had a problem, could not be happier, couldn’t be happier, couldn’t do enough, could not do enough, "
    "second to none, could not have been, couldn’t have been, hard to beat, unbeatable, can’t be beat, cant be beat, "
    "cannot be beat, can’t be beaten, works fine, highlight, nothing wrong, exceeded, spot on, stay again, "
    "stay here again, buy again, be back",
    -2.0: "could be better, could be improved, could have been better, could use, could do with, would have liked, "
    "would have been nice, would be nice, leaves a lot, left a lot, room for improvement, needs work, in need of, "
    "only complaint, only problem, only downside, only drawback, only negative, only issue, only gripe, "
    "only criticism, only con, let down, lets it down, not so great, not the best, set back, stay away, never again, "
    "sent it back, send it back, returned it, nothing special, not much, took forever, takes forever, had to wait, "
    "long wait, kept us awake, kept me awake, seen better days, save your money, on the small side, falls off, "
    "fell off, falls out, comes loose, came loose, hit and miss, hit or miss, lacking, lacks, lacked, lack of, "
    "nightmare, didn’t like, did not like, don’t like, do not like, didn’t work, did not work, doesn’t work, "
    "does not work, not working, wear and tear, be aware, beware, watch out, only thing, not enough, not for me, "
    "not up to, should have, i wish, unfortunately, downside, drawback, sub-par, subpar, meh, tired",
}

"""What recjax knows about English words."""

import functools
from typing import Any


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FIRST_PERSON = _words("i me my mine myself we us our ours ourselves i'm i've i'd i'll we're we've we'd we'll im ive")
NEGATIONS = _words(
    "not no never none nothing nor neither hardly barely without lack lacks lacked lacking cannot isnt wasnt arent "
    "werent dont doesnt didnt wont cant couldnt"
)
# After these, what follows is a wish or a condition, and nothing that the reviewer found.
SUPPOSING = _words("if unless wish wished hope hoped hoping expect expected expecting supposed whether want wanted")
# A clause that starts with one of these is a fragment of another, or gives an order.
LEANING = _words(
    "when while as because since for on in at to with from of by after before until than or like about around "
    "especially such including except despite per who where what how why be make get take ask go "
    "keep bring try use have do see being having given thanks thank you your you'll you're he she his her then"
)
CONNECTIVES = _words(
    "and but also so however although though yet plus oh overall honestly yes which well anyway otherwise"
)
# Words that say neither what is judged nor how.
FILLERS = CONNECTIVES - {"well"} | _words(
    "a an the this that these those it its it's that's they they're their them there there's is are was were be been "
    "being am has have had of for to in at with very really extremely so quite truly incredibly absolutely super "
    "exceptionally definitely simply just pretty always all both here indeed particularly especially generally "
    "totally wonderfully amazingly unbelievably some what such as"
)
# The tagger calls these adjectives, but they point and count, and do not judge.
POINTING = _words(
    "first second third last next other others few same many several more most only own much such previous prior "
    "former latter whole entire main front back top single double due able sure likely various different certain "
    "particular final following else usual daily overall original additional extra total actual current recent "
    "early late local personal general further one two three four five half ago least possible necessary "
    "electric acoustic digital french italian american english spanish continental international public "
    "natural flat standard deluxe outdoor indoor superior executive grand royal regular real special right live"
)
# "That's a good thing" judges nothing that a shopper could look for, and "great product" hardly more.
VAGUE = _words("thing things news part point idea mistake")
GENERIC = _words("product item purchase buy stuff one unit choice place hotel resort restaurant stay experience")
# Nouns that carry a verdict and that the sentiment lexicon lacks.
VERDICTS = _words(
    "plus minus pro pros con cons upside downside drawback drawbacks bargain rip ripoff letdown flaw flaws "
    "issue issues noise dump gem junk"
)

_SYNONYMS = {
    "great": "great excellent wonderful fantastic amazing awesome superb terrific outstanding fabulous brilliant "
    "exceptional incredible phenomenal",
    "good": "good nice",
    "fine": "fine ok okay decent adequate acceptable",
    "beautiful": "beautiful gorgeous lovely stunning",
    "large": "large big spacious roomy huge enormous",
    "small": "small tiny cramped",
    "clean": "clean spotless immaculate",
    "dirty": "dirty filthy",
    "comfortable": "comfortable comfy",
    "friendly": "friendly courteous polite welcoming",
    "rude": "rude unfriendly",
    "noisy": "noisy loud",
    "fast": "fast quick speedy prompt",
    "expensive": "expensive pricey pricy overpriced",
    "affordable": "affordable inexpensive",
    "sturdy": "sturdy solid durable robust",
    "bad": "bad poor",
    "terrible": "terrible horrible awful dreadful",
    "tasty": "tasty delicious yummy",
    "dated": "dated outdated",
}
SYNONYM = {word: head for head, words in _SYNONYMS.items() for word in words.split()}

# How reviewers mean words that the sentiment lexicon lacks or reads in another sense, on its scale of -4 to 4.
_REVIEW_VALENCES = {
    1.5: "spacious roomy spotless immaculate comfy quiet convenient affordable inexpensive sturdy durable robust fast "
    "quick speedy prompt tasty reliable reasonable smooth stable attentive accommodating modern crisp lightweight "
    "compact versatile accurate central practical tidy consistent ample waterproof bargain gem close near "
    "cosy cozy exquisite plentiful impeccable professional knowledgeable upscale renovated updated handy simple "
    "sharp rich",
    -1.5: "small tiny cramped noisy loud slow expensive pricey pricy overpriced flimsy dated outdated worn stale bland "
    "unreliable unhelpful rusty smelly shabby stiff muddy uneven greasy fiddly clumsy tedious baffling excessive "
    "mediocre downside drawback junk ripoff letdown crowded thin tinny brittle fragile dingy musty tacky outrageous",
    0.0: "low cheap care please like want party play playing natural credit number hand share friend friends gift",
}


@functools.cache
def sentiment() -> Any:
    """VADER (Hutto and Gilbert 2014), with the senses that words have in reviews."""
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    analyzer = SentimentIntensityAnalyzer()
    analyzer.lexicon |= {word: value for value, words in _REVIEW_VALENCES.items() for word in words.split()}
    return analyzer


@functools.lru_cache(maxsize=2**18)
def tag(word: str) -> str:
    """The word's usual Penn Treebank tag, by TextBlob's lexicon."""
    from textblob.en import parser

    return "JJ" if word in SYNONYM else str(parser.find_tags([word])[0][1])


@functools.lru_cache(maxsize=2**18)
def judges(word: str) -> bool:
    """Whether the word is an adjective that gives an opinion, by VADER or by TextBlob's subjectivity."""
    from textblob.en import sentiment as subjective

    if tag(word) not in ("JJ", "JJS") or word in POINTING or word in FILLERS:
        return False
    return bool(word in SYNONYM or sentiment().lexicon.get(word) or subjective([word])[1] >= 0.5)


def is_negation(word: str) -> bool:
    return word in NEGATIONS or word.endswith("n't")

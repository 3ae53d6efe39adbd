"""Which language a text is in, and the little that recjax knows of words outside English."""

from collections.abc import Sequence

import numpy as np

from recjax.text.terms import count_words

ENGLISH, UNTOLD = "en", ""

_FIRST_CHARACTERS = 240
_FEWEST_WORDS = 6


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Common words that few other languages have, and the other way round.
_OF_ENGLISH = _words(
    "the and it it's this that these with for not very but they you my our are were have has had would great good "
    "from at of to be there what when just really nice well works don't didn't its"
)
_OF_OTHERS = _words(
    "de la le les el los las der das ist und nicht sehr ein eine mit het een niet en zeer que muy muito uma não "
    "con com para por mas pero est et pas une pour dans il che molto di della och det og er ikke nie jest bir "
    "ve çok yang dan bom produto es y zu aber auch den du un au je na"
)
# In Portuguese, Spanish, French, Italian, German and Dutch, a noun follows these.
ARTICLES = _words(
    "o os da das dos um uma na pelo pela el la los las del un una le les du une il lo gli della der die den dem ein "
    "eine het een"
)
COPULAS = _words(
    "é são era estava está es son eran estaba est sont était étaient è sono ist sind war waren is zijn was"
)
DEMONSTRATIVES = _words(
    "este esta esse essa deste desta desse dessa ese esa ce cet cette questo questa dieser diese dieses deze dit meu "
    "minha mi mon ma mio mia mein meine mijn"
)


def languages_of(texts: Sequence[str]) -> np.ndarray:
    """Each text's ISO 639 code, or `UNTOLD` for a few words in plain Latin letters, which could be of any language.

    Common words settle nearly all English texts at once. langid (Lui and Baldwin 2012) reads the others.
    """
    openings = [text[:_FIRST_CHARACTERS] for text in texts]
    counts, words = count_words(openings)
    marks = [(word in _OF_ENGLISH, word in _OF_OTHERS or not word.isascii(), 1) for word in words]
    english, other, lengths = (counts @ np.array(marks, np.float32).reshape(-1, 3)).T
    found = np.where(english > 2 * other, ENGLISH, UNTOLD).astype(object)
    if len(doubtful := np.flatnonzero((found == UNTOLD) & ((other > 0) | (lengths >= _FEWEST_WORDS)))):
        import py3langid

        found[doubtful] = [py3langid.classify(openings[row])[0] for row in doubtful]
    return found


def foreign_share(languages: np.ndarray) -> float:
    """Of the texts whose language was told, the share that are not in English."""
    told = languages[languages != UNTOLD]
    return float(np.mean(told != ENGLISH)) if len(told) else 0.0

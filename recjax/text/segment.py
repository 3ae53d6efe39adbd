"""The one segmenter: sentences and words in any script."""

import itertools
import string

import regex

Span = tuple[int, int]

# These scripts put no spaces between words, so each character, with its marks, counts as one.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
# In `regex`, \w takes in combining marks, without which a Devanagari word loses its vowels.
_LETTER = rf"[\w--{_UNSPACED}]"
_JOINER = "['’-]"

WORD = regex.compile(rf"(?V1)(?:[a-z]++|{_LETTER})++(?:{_JOINER}{_LETTER}++)*+|[\w&&{_UNSPACED}]\p{{M}}*+")

_SENTENCE = regex.compile(r"[^\p{STerm}\s](?:[^\p{STerm}\n]++|(?<=\d)\.(?=\d))*+\p{STerm}*+")
_INSIDE_A_WORD = regex.compile(
    rf"(?V1)(?<={_LETTER}){_JOINER}?{_LETTER}|(?<={_LETTER}{_JOINER}){_LETTER}|(?<=\w)\p{{M}}"
)
_MARKS = "".join(mark for mark in string.punctuation if mark not in "_'-").encode()
_MARKS_TO_SPACES = bytes.maketrans(_MARKS, b" " * len(_MARKS))


def folded(text: str) -> str:
    """`text` in lower case and with one kind of apostrophe: the form in which words are compared."""
    return text.lower().replace("’", "'")


def words(text: str) -> list[str]:
    """The folded words of `text`. Apostrophes and hyphens between letters join, as in "isn't" and "check-in"."""
    return list(WORD.findall(folded(text)))


def distinct_words(text: str) -> set[str]:
    """`set(words(text))`. Most of what stands between spaces and marks is one plain word, and needs no search."""
    pieces = set(folded(text).encode(errors="replace").translate(_MARKS_TO_SPACES).decode().split())
    mixed = [*itertools.filterfalse(str.isalnum, pieces), *itertools.filterfalse(str.isascii, pieces)]
    if mixed:
        pieces.difference_update(mixed)
        pieces.update(WORD.findall(" ".join(mixed)))
    return pieces


def plural(noun: str) -> str:
    """The regular English plural of a noun, or of a phrase that ends in one."""
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def sentences(text: str, start: int = 0, end: int | None = None) -> list[Span]:
    """Each sentence with its closing marks. A line's end closes one too, and a decimal point does not."""
    return [sentence.span() for sentence in _SENTENCE.finditer(text, start, end)]


def whole_words(text: str, start: int, end: int) -> Span:
    """The span without white space at its ends, and widened until it cuts no word."""
    while start < end - 1 and text[start].isspace():
        start += 1
    while start < end - 1 and text[end - 1].isspace():
        end -= 1
    while _INSIDE_A_WORD.match(text, start):
        start -= 1
    while _INSIDE_A_WORD.match(text, end):
        end += 1
    return start, end

"""A span widened into something to quote."""

import re

from recjax.text import segment

_CONTEXT_CHARACTERS = 90
_RUN_ON = re.compile(r" +[A-Z][a-z]")  # A title that runs into the review's first sentence.
_STRAY = re.compile(r"^[\s)\]]+")
_TURN = re.compile(r"\W*\b(?:but|although|though|however|except|whereas)\b", re.IGNORECASE)


def widened(text: str, start: int, end: int) -> tuple[int, int]:
    """The span widened to its sentence, on each side where that is near and takes in no turn of opinion."""
    reach, limit = max(start - _CONTEXT_CHARACTERS, 0), end + _CONTEXT_CHARACTERS
    touched = [span for span in segment.sentences(text, reach, limit) if span[1] > start and span[0] < end] or [
        (start, end)
    ]
    # A sentence that runs up to either bound may go on past it.
    first = start if reach and not text[reach : touched[0][0]].strip() else min(touched[0][0], start)
    last = end if touched[-1][1] == limit else max(touched[-1][1], end)
    if _TURN.search(text, first, start):
        first = start
    if turn := _TURN.search(text, end, last):
        last = turn.start()
    if _RUN_ON.match(text, end):
        last = end
    sentence = text[first:last]
    return last - len(_STRAY.sub("", sentence)), first + len(sentence.rstrip())

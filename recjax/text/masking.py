"""E-mail addresses, masked. Many shops know their customers by nothing else."""

import re

_IN_AN_ID = re.compile(r"(?<![^@\s])([^@\s])[^@\s]*(@[^@\s.]+\.[^@\s]+)")
_IN_PROSE = re.compile(r"(?<![\w.+-])([\w.+-])([\w.+-]*)(?=@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,})")


def masked(name: str) -> str:
    """An id with any address in it cut to its first letter and its domain, as in j***@example.com."""
    return _IN_AN_ID.sub(r"\1***\2", name) if "@" in name else name


def masked_in_place(text: str) -> str:
    """Prose with each address masked by as many stars as it had letters, so that offsets into it still hold."""
    return _IN_PROSE.sub(lambda found: found[1] + "*" * len(found[2]), text) if "@" in text else text

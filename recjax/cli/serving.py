"""The verb that answers over HTTP."""

from recjax.cli.verb import Verb

VERBS: list[tuple[str, Verb]] = []

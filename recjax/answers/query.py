"""A request for top-N lists."""

import dataclasses
from collections.abc import Sequence, Sized
from typing import Any

from recjax.data.reviews import Reviews
from recjax.errors import EmptyTableError, require, whole_number
from recjax.io.reader import Columns, read_ids, read_reviews


@dataclasses.dataclass(frozen=True)
class Query:
    """Whom lists are for, and what may be on them. Its fields are plain data: no string in it is opened as a file.

    Attributes:
        users: Whom to make lists for. Without them, it is everyone in `history`, or else one anonymous visitor.
        history: Events that the model need not know, which join its own of the same people. Without a user column, or
            beside a single one of `users`, it is one person's.
        k: How long a list is at most.
        candidates: The only items that may be listed.
        exclude: Items that may not be listed.
        reasons: Whether to add rationales and quotes.
        category: The only category whose items may be listed.
        include_seen: Whether a person's own items may be listed, for things that are bought again.
        want: Words such as "location" or "quiet". The items that reviewers praise for those are favoured.
    """

    users: Sequence[str] | None = None
    history: Reviews | None = None
    k: int = 10
    candidates: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    reasons: bool = True
    category: str | None = None
    include_seen: bool = False
    want: Sequence[str] = ()

    def __post_init__(self) -> None:
        require(isinstance(self.history, Reviews | None), "A query's history is a table from `read_reviews`.")
        for name in ("users", "candidates", "exclude"):
            require(not isinstance(getattr(self, name), str), f"A query's {name} are a list of ids, not one string.")
        require(isinstance(self.category, str | None), "A query's category is one string.")
        wishes = self.want.split(",") if isinstance(self.want, str) else self.want
        require(all(isinstance(wish, str) for wish in wishes), "A query's `want` is a list of words.")
        object.__setattr__(self, "want", tuple(filter(None, map(str.strip, wishes))))
        object.__setattr__(self, "k", whole_number("k", self.k))

    @classmethod
    def read(
        cls,
        like: Reviews,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        candidates: Any = None,
        exclude: Any = None,
        columns: Columns = None,
        **options: Any,
    ) -> "Query":
        """The query whose parts are in these files, tables or lists, for a model of the table `like`."""
        return cls(
            None if users is None else read_ids(users, "user", columns, like),
            None if history is None else _read_history(history, columns, like),
            k,
            None if candidates is None else read_ids(candidates, "item", columns, like),
            () if exclude is None else read_ids(exclude, "item", columns, like),
            **options,
        )


def _read_history(source: Any, columns: Columns, like: Reviews) -> Reviews | None:
    """None for one that is empty."""
    if not isinstance(source, str) and isinstance(source, Sized) and not len(source):
        return None
    try:
        return read_reviews(source, columns=columns, need=("item",), like=like)
    except EmptyTableError:
        return None

"""A request for top-N lists."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from recjax.data.reviews import Reviews
from recjax.errors import require, whole_number
from recjax.io.reader import Columns, read_ids, read_reviews


@dataclasses.dataclass(frozen=True)
class Query:
    """Whom lists are for, and what may be on them. Its fields are plain data: no string in it is opened as a file.

    Attributes:
        users: Whom to make lists for. Without them, it is everyone in `history`.
        history: Events that the model need not know, which join its own of the same people. Without a user column, or
            beside a single one of `users`, it is one person's.
        k: How long a list is at most.
        candidates: The only items that may be listed.
        exclude: Items that may not be listed.
        reasons: Whether to add rationales and quotes.
    """

    users: Sequence[str] | None = None
    history: Reviews | None = None
    k: int = 10
    candidates: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    reasons: bool = True

    def __post_init__(self) -> None:
        require(self.users is not None or self.history is not None, "Give users, a history, or both.")
        require(isinstance(self.history, Reviews | None), "A query's history is a table from `read_reviews`.")
        for name in ("users", "candidates", "exclude"):
            require(not isinstance(getattr(self, name), str), f"A query's {name} are a list of ids, not one string.")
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
        reasons: bool = True,
        columns: Columns = None,
    ) -> "Query":
        """The query whose parts are in these files, tables or lists, for a model of the table `like`."""
        return cls(
            None if users is None else read_ids(users, "user", columns, like),
            None if history is None else read_reviews(history, columns=columns, need=("item",), like=like),
            k,
            None if candidates is None else read_ids(candidates, "item", columns, like),
            () if exclude is None else read_ids(exclude, "item", columns, like),
            reasons,
        )

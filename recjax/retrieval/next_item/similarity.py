"""How alike two items are. Two that both sell well share users by chance, and that is taken off."""

import numpy as np
from jaxtyping import Bool, Float, Int

from recjax.compute.ragged import Ragged
from recjax.data.rows import Rows
from recjax.retrieval.next_item.constants import CONSTANTS, by_name
from recjax.retrieval.next_item.index import Indexer
from recjax.training.model import Arrays

_RELATIONS = {"overlap": 1.5, "text": 0.5, "details": 1.0}
_EMBEDDINGS = {"fine": 0.25, "sessions": 0.15, "topics": 0.3, "details": 0.6}
_FEWEST_CANDIDATES, _MOST_SCANNED = 50, 20_000
_LEAST_SIMILARITY = 0.01


class Similarity:
    """A weighted mean of the cosines of two items' users, reviews and details, and of their embeddings.

    It reads the index among a model's `arrays`. For a model that has none, it makes one of `rows`.
    """

    def __init__(self, arrays: Arrays, rows: Rows) -> None:
        index = arrays.get("index") or Indexer(rows, CONSTANTS, lambda _: True, 0).index()
        graph, embeddings = index["graph"], index["embeddings"]
        self._edges, self._values = Ragged(graph["offsets"], graph["neighbours"]), graph["values"]
        self._weights, self._overlap = by_name(_RELATIONS, graph["relations"]), graph["relations"].index("overlap")
        self._reach = np.sqrt(rows.seen().sum(0) / rows.user_count)
        used = {name: weight for name, weight in _EMBEDDINGS.items() if name in embeddings}
        self._vectors = np.hstack(
            [np.float16(weight**0.5) * embeddings[name] for name, weight in used.items()], dtype=np.float32
        )
        # The weight of the measures that each item has: a new one has neither users nor reviews.
        self._total = self._weights.sum() + sum(used.values())
        self._own = np.where(self._reach > 0, self._total, _RELATIONS["details"] + _EMBEDDINGS["details"])

    def nearest(
        self, item: int, k: int, allowed: Bool[np.ndarray, " items"], bonus: Float[np.ndarray, " items"] | None = None
    ) -> tuple[Int[np.ndarray, " k"], Float[np.ndarray, " k"]]:
        """The item's nearest others, best first, and their scores. A `bonus`, in log-odds, multiplies those."""
        edges = slice(*self._edges.offsets[item : item + 2])
        neighbours = others = self._edges.values[edges]
        # Where neighbours are few, the embeddings find more. A large catalogue is scanned only to fill the list.
        if allowed[neighbours].sum() <= max(k, _FEWEST_CANDIDATES * (len(allowed) <= _MOST_SCANNED)):
            others = np.union1d(neighbours, np.flatnonzero(allowed)[: max(k + 1, _MOST_SCANNED)])
        scores = self._vectors[others] @ self._vectors[item]
        cosines, by_chance = self._values[edges].astype(np.float32), self._reach[item] * self._reach[neighbours]
        cosines[:, self._overlap] = (np.sqrt(cosines[:, self._overlap]) - by_chance).clip(0)
        scores[np.searchsorted(others, neighbours)] += cosines @ self._weights
        listed = allowed[others] & (others != item) & (scores > _LEAST_SIMILARITY * self._total)
        others = others[listed]
        scores = scores[listed] / np.sqrt(self._total * np.minimum(self._own[others], self._own[item]))
        scores = scores if bonus is None else scores * np.exp(bonus[others] / 4)
        best = np.argsort(-scores, kind="stable")[:k]
        return others[best], scores[best]

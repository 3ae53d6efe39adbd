"""From histories to candidates, and from a history and a candidate to the ranker's named signals."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from recjax.compute.ragged import Ragged
from recjax.data.rows import Rows
from recjax.retrieval.next_item.constants import by_name
from recjax.retrieval.next_item.timeline import CONTEXT, WEIGHTINGS, Pasts, Timeline, pasts_of
from recjax.training.model import Arrays

_CANDIDATES_PER_BLOCK, _EVENTS_PER_BLOCK = 12_800, 2000
_USUAL_POOL = 4096


class Links(NamedTuple):
    """The edges from past events to candidates. A slot is a candidate's place in the flattened table of them."""

    events: Int[np.ndarray, " links"]
    slots: Int[np.ndarray, " links"]
    edges: Int[np.ndarray, " links"]


class Pool(NamedTuple):
    """Each item's first-stage score without a history, -inf if it may not be listed, and the best items by that."""

    scores: Float[np.ndarray, " items"]
    best: Int[np.ndarray, " best"]


class Block(NamedTuple):
    """Some of a request's lists. `barred` has the (list in the block, item) pairs that may not be listed."""

    lists: Int[np.ndarray, " lists"]
    pasts: Pasts
    barred: tuple[np.ndarray, np.ndarray]
    pool: Pool


class Signals:
    """An index, ready to be read.

    Attributes:
        names: "relation.weighting" and "embedding_cosine.weighting" for what links a history with an item, then the
            items' statistics and the history's `CONTEXT`.
    """

    def __init__(self, index: Arrays) -> None:
        self._index, graph, constants = index, index["graph"], index["constants"]
        self._first_stage, relations = constants["first_stage"], graph["relations"]
        self._edges = Ragged(graph["offsets"], graph["neighbours"])
        self._values = graph["values"] * by_name(constants["scales"], relations)
        self._strengths = self._values @ by_name(self._first_stage["relations"], relations)
        embeddings, statistics = (dict(sorted(index[part].items())) for part in ("embeddings", "statistics"))
        self._vectors = np.hstack(list(embeddings.values()), dtype=np.float32)
        self._bounds = np.cumsum([0, *(each.shape[1] for each in embeddings.values())]).tolist()
        self._statistics, self._linked = np.column_stack(list(statistics.values())), len(WEIGHTINGS) * len(relations)
        plain = self._statistics @ by_name(self._first_stage["statistics"], list(statistics))
        # Ties go to the lower index, so that a history has the same candidates in any company.
        self._plain = np.append(plain[:-1], [-np.inf]) - np.linspace(0, 1e-4, len(plain))
        self.names = [
            *(f"{name}.{weighting}" for weighting in WEIGHTINGS for name in relations),
            *(f"{name}_cosine.{weighting}" for name in embeddings for weighting in WEIGHTINGS),
            *statistics,
            *CONTEXT,
        ]

    @functools.cached_property
    def _by_plain_score(self) -> Int[np.ndarray, " items"]:
        return np.argsort(-self._plain)

    def _pool(self, size: int, allowed: np.ndarray | None, bonus: np.ndarray | None) -> Pool:
        scores, order = self._plain if bonus is None else self._plain + bonus, self._by_plain_score
        scores = scores if allowed is None else np.where(allowed, scores, -np.inf)
        if bonus is not None:
            return Pool(scores, np.argpartition(-scores, min(size, len(scores)) - 1)[:size])
        if allowed is None:
            return Pool(scores, order[:size])
        searched = order[:_USUAL_POOL] if allowed[order[:_USUAL_POOL]].sum() >= size else order
        # Where too few are allowed, the others fill the pool.
        return Pool(scores, np.append(searched[allowed[searched]][:size], order[:size]))

    def timeline(self, history: Rows) -> Timeline:
        return Timeline.of(history, self._index["constants"])

    def pasts(self, timeline: Timeline, users: Int[np.ndarray, " lists"]) -> Pasts:
        return pasts_of(timeline, users, self._index)

    def blocks(
        self,
        history: Rows,
        users: Int[np.ndarray, " lists"],
        count: int,
        allowed: Bool[np.ndarray, " items"] | None = None,
        bonus: Float[np.ndarray, " items"] | None = None,
        include_seen: bool = False,
    ) -> Iterator[Block]:
        """The lists of `users` in blocks of bounded memory, with a pool that leaves each `count` candidates."""
        timeline = self.timeline(history)
        had = Ragged(timeline.offsets, timeline.items)
        lengths = had.lengths(users)
        pool = self._pool(count + int(lengths.max(initial=0)), allowed, bonus)
        work = np.cumsum(count / _CANDIDATES_PER_BLOCK + lengths / _EVENTS_PER_BLOCK).astype(int)
        for start, end in itertools.pairwise([*np.flatnonzero(np.diff(work, prepend=-1)).tolist(), len(users)]):
            owners, events = had.places(users[start : start if include_seen else end])
            yield Block(
                np.arange(start, end), self.pasts(timeline, users[start:end]), (owners, had.values[events]), pool
            )

    def candidates(
        self, block: Block, count: int
    ) -> tuple[Int[np.ndarray, "lists count"], Float[np.ndarray, "lists count"], Links]:
        """Each history's best items among its neighbours and the pool, and their scores. -inf fills a short list."""
        _, pasts, barred, pool = block
        events, edges = self._edges.places(pasts.items)
        neighbours = self._edges.values[edges]
        # Only the items that the block can reach get a column, so the work does not grow with the catalogue.
        used, places = np.zeros(len(self._plain), bool), np.empty(len(self._plain), np.int32)
        used[neighbours] = used[pool.best] = used[barred[1]] = True
        columns = np.flatnonzero(used)
        places[columns], shape = np.arange(len(columns)), (len(pasts.context), len(columns))
        cells = (pasts.lists * len(columns))[events] + places[neighbours]
        weights = pasts.weights @ by_name(self._first_stage["weightings"], WEIGHTINGS)
        pull = np.bincount(cells, weights[events] * self._strengths[edges], shape[0] * shape[1]).reshape(shape)
        scores = self._first_stage["links"] * np.log1p(pull, dtype=np.float32) + pool.scores[columns]
        scores[barred[0], places[barred[1]]] = -np.inf
        count = min(count, len(columns))
        best, slots = np.sort(np.argpartition(scores, -count)[:, -count:]), np.full(shape, -1, np.int32)
        np.put_along_axis(slots, best, np.arange(best.size).reshape(best.shape), 1)
        slots = slots.ravel()[cells]
        found = np.flatnonzero(slots >= 0)
        return columns[best], np.take_along_axis(scores, best, 1), Links(events[found], slots[found], edges[found])

    def sums(
        self, pasts: Pasts, items: Int[np.ndarray, "lists count"], links: Links
    ) -> Float[np.ndarray, "lists count signals"]:
        """The signals, with those of the graph not yet squashed."""
        (lists, count), width, place = items.shape, len(WEIGHTINGS), self._linked
        sums = np.empty((lists, count, len(self.names)), np.float32)
        linked = _weighted_sums(pasts.weights[links.events], links.slots, items.size, self._values.take(links.edges, 0))
        sums[..., :place] = linked.reshape(lists, count, place)
        tastes = _weighted_sums(pasts.weights, pasts.lists, lists, self._vectors.take(pasts.items, 0))
        tastes, vectors = tastes.reshape(lists, width, -1).transpose(0, 2, 1), self._vectors.take(items, 0)
        for start, end in itertools.pairwise(self._bounds):
            sums[..., place : place + width] = vectors[..., start:end] @ tastes[:, start:end]
            place += width
        sums[..., place : -len(CONTEXT)] = self._statistics.take(items, 0)
        sums[..., -len(CONTEXT) :] = pasts.context[:, None]
        return sums

    @functools.cached_property
    def _edge_keys(self) -> Int[np.ndarray, " edges+1"]:
        starts = np.arange(len(self._plain), dtype=np.int64) * len(self._plain)
        return np.append(np.repeat(starts, np.diff(self._edges.offsets)) + self._edges.values, [len(self._plain) ** 2])

    def shares(self, pasts: Pasts, items: Int[np.ndarray, " lists"]) -> Float[np.ndarray, "events signals"]:
        """For a single item of each history, what each event adds to the `sums`. The rest of those stands whole."""
        listed, count = items[pasts.lists], len(pasts.lists)
        keys = pasts.items.astype(np.int64) * len(self._plain) + listed
        edges, values = np.searchsorted(self._edge_keys, keys), np.zeros((count, self._values.shape[1]), np.float32)
        linked = self._edge_keys[edges] == keys
        values[linked] = self._values[edges[linked]]
        own, its = self._vectors.take(pasts.items, 0), self._vectors.take(listed, 0)
        cosines = np.stack([np.vecdot(own[:, a:b], its[:, a:b]) for a, b in itertools.pairwise(self._bounds)], 1)
        products = pasts.weights[:, :, None] * values[:, None], cosines[:, :, None] * pasts.weights[:, None]
        parts = *products, self._statistics[listed], pasts.context[pasts.lists]
        return np.hstack([part.reshape(count, -1) for part in parts])

    @property
    def from_events(self) -> slice:
        """The signals that are sums over a history's events."""
        return slice(0, self._linked + len(WEIGHTINGS) * (len(self._bounds) - 1))

    def squashed(self, sums: Float[np.ndarray, "... signals"]) -> Float[np.ndarray, "... signals"]:
        """The signals, in the place of their `sums`."""
        linked = sums[..., : self._linked]
        np.log1p(np.maximum(linked, 0), out=linked)
        return sums


def _weighted_sums(
    weights: Float[np.ndarray, "rows width"], groups: Int[np.ndarray, " rows"], count: int, values: np.ndarray
) -> Float[np.ndarray, "count*width columns"]:
    """For each of `count` groups and each column of `weights`, the weighted sum of its rows of `values`."""
    rows, width = weights.shape
    places = (groups[:, None] * width + np.arange(width)).astype(np.int32).ravel()
    starts = np.arange(0, rows * width + 1, width, dtype=np.int32)
    return sparse.csc_array((weights.ravel(), places, starts), shape=(count * width, rows)) @ values

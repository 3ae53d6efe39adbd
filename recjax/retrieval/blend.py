"""The default top-N model: a log-linear blend of who reviewed what, what they wrote, and how they rated."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import sparse

from recjax.compute.devices import Resident
from recjax.compute.linear import leading_eigenvectors, scaled, strongest, strongest_products, unit_vectors
from recjax.compute.top_k import Scores, dot_products, lists_in_blocks
from recjax.data.rows import Rows, membership
from recjax.retrieval.model import Influence, RetrievalModel, Scorer, Users, relevant_items
from recjax.retrieval.topics import UserTopics, learn_topics
from recjax.training.model import Ablatable, Arrays, Fit

# Each signal's part, and its prior weight. A model saves its weights by name, and a signal without one is not used.
_SIGNALS = {
    "popularity": ("popularity", 0.6),
    "liked_share": ("ratings", 1.0),
    "neighbours": ("neighbours", 2.5),
    "coarse_embeddings": ("tastes", 1.5),
    "fine_embeddings": ("tastes", 1.5),
    "history_topics": ("text", 0.7),
    "user_topics": ("text", 0.8),
}
# What the weights depend on, and so is saved with them. The scales bring the signals to like sizes.
_CONSTANTS = {
    "ranks": {"coarse_embeddings": 16, "fine_embeddings": 64},
    "prior_reviews": 5,
    "disliked_weight": 0.5,
    "history_scale": 1 / 3,
    "neighbours_scale": 200,
    "topics_scale": 10,
}
_FEWEST_NEIGHBOURS, _NEIGHBOURS_IN_ALL = 100, 2_000_000
_LINKS_PER_USER = 300
_ENTRIES_PER_BLOCK = 50_000
_VALIDATION_USERS = 3000
_CANDIDATES_PER_USER = 200
_PRIOR_STRENGTH = 4.0
_SHRINKAGES = (1.0, 0.5, 0.25, 0.1)


class Signals(NamedTuple):
    """The signals of some users. One of low rank is its `users` vectors times its item vectors."""

    users: dict[str, Float[np.ndarray, "users rank"]]
    neighbours: sparse.csr_array


@dataclasses.dataclass(frozen=True)
class Blend(RetrievalModel, Ablatable):
    """The log-odds that a user's next liked item is this one, as a weighted sum of signals."""

    parts = ("popularity", "ratings", "neighbours", "tastes", "text")
    least_influence = 0.1  # in log-odds

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        prior = {name: weight for name, (part, weight) in _SIGNALS.items() if self.uses(part)}
        arrays = self._gather(train, _CONSTANTS, seed) | {"weights": prior}
        if validation:
            arrays["weights"] = self._learn_weights(arrays, train, validation, seed)
            arrays["weights"] = self._shrunk_to_popularity(arrays, train, validation)
        return Fit(self, arrays)

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        return Fit(self, self._gather(rows, fit.arrays["constants"], seed) | {"weights": fit.arrays["weights"]})

    def _gather(self, rows: Rows, constants: Arrays, seed: int) -> Arrays:
        seen, rated = rows.seen(), rows.rated()
        reviewers, activity = seen.sum(0) + 1, seen.sum(1) + 1
        members, liked, prior = membership(rated.items, rows.item_count), rated.is_liked(), constants["prior_reviews"]
        share = (members @ liked + prior * (liked.mean() if liked.any() else 1)) / (members.sum(1) + prior)
        normalised = scaled(seen, activity**-0.5, reviewers**-0.5)
        arrays = {
            "constants": constants,
            "popularity": np.log(reviewers),
            "liked_share": np.float32(np.log(share)),
            "liked_from": np.array(rows.liked_from if self.uses("ratings") else -np.inf),
            "neighbours": _neighbours(scaled(seen, activity**-0.25, reviewers**-0.5)),
            "eigenvectors": leading_eigenvectors(normalised, max(constants["ranks"].values()), seed)[1],
        }
        topics = learn_topics(rows, seed) if self.uses("text") and len(rows.texts.written()) else None
        return arrays | ({"topics": topics} if topics else {})

    def precomputed(self, arrays: Arrays) -> Arrays:
        items = {name: arrays[name][:, None] for name in ("popularity", "liked_share")}
        for name, rank in arrays["constants"]["ranks"].items():
            # The leading eigenvector is popularity, which has a signal of its own.
            vectors = arrays["eigenvectors"][:, -rank:-1]
            items[name] = unit_vectors(vectors, damping=1e-4)
        user_topics = UserTopics(arrays["topics"]) if "topics" in arrays else None
        if user_topics:
            items |= dict.fromkeys(("history_topics", "user_topics"), arrays["topics"]["items"])
        stacked = Resident(np.vstack([vectors.T for vectors in items.values()], dtype=np.float32))
        return arrays | {"item_vectors": items, "stacked": stacked, "user_topics": user_topics}

    def _signals(self, arrays: Arrays, history: Rows) -> Callable[[Users], Signals]:
        constants, items = arrays["constants"], arrays["item_vectors"]
        weighted = _history_weights(history, float(arrays["liked_from"]), constants)
        written = arrays["user_topics"](history) if arrays["user_topics"] else None

        def signals(users: Users) -> Signals:
            own = weighted[users]
            vectors = dict.fromkeys(("popularity", "liked_share"), np.ones((len(users), 1), np.float32))
            vectors |= {name: own @ items[name] for name in constants["ranks"]}
            if written is not None:
                vectors["history_topics"] = constants["topics_scale"] * (own @ items["history_topics"])
                vectors["user_topics"] = constants["topics_scale"] * written[users]
            near = constants["neighbours_scale"] * own @ arrays["neighbours"]
            np.log1p(near.data, out=near.data)
            return Signals(vectors, near)

        return signals

    def scorer(self, arrays: Arrays, history: Rows) -> Scorer:
        signals, weights = self._signals(arrays, history), arrays["weights"]

        def scores(users: Users) -> Scores:
            found = signals(users)
            left = [weights.get(name, 0.0) * found.users[name] for name in arrays["item_vectors"]]
            near = weights.get("neighbours", 0.0) * found.neighbours
            return Scores(dot_products, arrays["stacked"], np.hstack(left, dtype=np.float32), [near])

        return scores

    def influence(self, arrays: Arrays, history: Rows) -> Influence:
        """What the score would lose without each past item, were the others' weights to stay as they are."""
        constants, weights, vectors = arrays["constants"], arrays["weights"], arrays["item_vectors"]
        weighted = _history_weights(history, float(arrays["liked_from"]), constants)
        factors = {name: weights.get(name, 0.0) for name in constants["ranks"]}
        if "history_topics" in vectors:
            factors["history_topics"] = weights.get("history_topics", 0.0) * constants["topics_scale"]

        def gains(users: Users, items: np.ndarray) -> sparse.csr_array:
            own = weighted[users].tocoo()
            pasts, listed, linear = own.col, items[own.row], np.zeros(own.nnz)
            for part in np.array_split(np.arange(own.nnz), 1 + own.nnz // _ENTRIES_PER_BLOCK):
                for name, factor in factors.items():
                    linear[part] += factor * np.einsum(
                        "er,er->e", vectors[name][pasts[part]], vectors[name][listed[part]]
                    )
            near = constants["neighbours_scale"] * own.data * (arrays["neighbours"][pasts, listed] if own.nnz else 0)
            total = np.bincount(own.row, near, len(users))[own.row]
            lost = weights.get("neighbours", 0.0) * (np.log1p(total) - np.log1p(np.maximum(total - near, 0)))
            return sparse.csr_array((own.data * linear + lost, (own.row, pasts)), shape=own.shape)

        return gains

    def _learn_weights(self, arrays: Arrays, train: Rows, validation: Rows, seed: int) -> dict[str, float]:
        """The weights, none below 0, under which a softmax over unseen items best explains the liked validation rows.

        The softmax runs over an importance sample of the items, and the first weights act as a Gaussian prior.
        """
        from scipy import optimize

        (users, truth), arrays = relevant_items(validation, _VALIDATION_USERS), self.precomputed(arrays)
        names, prior = list(arrays["weights"]), np.array(list(arrays["weights"].values()))
        if not (len(users) and names):
            return dict(arrays["weights"])
        signals, seen = self._signals(arrays, train.of_users(users)), train.seen()
        generator, parts = np.random.default_rng(seed), []
        for block in map(np.unique, lists_in_blocks(len(users), len(names) * train.item_count)):
            found, liked = signals(users[block]), truth[block].toarray() > 0
            dense = {name: vectors @ arrays["item_vectors"][name].T for name, vectors in found.users.items()}
            dense["neighbours"] = found.neighbours.toarray()
            values = np.stack([dense[name] if name in dense else 0 * liked for name in names], dtype=np.float32)
            scores = np.tensordot(np.float32(prior), values, 1)
            scores[seen[users[block]].nonzero()] = -np.inf
            odds = np.exp((scores - scores.max(1, keepdims=True)) / 2)
            inclusion = np.where(liked, 1, np.minimum(_CANDIDATES_PER_USER * odds / odds.sum(1, keepdims=True), 1))
            lists, items = np.nonzero(generator.random(inclusion.shape, np.float32) < inclusion)
            parts.append(
                (block[lists], values[:, lists, items].T, -np.log(inclusion[lists, items]), liked[lists, items])
            )
        lists, values, offsets, liked = map(np.concatenate, zip(*parts, strict=True))
        values, targets = values.astype(float), liked / np.bincount(lists, liked)[lists]
        starts = np.flatnonzero(np.diff(lists, prepend=-1))

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits = values @ weights + offsets
            logs = logits - np.logaddexp.reduceat(logits, starts)[lists]
            decay = _PRIOR_STRENGTH * (weights - prior)
            return -targets @ logs + decay @ (weights - prior) / 2, (np.exp(logs) - targets) @ values + decay

        best = optimize.minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(names), tol=1e-7).x
        return dict(zip(names, best.tolist(), strict=True))

    def _shrunk_to_popularity(self, arrays: Arrays, train: Rows, validation: Rows) -> dict[str, float]:
        """The weights, shrunk toward popularity alone until they rank the validation rows as well as that."""
        weights = dict(arrays["weights"])
        if "popularity" not in weights:
            return weights
        alone = {"popularity": max(weights["popularity"], _SIGNALS["popularity"][1])}
        plain = {name: part for name, part in arrays.items() if name != "topics"}
        baseline = self.loss(plain | {"weights": alone}, train, validation, _VALIDATION_USERS)
        for kept in _SHRINKAGES:
            shrunk = {name: kept * weight + (1 - kept) * alone.get(name, 0) for name, weight in weights.items()}
            if self.loss(arrays | {"weights": shrunk}, train, validation, _VALIDATION_USERS) <= baseline:
                return shrunk
        return alone


def _history_weights(history: Rows, liked_from: float, constants: Arrays) -> sparse.csr_array:
    """Users by items: 1 for a liked item and less for another, over the square root of the history's length plus 1.

    Where events have counts, 1 + ln(count), over its mean for the user, multiplies that.
    """
    seen, disliked = history.seen(), constants["disliked_weight"]
    weights, lengths = disliked * seen + (1 - disliked) * history.liked(liked_from), seen.sum(1)
    if (history.weights != 1).any():
        counts = sparse.csr_array((np.maximum(history.weights, 1), (history.users, history.items)), shape=seen.shape)
        counts.data = 1 + np.log(counts.data)
        weights = weights * scaled(counts, lengths / np.maximum(counts.sum(1), 1))
    return scaled(sparse.csr_array(weights), constants["history_scale"] * (lengths + 1) ** -0.5)


def _neighbours(links: sparse.csr_array) -> sparse.csr_array:
    """Items by items: the strongest entries in each row of linksᵀ links."""
    links = strongest(links, _LINKS_PER_USER)
    return strongest_products(links.T.tocsr(), links, max(_FEWEST_NEIGHBOURS, _NEIGHBOURS_IN_ALL // links.shape[1]))

"""The default top-N model: a log-linear blend of who reviewed what, what they wrote, and how they rated."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import sparse

from recjax.data.rows import Rows, membership
from recjax.data.terms import rarity, word_counts
from recjax.retrieval.model import RetrievalModel, Scorer, Users, wanted
from recjax.training.linear import leading_eigenvectors, scaled, strongest, unit_rows
from recjax.training.model import Ablatable, Arrays, Fit
from recjax.training.ranking import Scores, dot_products, lists_in_blocks

# Each signal's part, and its weight before validation rows have their say.
_SIGNALS = {
    "popularity": ("popularity", 0.6),
    "liking": ("ratings", 1.0),
    "neighbours": ("neighbours", 2.5),
    "broad tastes": ("tastes", 1.5),
    "fine tastes": ("tastes", 1.5),
    "like words": ("text", 0.7),
    "own words": ("text", 0.8),
}
_RANKS = {"broad tastes": 16, "fine tastes": 64}
_PRIOR_REVIEWS = 5
_WORDS_PER_PROFILE = 300
_TOPICS = 128
_FEWEST_NEIGHBOURS, _NEIGHBOURS_IN_ALL = 100, 2_000_000
_LINKS_PER_USER = 300
_ITEMS_PER_BLOCK = 2048
_VALIDATION_USERS = 3000
_CANDIDATES_PER_USER = 200
_PRIOR_STRENGTH = 4.0


class Factors(NamedTuple):
    """A signal of low rank: users @ items.T."""

    users: Float[np.ndarray, "users rank"]
    items: Float[np.ndarray, "items rank"]


Signals = dict[str, Factors | sparse.csr_array]


@dataclasses.dataclass(frozen=True)
class Blend(RetrievalModel, Ablatable):
    """The log-odds that a user's next liked item is this one, as a weighted sum of signals."""

    parts = ("popularity", "ratings", "neighbours", "tastes", "text")

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        weights = np.array([weight * self.uses(part) for part, weight in _SIGNALS.values()])
        arrays = self._gather(train, seed) | {"weights": weights}
        return Fit(self, arrays | ({"weights": self._weigh(arrays, train, validation, seed)} if validation else {}))

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        return Fit(self, self._gather(rows, seed) | {"weights": fit.arrays["weights"]})

    def _gather(self, rows: Rows, seed: int) -> Arrays:
        seen, members, liked = rows.seen(), membership(rows.items, rows.item_count), rows.liked(rows.ratings)
        reviewers, activity = seen.sum(0) + 1, seen.sum(1) + 1
        share = (members @ liked + _PRIOR_REVIEWS * liked.mean()) / (members.sum(1) + _PRIOR_REVIEWS)
        _, tastes = leading_eigenvectors(scaled(seen, activity**-0.5, reviewers**-0.5), max(_RANKS.values()), seed)
        arrays = {
            "popularity": np.log(reviewers),
            "liking": np.float32(np.log(share)),
            "liked_from": np.array(rows.liked_from() if self.uses("ratings") else np.nan),
            "neighbours": _neighbours(scaled(seen, activity**-0.25, reviewers**-0.5)),
            "vectors": tastes,
        }
        if not (self.uses("text") and any(rows.texts)):
            return arrays
        words = word_counts(rows.texts)
        by_review = rarity(words)
        profiles = members @ unit_rows(scaled(words, columns=by_review))
        profiles = unit_rows(strongest(scaled(profiles, columns=rarity(profiles)), _WORDS_PER_PROFILE))
        # Latent semantic analysis: the products of profiles, and of words with profiles, become ones of low rank.
        words = np.unique(profiles.indices)
        if not len(words):
            return arrays
        _, topics = leading_eigenvectors(profiles[:, words], _TOPICS, seed)
        found = {
            "rarity": by_review,
            "words": words,
            "topics": np.float16(topics),
            "profiles": profiles[:, words] @ topics,
        }
        return arrays | found

    def _signals(self, arrays: Arrays, history: Rows) -> Callable[[Users], Signals]:
        # An item that was not liked counts half, and a history's say grows with the root of its length.
        seen, liked = history.seen(), history.take(np.flatnonzero(~(history.ratings < arrays["liked_from"]))).seen()
        pulls = scaled(seen + liked, (seen.sum(1) + 1) ** -0.5 / 6)
        # The leading eigenvector is popularity, which has a signal of its own.
        tastes = {name: arrays["vectors"][:, -rank:-1] for name, rank in _RANKS.items()}
        tastes = {name: each / (np.linalg.norm(each, axis=1, keepdims=True) + 1e-4) for name, each in tastes.items()}
        if reads := "profiles" in arrays:
            words = unit_rows(scaled(word_counts(history.texts), columns=arrays["rarity"]))
            written = unit_rows(membership(history.users, history.user_count) @ words)
            written, profiles = written[:, arrays["words"]] @ np.float32(arrays["topics"]), arrays["profiles"]

        def signals(users: Users) -> Signals:
            own, ones = pulls[users], np.ones((len(users), 1), np.float32)
            found: Signals = {name: Factors(ones, arrays[name][:, None]) for name in ("popularity", "liking")}
            found |= {name: Factors(own @ vectors, vectors) for name, vectors in tastes.items()}
            near = 200 * own @ arrays["neighbours"]
            np.log1p(near.data, out=near.data)
            found["neighbours"] = near
            if reads:
                found["like words"] = Factors(10 * (own @ profiles), profiles)
                found["own words"] = Factors(10 * written[users], profiles)
            return found

        return signals

    def _weigh(self, arrays: Arrays, train: Rows, validation: Rows, seed: int) -> np.ndarray:
        """The weights, none below 0, under which a softmax over unseen items best explains the liked validation rows.

        The softmax runs over an importance sample of the items, and the first weights act as a prior.
        """
        from scipy import optimize

        first, (users, truth) = arrays["weights"], wanted(train, validation, _VALIDATION_USERS)
        if not len(users):
            return np.asarray(first)
        signals, seen = self._signals(arrays, train.of_users(users)), train.seen()
        generator, parts = np.random.default_rng(seed), []
        for block in map(np.unique, lists_in_blocks(len(users), len(_SIGNALS) * train.item_count)):
            found, liked = signals(users[block]), truth[block].toarray() > 0
            values = np.stack(
                [_dense(found[name]) if name in found else 0 * liked for name in _SIGNALS], dtype=np.float32
            )
            scores = np.tensordot(np.float32(first), values, 1)
            scores[seen[users[block]].nonzero()] = -np.inf
            odds = np.exp((scores - scores.max(1, keepdims=True)) / 2)
            chances = np.where(liked, 1, np.minimum(_CANDIDATES_PER_USER * odds / odds.sum(1, keepdims=True), 1))
            lists, items = np.nonzero(generator.random(chances.shape, np.float32) < chances)
            parts.append((block[lists], values[:, lists, items].T, -np.log(chances[lists, items]), liked[lists, items]))
        lists, values, offsets, liked = map(np.concatenate, zip(*parts, strict=True))
        values, targets = values.astype(float), liked / np.bincount(lists, liked)[lists]
        starts = np.flatnonzero(np.diff(lists, prepend=-1))

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits = values @ weights + offsets
            logs = logits - np.logaddexp.reduceat(logits, starts)[lists]
            pull = _PRIOR_STRENGTH * (weights - first)
            return -targets @ logs + pull @ (weights - first) / 2, (np.exp(logs) - targets) @ values + pull

        bounds = [(0, None if weight else 0) for weight in first]
        return np.asarray(optimize.minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x)

    def scorer(self, arrays: Arrays, history: Rows) -> Scorer:
        signals, weights = self._signals(arrays, history), dict(zip(_SIGNALS, arrays["weights"].tolist(), strict=True))

        def low_rank(found: Signals) -> dict[str, Factors]:
            return {name: signal for name, signal in found.items() if isinstance(signal, Factors)}

        right = np.vstack([signal.items.T for signal in low_rank(signals(np.zeros(1, int))).values()], dtype=np.float32)

        def scores(users: Users) -> Scores:
            found = signals(users)
            left = np.hstack(
                [weights[name] * signal.users for name, signal in low_rank(found).items()], dtype=np.float32
            )
            return Scores(dot_products, right, left, [weights["neighbours"] * found["neighbours"]])

        return scores


def _neighbours(links: sparse.csr_array) -> sparse.csr_array:
    """Items by items: the strongest entries in each row of linksᵀ links."""
    links = strongest(links, _LINKS_PER_USER)
    by_item = links.T.tocsr()
    starts, most = (
        range(0, links.shape[1], _ITEMS_PER_BLOCK),
        max(_FEWEST_NEIGHBOURS, _NEIGHBOURS_IN_ALL // links.shape[1]),
    )
    return sparse.vstack([strongest(by_item[n : n + _ITEMS_PER_BLOCK] @ links, most) for n in starts], "csr")


def _dense(signal: Factors | sparse.csr_array) -> np.ndarray:
    return np.asarray(signal.users @ signal.items.T if isinstance(signal, Factors) else signal.toarray())

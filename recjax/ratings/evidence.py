"""What known ratings say about a pair that they do not hold, as a few dozen named features."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from recjax.compute.entries import Entries, Product
from recjax.compute.linear import ridge, scaled, strongest, unit_rows
from recjax.data.rows import OTHER_SIDE, SIDES, Rows, membership
from recjax.ratings.bias import Bias
from recjax.ratings.model import Ids
from recjax.text.terms import idf
from recjax.training.model import Arrays

Features = dict[str, Float[np.ndarray, " pairs"]]

BASELINE = "biases.sum"
# What the features depend on, and so is saved with the networks that read them.
CONSTANTS = {
    "bins": 5,
    "prior_rows": 3,
    "most_neighbours": 200,
    "text_l2": 3.0,
    "similarity_prior": 0.1,
    "squared_similarity_prior": 0.003,
    "similarity_scale": 30,
}
NEIGHBOUR_FEATURES = ("residual", "close_residual", "agreeing_residual", "similarity", "mean_similarity", "bias")

_PAIRS_PER_BLOCK = 4096


def gather(rows: Rows, bias: Bias, frequencies: sparse.csr_array | None, constants: Arrays) -> Arrays:
    """For each side: `statistics` of every owner under their `names`, and the matrices that link owners to others.

    `rows` are rated and in standard units, and `frequencies` are their texts' term frequencies. A name starts with
    the part of the model that it belongs to.
    """
    solved, sides, prior, bins = bias.solve(rows), rows.sides(), constants["prior_rows"], constants["bins"]
    biases = {side: solved[f"{side}s"] for side in sides}
    residuals = rows.ratings - biases["user"][rows.users] - biases["item"][rows.items]
    members = {side: membership(*group) for side, group in sides.items()}
    counts = {side: owned.sum(1) for side, owned in members.items()}
    stars = np.rint(np.interp(rows.ratings, (rows.ratings.min(), rows.ratings.max()), (0, bins - 1)))
    terms = None if frequencies is None else unit_rows(scaled(frequencies, columns=idf(frequencies)))

    def implied(targets: np.ndarray) -> np.ndarray:
        """What each row's words say of `targets`, by ridge regression."""
        return 0 * targets if terms is None else np.asarray(terms @ ridge(terms, targets, constants["text_l2"]))

    arrays: Arrays = {"constants": constants}
    implied_rating = implied(rows.ratings)
    for side, (ids, _) in sides.items():
        other, partners = OTHER_SIDE[side], sides[OTHER_SIDE[side]][0]
        own = residuals + biases[side][ids]
        leave_one_out_bias = ((members[side] @ own)[ids] - own) / (counts[side][ids] - 1 + prior)
        by_row = {f"stars.share_{level}": stars == level for level in range(bins)} | {
            "stars.deviation": np.abs(residuals),
            "company.bias": biases[other][partners],
            "company.log_count": np.log(counts[other][partners]),
            "text.rating": implied_rating - (0 if terms is None else biases[other][partners]),
            "text.bias": implied(leave_one_out_bias),
            "text.log_length": 0 * own if terms is None else np.log1p(np.diff(terms.indptr)),
        }
        columns = np.column_stack(list(by_row.values()))
        shrunk_means = members[side] @ (columns - columns.mean(0)) / (counts[side][:, None] + prior)
        by_owner = {
            "biases.bias": biases[side],
            "biases.log_count": np.log1p(counts[side]),
            "biases.inverse_count": 1 / (counts[side] + prior),
        }
        totals = sparse.csr_array(members[side] @ members[other].T)
        links = strongest(totals.sign(), constants["most_neighbours"])
        errors = scaled(members[side], columns=residuals) @ members[other].T
        arrays[side] = {
            "names": [*by_owner, *by_row],
            "statistics": np.column_stack([*by_owner.values(), shrunk_means]).astype(np.float32),
            "links": links,
            "errors": sparse.csr_array(errors * totals.power(-1) * links),
        }
    return arrays


class _Graph(NamedTuple):
    """Users and then items as the nodes of one graph, so that one pass serves both sides of a pair.

    In `similarities`, a node's row has its cosines to the others, by whom they share. The row that is
    the number of nodes further on has how their errors agree.
    """

    errors: sparse.csr_array
    sizes: Int[np.ndarray, " nodes"]
    biases: Float[np.ndarray, " nodes"]
    similarities: Product


class Evidence:
    """Gives the features of pairs from what `gather` made. What no pair changes is worked out once, on first use."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        further = [f"neighbours.{name}" for name in NEIGHBOUR_FEATURES]
        self._names = {side: [f"{name}.{side}" for name in (*arrays[side]["names"], *further)] for side in SIDES}

    @functools.cached_property
    def _graph(self) -> _Graph:
        user, item = (self._arrays[side] for side in SIDES)
        links, errors = (
            sparse.block_array([[None, user[name]], [item[name], None]], format="csr") for name in ("links", "errors")
        )
        sizes = np.diff(links.indptr)
        norms = (sizes + 1.0) ** -0.5
        biases = np.concatenate([side["statistics"][:, side["names"].index("biases.bias")] for side in (user, item)])
        left = sparse.block_diag([scaled(matrix, norms) for matrix in (links, errors)], "csr")
        right = sparse.vstack([scaled(matrix, norms, norms) for matrix in (links, errors)], "csr")
        return _Graph(errors, sizes, biases, Product(left, right))

    def features(self, users: Ids, items: Ids) -> Features:
        """Each feature by name, such as "stars.deviation.user". `BASELINE`, the first, is the bias model's rating."""
        nodes, found = items + len(self._arrays["user"]["statistics"]), Features()
        owners, partners = np.concatenate([users, nodes]), np.concatenate([nodes, users])
        near, order = np.zeros((len(owners), len(NEIGHBOUR_FEATURES)), np.float32), np.argsort(owners)
        for first in range(0, len(order), _PAIRS_PER_BLOCK):
            block = order[first : first + _PAIRS_PER_BLOCK]
            near[block] = self._neighbours(owners[block], partners[block])
        for side, ids, own in (("user", users, near[: len(users)]), ("item", items, near[len(users) :])):
            found.update(zip(self._names[side], (*self._arrays[side]["statistics"][ids].T, *own.T), strict=True))
        return {BASELINE: found["biases.bias.user"] + found["biases.bias.item"]} | found

    def _neighbours(self, owners: Ids, partners: Ids) -> Float[np.ndarray, "pairs 6"]:
        """For an item, say: how this user rated the items that share reviewers with it, and those items' biases."""
        graph, constants = self._graph, self._arrays["constants"]
        prior, squared_prior = constants["similarity_prior"], constants["squared_similarity_prior"]
        scale = constants["similarity_scale"]
        distinct, places = np.unique(owners, return_inverse=True)
        both = graph.similarities.rows(np.concatenate([distinct, distinct + len(graph.sizes)]))
        cosines = Entries(*(column[: np.searchsorted(both.rows, len(distinct))] for column in both))
        cosines.values[cosines.columns == distinct[cosines.rows]] = 0
        rated = Entries.of(graph.errors, partners)
        similarity, agreement = both.at(places[rated.rows] + [[0], [len(distinct)]], rated.columns)

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(rated.rows, values, len(owners))

        squared, summed = cosines.values**2, total(similarity)
        biases, weights = (
            np.bincount(cosines.rows, each, len(distinct))
            for each in (squared * graph.biases[cosines.columns], squared)
        )
        features = [
            total(similarity * rated.values) / (summed + prior),
            total(similarity**2 * rated.values) / (total(similarity**2) + squared_prior),
            total(agreement * rated.values) / (total(np.abs(agreement)) + prior),
            np.log1p(scale * summed),
            np.log1p(scale * summed / (graph.sizes[partners] + 1)),
            (biases / (weights + squared_prior))[places],
        ]
        return np.array(features).T

"""What known ratings say about a pair that they do not hold, as a few dozen named features."""

import numpy as np
from jaxtyping import Float
from scipy import sparse

from recjax.compute.linear import ridge, scaled, strongest, unit_rows
from recjax.data.rows import OTHER_SIDE, Rows, membership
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


class Evidence:
    """Gives the features of pairs from what `gather` made. What no pair changes is worked out once."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._sizes = {side: np.diff(arrays[side]["links"].indptr) for side in OTHER_SIDE}
        self._norms = {side: (sizes + 1.0) ** -0.5 for side, sizes in self._sizes.items()}
        self._onward = {
            side: {
                name: scaled(arrays[other][name], self._norms[other], self._norms[side]) for name in ("links", "errors")
            }
            for side, other in OTHER_SIDE.items()
        }

    def features(self, users: Ids, items: Ids) -> Features:
        """Each feature by name, such as "stars.deviation.user". `BASELINE`, the first, is the bias model's rating."""
        ids, found = {"user": users, "item": items}, Features()
        for side, other in OTHER_SIDE.items():
            names = [*self._arrays[side]["names"], *(f"neighbours.{name}" for name in NEIGHBOUR_FEATURES)]
            columns = np.hstack(
                [self._arrays[side]["statistics"][ids[side]], self._neighbours(side, ids[side], ids[other])]
            )
            found |= {f"{name}.{side}": column for name, column in zip(names, columns.T, strict=True)}
        return {BASELINE: found["biases.bias.user"] + found["biases.bias.item"]} | found

    def _neighbours(self, side: str, owners: Ids, partners: Ids) -> Float[np.ndarray, "pairs 6"]:
        """For items, say: how this user rated the items that share reviewers with this one, and those items' biases."""
        own, other, constants = (self._arrays[name] for name in (side, OTHER_SIDE[side], "constants"))
        prior, squared_prior = constants["similarity_prior"], constants["squared_similarity_prior"]
        biases, scale = own["statistics"][:, own["names"].index("biases.bias")], constants["similarity_scale"]
        result, order = np.zeros((len(owners), len(NEIGHBOUR_FEATURES)), np.float32), np.argsort(owners)
        for first in range(0, len(order), _PAIRS_PER_BLOCK):
            block = order[first : first + _PAIRS_PER_BLOCK]
            distinct, places = np.unique(owners[block], return_inverse=True)
            cosines, correlations = (
                scaled(own[name][distinct], rows=self._norms[side][distinct]) @ onward
                for name, onward in self._onward[side].items()
            )
            cosines.data[cosines.indices == np.repeat(distinct, np.diff(cosines.indptr))] = 0
            rated = other["errors"][partners[block]].tocoo()
            similarity, agreement = (
                _entries(matrix, places[rated.row], rated.col) for matrix in (cosines, correlations)
            )

            def total(values: np.ndarray, pairs: np.ndarray = rated.row, count: int = len(block)) -> np.ndarray:
                return np.bincount(pairs, values, count)

            squared = cosines.power(2)
            result[block] = np.column_stack(
                [
                    total(similarity * rated.data) / (total(similarity) + prior),
                    total(similarity**2 * rated.data) / (total(similarity**2) + squared_prior),
                    total(agreement * rated.data) / (total(np.abs(agreement)) + prior),
                    np.log1p(scale * total(similarity)),
                    np.log1p(scale * total(similarity) / (self._sizes[OTHER_SIDE[side]][partners[block]] + 1)),
                    (squared @ biases / (squared.sum(1) + squared_prior))[places],
                ]
            )
        return result


def _entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    matrix.sum_duplicates()  # In order, a row is searched by bisection.
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)

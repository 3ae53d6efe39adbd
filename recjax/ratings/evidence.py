"""What known ratings say about a pair that they do not hold, as a few dozen numbers."""

import numpy as np
from jaxtyping import Float
from scipy import sparse

from recjax.data.rows import Rows, membership
from recjax.data.terms import rarity
from recjax.ratings.bias import Bias
from recjax.ratings.model import Ids
from recjax.training.linear import ridge, scaled, strongest, unit_rows
from recjax.training.model import Arrays

_OTHER = {"user": "item", "item": "user"}
_BINS = 5
_PRIOR_ROWS = 3
_MOST_NEIGHBOURS = 200
_PAIRS_PER_BLOCK = 4096
_TEXT_L2 = 3.0


def gather(rows: Rows, bias: Bias, words: sparse.csr_array | None) -> Arrays:
    """For each side: `facts` about every owner, by group, and the matrices that link owners to their neighbours.

    `rows` are in standard units, and `words` are their texts' word counts.
    """
    solved, sides = bias.solve(rows), rows.sides()
    biases = {side: solved[f"{side}s"] for side in sides}
    residuals = rows.ratings - biases["user"][rows.users] - biases["item"][rows.items]
    members = {side: membership(*group) for side, group in sides.items()}
    counts = {side: owned.sum(1) for side, owned in members.items()}
    stars = np.eye(_BINS)[np.rint(np.interp(rows.ratings, _range(rows.ratings), (0, _BINS - 1))).astype(int)]
    terms = None if words is None else unit_rows(scaled(words, columns=rarity(words)))
    implied = None if terms is None else terms @ ridge(terms, rows.ratings, _TEXT_L2)

    def means(side: str, *values: np.ndarray) -> np.ndarray:
        columns = np.column_stack(values)
        return members[side] @ (columns - columns.mean(0)) / (counts[side][:, None] + _PRIOR_ROWS)

    arrays = {}
    for side, (ids, _) in sides.items():
        other, partners = _OTHER[side], sides[_OTHER[side]][0]
        facts = {
            "biases": np.column_stack([biases[side], np.log1p(counts[side]), 1 / (counts[side] + _PRIOR_ROWS)]),
            "stars": means(side, stars, np.abs(residuals)),
            "company": means(side, biases[other][partners], np.log(counts[other][partners])),
            "text": np.zeros((len(counts[side]), 3)),
        }
        if terms is not None and implied is not None:
            # What the owner's other reviews are rated tells the words that go with a high bias.
            own = residuals + biases[side][ids]
            others = ((members[side] @ own)[ids] - own) / (counts[side][ids] - 1 + _PRIOR_ROWS)
            manner = terms @ ridge(terms, others, _TEXT_L2)
            facts["text"] = means(side, implied - biases[other][partners], manner, np.log1p(np.diff(terms.indptr)))
        totals = sparse.csr_array(members[side] @ membership(*sides[other]).T)
        links = strongest(totals.sign(), _MOST_NEIGHBOURS)
        errors = scaled(members[side], columns=residuals) @ membership(*sides[other]).T
        arrays[side] = {
            "facts": {group: np.float32(values) for group, values in facts.items()},
            "links": links,
            "errors": sparse.csr_array(errors * totals.power(-1) * links),
        }
    return arrays


def _range(values: np.ndarray) -> tuple[float, float]:
    return values.min(), values.max()


def features(arrays: Arrays, users: Ids, items: Ids) -> dict[str, Float[np.ndarray, "pairs _"]]:
    """The numbers of each pair, by group. The first of "biases" is the bias model's rating."""
    ids = {"user": users, "item": items}
    groups = {
        group: np.hstack([arrays[side]["facts"][group][ids[side]] for side in ids])
        for group in ("biases", "stars", "company", "text")
    }
    base = sum(arrays[side]["facts"]["biases"][ids[side], :1] for side in ids)
    neighbours = [_neighbours(arrays[side], arrays[_OTHER[side]], ids[side], ids[_OTHER[side]]) for side in ids]
    return groups | {"biases": np.hstack([base, groups["biases"]]), "neighbours": np.hstack(neighbours)}


def _neighbours(own: Arrays, other: Arrays, owners: Ids, partners: Ids) -> Float[np.ndarray, "pairs 6"]:
    """For items, say: how this user rated the items that share reviewers with this one, and those items' biases."""
    sizes, partner_sizes = np.diff(own["links"].indptr), np.diff(other["links"].indptr)
    norm, damping = (sizes + 1.0) ** -0.5, (partner_sizes + 1.0) ** -0.5
    onward = {name: scaled(other[name], rows=damping, columns=norm) for name in ("links", "errors")}
    result, order = np.zeros((len(owners), 6), np.float32), np.argsort(owners)
    for first in range(0, len(order), _PAIRS_PER_BLOCK):
        block = order[first : first + _PAIRS_PER_BLOCK]
        distinct, places = np.unique(owners[block], return_inverse=True)
        near, alike = (scaled(own[name][distinct], rows=norm[distinct]) @ onward[name] for name in onward)
        near.data[near.indices == np.repeat(distinct, np.diff(near.indptr))] = 0
        rated = other["errors"][partners[block]].tocoo()
        closeness, agreement = (_entries(matrix, places[rated.row], rated.col) for matrix in (near, alike))

        def total(values: np.ndarray, pairs: np.ndarray = rated.row, count: int = len(block)) -> np.ndarray:
            return np.bincount(pairs, values, count)

        sharp = near.power(2)
        result[block] = np.column_stack(
            [
                total(closeness * rated.data) / (total(closeness) + 0.1),
                total(closeness**2 * rated.data) / (total(closeness**2) + 0.003),
                total(agreement * rated.data) / (total(np.abs(agreement)) + 0.1),
                np.log1p(30 * total(closeness)),
                np.log1p(30 * total(closeness) / (partner_sizes[partners[block]] + 1)),
                (sharp @ own["facts"]["biases"][:, 0] / (sharp.sum(1) + 0.003))[places],
            ]
        )
    return result


def _entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    matrix.sum_duplicates()  # In order, a row is searched by bisection.
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)

"""The item graph: each item's nearest others, by several relations, in a size that is linear in the catalogue's."""

import functools
import operator

import numpy as np
from jaxtyping import Bool
from scipy import sparse

from recjax.compute.linear import scaled, strongest, strongest_products
from recjax.retrieval.next_item.timeline import Timeline
from recjax.training.model import Arrays

Relations = dict[str, sparse.csr_array]

_WINDOW = 10
_LINKS_PER_USER = 300
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS, _NEIGHBOURS_IN_ALL = 12, 250, 2_500_000
_FEWEST_POSTINGS, _PRODUCTS_IN_ALL = 10, 30_000_000
_TERMS_PER_ITEM = 24
_STEP = 20


def degree(items: int) -> int:
    return int(np.clip(_NEIGHBOURS_IN_ALL // items, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS))


def by_reviewers(seen: sparse.csr_array) -> Relations:
    """`shared`: the users of two items, the very active counting for less, over the root of the two items' counts.

    `overlap` is the square of that as a shrunk cosine, and so only large for items that are mostly had together.
    """
    users = seen.sum(0)
    links = strongest(scaled(seen, (seen.sum(1) + 1) ** -0.25, (users + 1) ** -0.5), _LINKS_PER_USER)
    shared = strongest_products(links.T.tocsr(), links, degree(seen.shape[1]))
    norms = np.sqrt(users / (users + 1) / np.maximum((links * links).sum(0), 1e-9))
    return {"shared": shared, "overlap": scaled(shared, norms, norms).power(2)}


def by_order(timeline: Timeline, items: int, constants: Arrays) -> Relations:
    """How often an item `follows` another within a few events, `precedes` it, or is `near` it in days."""
    spans = range(1, _WINDOW + 1)
    firsts = [np.flatnonzero(timeline.users[span:] == timeline.users[:-span]) for span in spans]
    steps = np.repeat(spans, list(map(len, firsts)))
    before = np.concatenate(firsts)
    after, norms = before + steps, (np.bincount(timeline.items, minlength=items) + 1) ** -0.5

    def counted(weights: np.ndarray) -> sparse.csr_array:
        entries = np.float32(weights), (timeline.items[before], timeline.items[after])
        return scaled(sparse.csr_array(entries, shape=(items, items)), norms, norms)

    follows = counted(1 / steps)
    relations = {"follows": follows, "precedes": follows.T.tocsr()}
    if not np.isnan(timeline.days).all():
        gaps = np.nan_to_num(timeline.days[after] - timeline.days[before], nan=np.inf)
        near = counted(1 / (1 + gaps / constants["visit_days"]) / np.sqrt(steps))
        relations["near"] = near + near.T
    return relations


def by_terms(terms: sparse.csr_array, most: int, among: Bool[np.ndarray, " items"] | None = None) -> sparse.csr_array:
    """Each item's `most` nearest `among` the items, by the cosine of their strongest terms, through an inverted index.

    A term leads only to the items for which it weighs most, and so the work does not grow with the square.
    """
    queries, indexed = strongest(terms, _TERMS_PER_ITEM), terms if among is None else scaled(terms, rows=among)
    postings = sparse.csr_array(indexed.T)
    postings.eliminate_zeros()
    postings = strongest(postings, max(_FEWEST_POSTINGS, _PRODUCTS_IN_ALL // max(queries.nnz, 1)))
    return strongest_products(queries, postings, most)


def two_steps(first: sparse.csr_array, second: sparse.csr_array, most: int) -> sparse.csr_array:
    """Where a step along the strongest links of `first`, and then one of `second`, leads."""
    first, second = (strongest(_without_loops(each), min(_STEP, most)) for each in (first, second))
    return strongest_products(scaled(first, 1 / np.maximum(first.sum(1), 1e-6)), second, most)


def _without_loops(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal(), dtype=np.float32))


def merged(relations: Relations, most: dict[str, int]) -> Arrays:
    """One graph with the `most` strongest edges of each relation, and every relation's value on all of those edges."""
    union = functools.reduce(operator.add, (strongest(each, most[name]) for name, each in relations.items()))
    union.sort_indices()
    ones = sparse.csr_array((np.ones(union.nnz, np.float32), union.indices, union.indptr), shape=union.shape)
    values = np.empty((union.nnz, len(relations)), np.float16)
    for column, relation in enumerate(relations.values()):
        # Adding the ones gives each edge an entry, also where this relation has none.
        values[:, column] = (ones * relation.sorted_indices() + ones).data - 1
    return {"relations": list(relations), "offsets": union.indptr, "neighbours": union.indices, "values": values}

"""Metrics as pure functions that work under `jit`, `vmap` and `grad`. `where` marks the entries that count."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def mse(predictions: ArrayLike, ratings: ArrayLike, *, where: ArrayLike | None = None) -> Float[Array, ""]:
    """mean((r - r̂)²) (Pugoy and Kao 2020, Eq. 3)."""
    return jnp.mean(jnp.square(jnp.subtract(predictions, ratings)), where=where)


def rmse(predictions: ArrayLike, ratings: ArrayLike, *, where: ArrayLike | None = None) -> Float[Array, ""]:
    """sqrt(mean((r - r̂)²)) (Pugoy and Kao 2020, Eq. 9)."""
    return jnp.sqrt(mse(predictions, ratings, where=where))


def mae(predictions: ArrayLike, ratings: ArrayLike, *, where: ArrayLike | None = None) -> Float[Array, ""]:
    """mean(|r - r̂|)."""
    return jnp.mean(jnp.abs(jnp.subtract(predictions, ratings)), where=where)


class ListMetrics(NamedTuple):
    """The metrics of each ranked list, with binary relevance. A list with nothing relevant scores 0.

    `ndcg` divides Σ hit_r / log2(r + 1) by the best sum that the list could reach (Xu et al. 2022, Section 5.3.1).
    `extra_ndcg` divides it by all k discounts, as the authors of EXTRA and BPER do.
    """

    ndcg: Float[Array, "..."]
    precision: Float[Array, "..."]
    recall: Float[Array, "..."]
    f1: Float[Array, "..."]
    extra_ndcg: Float[Array, "..."]


@jax.jit
def list_metrics(hits: Float[ArrayLike, "... k"], relevant: Float[ArrayLike, "..."]) -> ListMetrics:
    """Metrics at k, from which of a list's first k entries are relevant and how many relevant ones exist."""
    hits, relevant = jnp.asarray(hits, float), jnp.asarray(relevant)
    k = hits.shape[-1]
    discounts = 1 / jnp.log2(jnp.arange(k) + 2)
    gain, found = (hits * discounts).sum(-1), hits.sum(-1)
    ideal = jnp.where(jnp.arange(k) < relevant[..., None], discounts, 0).sum(-1)
    return ListMetrics(
        ndcg=gain / jnp.maximum(ideal, 1),
        precision=found / k,
        recall=found / jnp.maximum(relevant, 1),
        f1=2 * found / (k + relevant),
        extra_ndcg=gain / discounts.sum(),
    )


def ranking_metrics(
    scores: Float[Array, "... candidates"],
    labels: Float[Array, "... candidates"],
    *,
    where: Array | None = None,
    topn: int = 10,
) -> ListMetrics:
    """nDCG, precision, recall and F1 at `topn` of the lists that `scores` order. A label above 0 is relevant."""
    counted = True if where is None else where
    relevant = (labels > 0) & counted
    k = min(topn, scores.shape[-1])
    hits = jnp.take_along_axis(relevant, jax.lax.top_k(jnp.where(counted, scores, -jnp.inf), k)[1], axis=-1)
    return list_metrics(jnp.pad(hits, [(0, 0)] * (hits.ndim - 1) + [(0, topn - k)]), relevant.sum(-1))


def quadratic_weighted_kappa(first: ArrayLike, second: ArrayLike) -> Float[Array, ""]:
    """1 - mean((a - b)²) / E[(a - b)²], the expectation being for independent raters (Cohen 1968).

    It is NaN where both raters give one and the same score throughout.
    """
    a, b = jnp.asarray(first, float), jnp.asarray(second, float)
    return 1 - mse(a, b) / (a.var() + b.var() + (a.mean() - b.mean()) ** 2)

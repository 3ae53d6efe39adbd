"""Encoding inside a training step, with gradients."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from recjax.encoders.encoder import Encoder
from recjax.encoders.transformer import FlaxBertModel

_TOKENS_PER_CHUNK = 1024


def token_table(encoder: Encoder, texts: Sequence[str]) -> Int[np.ndarray, "texts tokens"]:
    """Each text's token ids, padded with -1 to the longest."""
    ids = [encoding.ids for encoding in encoder.tokenize(texts)]
    table = np.full((len(ids), max(map(len, ids))), -1, np.int32)
    for row, tokens in zip(table, ids, strict=True):
        row[: len(tokens)] = tokens
    return table


def encode_distinct(
    module: FlaxBertModel,
    params: PyTree,
    table: Int[Array, "texts tokens"],
    texts: Int[Array, "..."],
    most: int = 0,
    pooling: str = "cls",
) -> Float[Array, "... hidden"]:
    """The pooled vectors of `table[texts]`, each distinct text encoded once. `most` bounds their number, if given.

    Large batches go in chunks that the backward pass computes again, so memory is one chunk's whatever the batch,
    and chunks past the last distinct text are skipped.
    """
    count = min(most or texts.size, len(table))
    chunks = -(-count * table.shape[1] // _TOKENS_PER_CHUNK)
    size = -(-count // chunks)
    distinct, places = jnp.unique(texts.ravel(), return_inverse=True, size=chunks * size, fill_value=-1)

    def encode(chunk: Array) -> Array:
        ids = table[chunk]
        queries = jnp.zeros((size, 1), int) if pooling == "cls" else None
        output: Any = module.apply({"params": params}, jnp.maximum(ids, 0), ids >= 0, queries=queries)
        states = output.last_hidden_state
        return states[:, 0] if pooling == "cls" else states.mean(1, where=ids[..., None] >= 0)

    @jax.checkpoint
    def encode_or_skip(chunk: Array) -> Array:
        return jax.lax.cond(chunk[0] >= 0, encode, lambda _: jnp.zeros((size, module.config.hidden_size)), chunk)

    vectors = encode(distinct) if chunks == 1 else jax.lax.map(encode_or_skip, distinct.reshape(chunks, size))
    return vectors.reshape(chunks * size, -1)[places.reshape(texts.shape)]

"""Texts through the tokenizer, into packed batches, over the devices and back, all at the same time."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow as pa
from jaxtyping import Array, Float, Int, PyTree

from recjax.compute import devices
from recjax.compute.precision import matmul
from recjax.encoders.packing import SLOTS, Packed, Place, pack
from recjax.encoders.transformer import FlaxBertModel
from recjax.progress import track

Places = Int[np.ndarray, " texts"]

_TEXTS_TOKENIZED_TOGETHER = 512


class _Group(NamedTuple):
    """Texts that are packed together: their places among all texts, their token ids, and their real tokens' offsets."""

    places: Places
    ids: list[Int[np.ndarray, " tokens"]]
    offsets: list[Int[np.ndarray, "tokens 2"]]


def pool(
    module: FlaxBertModel, pooling: str, params: PyTree, batch: Packed
) -> tuple[Float[Array, "rows slots hidden"], Float[Array, "rows slots width"] | None]:
    """Each packed text's vector. With [CLS] pooling, also its attention in the last layer, summed over heads."""
    queries = batch.starts if pooling == "cls" else None
    output: Any = module.apply({"params": params}, batch.ids, batch.slots, batch.positions, queries)
    if pooling == "cls":
        return output.last_hidden_state, output.attentions[-1].sum(1)
    members = jax.nn.one_hot(batch.slots - 1, SLOTS, axis=1)
    sums = matmul(members, output.last_hidden_state)
    return sums / jnp.maximum(members.sum(-1, keepdims=True), 1), None


def encoded(
    forward: Callable[[Packed], PyTree], tokenizer: Any, texts: Sequence[str], groups: Sequence[Places], attends: bool
) -> Iterator[tuple[Places, list[pa.Array]]]:
    """For each batch, its texts' places and four columns of lists: vectors, attention, and tokens' starts and ends.

    The last three are empty lists unless `forward` `attends`.
    """
    tokenize = tokenizer.encode_batch if attends else tokenizer.encode_batch_fast

    def tokenized(places: Places) -> _Group:
        group = _Group(places, [], [])
        for first in range(0, len(places), _TEXTS_TOKENIZED_TOGETHER):
            for encoding in tokenize([texts[n] for n in places[first : first + _TEXTS_TOKENIZED_TOGETHER]]):
                offsets = encoding.offsets[1:-1] if attends else ()
                group.ids.append(np.array(encoding.ids, np.int32))
                group.offsets.append(np.fromiter(itertools.chain(*offsets), np.int32).reshape(-1, 2))
        return group

    # On a CPU a batch should stay inside the caches. An accelerator needs far more to fill it.
    tokens, count = 1024 if jax.default_backend() == "cpu" else 16384, sum(map(len, groups))

    def packed() -> Iterator[tuple[_Group, Packed, list[Place]]]:
        for group in devices.overlapped(tokenized, groups):
            all_tokens = sum(map(len, group.ids))
            for batch, places in pack(group.ids, tokens, devices.count()):
                yield group, batch, places
                advance(len(group.ids) * np.count_nonzero(batch.slots) / all_tokens)

    with track(f"Encoding {count:,} texts", count) as advance:
        yield from devices.overlapped(lambda work: _unpack(forward, *work), packed())


def _unpack(
    forward: Callable[[Packed], PyTree], group: _Group, batch: Packed, places: list[Place]
) -> tuple[Places, list[pa.Array]]:
    vectors, attention = jax.tree.map(lambda part: np.concatenate(np.asarray(part)), forward(devices.split(batch)))
    texts, rows, slots, starts = np.array(places).T
    offsets = [group.offsets[text] for text in texts]
    lengths = np.array(list(map(len, offsets)))
    bounds, owners = np.cumsum([0, *lengths]), np.repeat(np.arange(len(texts)), lengths)
    columns = np.arange(len(owners)) + (starts + 1 - bounds[:-1])[owners]
    real = np.zeros(0, np.float32) if attention is None else attention[rows[owners], slots[owners], columns]
    lists = [(np.arange(len(texts) + 1) * vectors.shape[-1], vectors[rows, slots].ravel())]
    lists += [(bounds, values) for values in (real, *np.concatenate(offsets).T)]
    return group.places[texts], [pa.LargeListArray.from_arrays(*parts) for parts in lists]

"""Texts to vectors and [CLS] attention, each distinct text once."""

import collections
import dataclasses
import functools
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Array, Float, PyTree

from recjax.data.rows import Rows
from recjax.encoders import pretrained
from recjax.encoders.cache import VectorCache, text_keys
from recjax.encoders.packing import SLOTS, Packed, Place, pack
from recjax.encoders.transformer import FlaxBertModel
from recjax.errors import require_at_least, require_choice
from recjax.progress import track
from recjax.training import devices
from recjax.training.model import Model
from recjax.training.precision import resolve

POOLINGS = ("cls", "mean")

_TEXTS_PACKED_TOGETHER = 8192
_SECONDS_BETWEEN_SHARDS = 5
_SCHEMA = pa.schema(
    {
        "key": pa.binary(16),
        "vector": pa.large_list(pa.float32()),
        "attention": pa.large_list(pa.float32()),
        "starts": pa.large_list(pa.int32()),
        "ends": pa.large_list(pa.int32()),
    }
)


class Encoded(NamedTuple):
    """One row per text.

    `tokens` has three columns of lists over the real tokens (no [CLS], no [SEP]): `attention`, which the last layer's
    [CLS] gives them, summed over heads (Pugoy and Kao 2020, Eq. 5), and their `starts` and `ends` in code points.
    """

    vectors: Float[np.ndarray, "texts hidden"]
    tokens: pa.Table


@dataclasses.dataclass(frozen=True)
class Encoder:
    """A frozen encoder and its settings. With no `precision`, it is bfloat16 where the hardware has that."""

    name: str = pretrained.MINILM
    pooling: str = "cls"
    max_tokens: int = 256
    precision: str | None = None
    revision: str | None = None

    def __post_init__(self) -> None:
        require_choice("pooling", self.pooling, POOLINGS)
        resolve(self.precision or "float32")
        require_at_least(3, max_tokens=self.max_tokens)

    @property
    def files(self) -> pretrained.Pretrained:
        return pretrained.find(self.name, self.revision)

    @property
    def dtype(self) -> str:
        return resolve(self.precision)

    def tokenize(self, texts: Sequence[str]) -> list[Any]:
        """A `tokenizers.Encoding` of each text: [CLS], its first tokens and [SEP], `max_tokens` at most."""
        tokenizer = self.files.tokenizer
        tokenizer.enable_truncation(min(self.max_tokens, self.files.settings.max_position_embeddings))
        try:
            return list(tokenizer.encode_batch(list(texts)))
        finally:
            tokenizer.no_truncation()

    def encode(self, texts: Sequence[str]) -> Encoded:
        """Encodes `texts`, through the cache under `RECJAX_CACHE`. An interrupted call keeps what it has encoded."""
        if not len(texts):
            hidden = self.files.settings.hidden_size
            return Encoded(np.zeros((0, hidden), np.float32), _SCHEMA.empty_table().drop_columns(["key", "vector"]))
        keys = text_keys(texts)
        cache = VectorCache(f"1 {self.files.revision} {self.pooling} {self.max_tokens} {self.dtype}")
        tables = cache.read(keys)
        missing = dict(zip(keys.to_pylist(), texts, strict=True))
        for table in tables:
            for key in table["key"].to_pylist():
                missing.pop(key, None)
        if missing:
            tables += self._encode_into(cache, missing)
        return _in_order(tables, keys)

    def encode_with(self, params: PyTree, texts: Sequence[str]) -> Float[np.ndarray, "texts hidden"]:
        """The vectors of `texts` under other parameters than the pretrained ones, past the cache."""
        keys = text_keys(texts)
        distinct = dict(zip(keys.to_pylist(), texts, strict=True))
        return _in_order(list(self._run(distinct, devices.replicate(params))), keys).vectors

    def _encode_into(self, cache: VectorCache, texts: dict[bytes, str]) -> list[pa.Table]:
        shards: list[pa.Table] = []
        unsaved: list[pa.Table] = []
        saved_at = time.monotonic()

        def save() -> None:
            if unsaved:
                shards.append(pa.concat_tables(unsaved).combine_chunks())
                unsaved.clear()
                cache.add(shards[-1])

        try:
            for rows in self._run(texts, _pretrained_params(self.files, self.dtype)):
                unsaved.append(rows)
                if time.monotonic() - saved_at > _SECONDS_BETWEEN_SHARDS:
                    save()
                    saved_at = time.monotonic()
        finally:
            save()
        return shards

    def _run(self, texts: dict[bytes, str], params: PyTree) -> Iterator[pa.Table]:
        forward = functools.partial(_compiled(self.files, self.dtype, self.pooling), params)
        # Roughly the tokens of each text, so that progress moves evenly although the longest go first.
        work = {key: min(len(text) // 4 + 2, self.max_tokens) for key, text in texts.items()}
        running: collections.deque[Future[pa.Table]] = collections.deque()
        # Two batches in flight: one fills the cores while the other is in a step that XLA does not spread.
        with ThreadPoolExecutor(2) as workers, track(f"Encoding {len(texts):,} texts", sum(work.values())) as advance:
            for batch, places, encodings, keys in self._batches(texts):
                running.append(workers.submit(_unpack, forward, batch, places, encodings, keys))
                advance(sum(work[keys[place.text]] for place in places))
                if len(running) > 2:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()

    def _batches(self, texts: dict[bytes, str]) -> Iterator[tuple[Packed, list[Place], list[Any], list[bytes]]]:
        # On a CPU a batch should stay inside the caches. An accelerator needs far more to fill it.
        tokens = 1024 if jax.default_backend() == "cpu" else 16384
        waiting = iter(texts)
        while keys := list(itertools.islice(waiting, _TEXTS_PACKED_TOGETHER)):
            encodings = self.tokenize([texts[key] for key in keys])
            for batch, places in pack([encoding.ids for encoding in encodings], tokens, devices.count()):
                yield batch, places, encodings, keys


def _in_order(tables: list[pa.Table], keys: pa.Array) -> Encoded:
    rows = pa.concat_tables(tables)
    rows = rows.take(pc.index_in(keys, value_set=rows["key"].combine_chunks()))
    vectors = pc.list_flatten(rows["vector"]).to_numpy().reshape(len(keys), -1)
    return Encoded(vectors, rows.drop_columns(["key", "vector"]))


def pool(
    module: FlaxBertModel, pooling: str, params: PyTree, batch: Packed
) -> tuple[Float[Array, "rows slots hidden"], Float[Array, "rows slots width"]]:
    """Each packed text's vector, and the attention from its [CLS] in the last layer, summed over heads."""
    queries = batch.starts if pooling == "cls" else None
    output: Any = module.apply({"params": params}, batch.ids, batch.slots, batch.positions, queries)
    if pooling == "cls":
        return output.last_hidden_state, output.attentions[-1].sum(1)
    members = jax.nn.one_hot(batch.slots - 1, SLOTS, axis=1)
    means = members @ output.last_hidden_state / jnp.maximum(members.sum(-1, keepdims=True), 1)
    return means, jnp.take_along_axis(output.attentions[-1], batch.starts[:, None, :, None], axis=2).sum(1)


@functools.lru_cache(maxsize=1)
def _pretrained_params(files: pretrained.Pretrained, dtype: str) -> PyTree:
    return devices.replicate(files.params(dtype))


@functools.cache
def _compiled(files: pretrained.Pretrained, dtype: str, pooling: str) -> Callable[..., PyTree]:
    return devices.parallel(functools.partial(pool, files.module(dtype), pooling))


def _unpack(
    forward: Callable[[Packed], PyTree], batch: Packed, places: list[Place], encodings: list[Any], keys: list[bytes]
) -> pa.Table:
    shares = jax.tree.map(lambda array: array.reshape(devices.count(), -1, array.shape[1]), batch)
    vectors, attention = (np.asarray(result).reshape(-1, *result.shape[2:]) for result in forward(shares))
    rows = []
    for text, row, slot, start in places:
        starts, ends = np.array(encodings[text].offsets, np.int32)[1:-1].T
        real = attention[row, slot, start + 1 : start + 1 + len(starts)]
        rows.append((keys[text], vectors[row, slot], real, starts, ends))
    return pa.table([list(column) for column in zip(*rows, strict=True)], schema=_SCHEMA)


@dataclasses.dataclass(frozen=True)
class UsesEncoder(Model):
    """The settings of a model that reads text through an encoder."""

    encoder: str = pretrained.BERT
    max_tokens: int = 256
    precision: str | None = None
    revision: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.text_encoder()

    def text_encoder(self) -> Encoder:
        return Encoder(self.encoder, "cls", self.max_tokens, self.precision, self.revision)

    def prepared(self, rows: Rows) -> Self:
        """Pins the encoder to its present revision, under a name that holds in any working folder."""
        files = self.text_encoder().files
        name = str(files.folder) if Path(self.encoder).is_dir() else self.encoder
        return dataclasses.replace(self, encoder=name, revision=files.revision)

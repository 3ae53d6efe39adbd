"""Texts to vectors and [CLS] attention, each distinct text once."""

import copy
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float, Int, PyTree

from recjax.compute import cluster, devices
from recjax.compute.precision import resolve
from recjax.data.rows import Rows
from recjax.encoders import batches, pretrained
from recjax.encoders.cache import VectorCache, text_keys
from recjax.encoders.packing import pack
from recjax.encoders.transformer import FlaxAlbertModel, FlaxBertModel
from recjax.errors import require, require_at_least, require_choice
from recjax.progress import log
from recjax.training.model import Model

POOLINGS = ("cls", "mean")
PRECISIONS = ("float32", "bfloat16", "int8")

_TEXTS_PACKED_TOGETHER = 4096
_SECONDS_BETWEEN_SHARDS = 5
_STEADY_CHARACTERS = 32
_FEW_TOKENS = 128


class Encoded(NamedTuple):
    """One row per text.

    `tokens` has three columns of lists over the real tokens (no [CLS], no [SEP]): `attention`, which the last layer's
    [CLS] gives them, summed over heads (Pugoy and Kao 2020, Eq. 5), and their `starts` and `ends` in code points.
    They are for [CLS] pooling alone.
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
        require_choice("precision", self.precision or "float32", PRECISIONS)
        require_at_least(3, max_tokens=self.max_tokens)

    @property
    def files(self) -> pretrained.Pretrained:
        return pretrained.find(self.name, self.revision)

    @property
    def dtype(self) -> str:
        return self.precision or resolve(None)

    def tunable(self) -> FlaxBertModel:
        """The module through which to fine-tune."""
        require(self.dtype != "int8", "An encoder cannot be tuned in int8. Choose the precision bfloat16 or float32.")
        return self.files.module(self.dtype)

    def tokenize(self, texts: Sequence[str]) -> list[Any]:
        """A `tokenizers.Encoding` of each text: [CLS], its first tokens and [SEP], `max_tokens` at most."""
        return list(_truncating(self.files, self.max_tokens).encode_batch(list(texts)))

    def encode(self, texts: Sequence[str]) -> Encoded:
        """Encodes `texts`, through the cache under `RECJAX_CACHE`. An interrupted call keeps what it has encoded."""
        edition = 3 if self.files.states_tokenizer else 4
        cache = VectorCache(f"{edition} {self.files.revision} {self.pooling} {self.max_tokens} {self.dtype}")
        keys = text_keys(texts)
        share = _share(keys)
        tables = cache.read(keys.take(share))
        found = pa.chunked_array([chunk for table in tables for chunk in table["key"].chunks], keys.type)
        missing = ~np.asarray(pc.is_in(keys.take(share), found))
        if missing.any():
            if self.dtype == "int8" and not devices.has_fast_int8():
                log.warning("int8 may well be slower here. It gains from jax 0.12, on a CPU with AVX-512 VNNI.")
            params = functools.partial(_pretrained_params, self.files)
            tables += _saved(self._run(params, texts, keys, share, missing), cache)
        return self._in_order(tables, keys)

    def encode_few(self, texts: Sequence[str]) -> Float[np.ndarray, "texts hidden"]:
        """The vectors of a request's short texts, past the cache. Up to 64 tokens a text, they share one shape."""
        files, dtype = self.files, "float32" if isinstance(self.files.module(), FlaxAlbertModel) else self.dtype
        forward = functools.partial(_compiled(files, dtype, self.pooling), _pretrained_params(files, dtype))
        vectors = np.zeros((len(texts), files.config.hidden_size), np.float32)
        ids = [np.array(encoding.ids, np.int32) for encoding in self.tokenize(texts)]
        for batch, places in pack(ids, _FEW_TOKENS, devices.count()):
            numbers, rows, slots, _ = np.array(places).T
            pooled = np.asarray(forward(devices.split(batch))[0])
            vectors[numbers] = pooled.reshape(-1, *pooled.shape[2:])[rows, slots]
        return vectors

    def encode_with(self, params: PyTree, texts: Sequence[str]) -> Float[np.ndarray, "texts hidden"]:
        """The vectors of `texts` under other parameters than the pretrained ones, past the cache."""
        keys = text_keys(texts)
        share = _share(keys)
        params = devices.replicate(params, local=True)
        tables = self._run(lambda _: params, texts, keys, share, np.ones(len(share), bool))
        return self._in_order(list(tables), keys).vectors

    @property
    def _schema(self) -> pa.Schema:
        # What was computed in fewer bits than float16 has loses nothing by being kept in it.
        numbers, places = (
            pa.large_list(pa.float32() if self.dtype == "float32" else pa.float16()),
            pa.large_list(pa.int32()),
        )
        return pa.schema(
            {"key": pa.binary(16), "vector": numbers, "attention": numbers, "starts": places, "ends": places}
        )

    def _run(
        self,
        params: Callable[[str], PyTree],
        texts: Sequence[str],
        keys: pa.Array,
        share: Int[np.ndarray, " share"],
        missing: np.ndarray,
    ) -> Iterator[pa.Table]:
        """`params` gives the parameters for a precision."""
        tokenizer, exact = _truncating(self.files, self.max_tokens), self._needs_float32(texts)[share]
        for dtype, chosen in ((self.dtype, ~exact), ("float32", exact)):
            if not missing[chosen].any():
                continue
            # Groups are cut before cached texts are dropped, so a resumed run packs the very rows of an unbroken one.
            cuts = range(_TEXTS_PACKED_TOGETHER, chosen.sum(), _TEXTS_PACKED_TOGETHER)
            groups = [share[group[missing[group]]] for group in np.split(np.flatnonzero(chosen), cuts)]
            forward = functools.partial(_compiled(self.files, dtype, self.pooling), params(dtype))
            for places, columns in batches.encoded(forward, tokenizer, texts, groups, self.pooling == "cls"):
                yield pa.table([keys.take(places), *columns], names=self._schema.names).cast(self._schema)

    def _needs_float32(self, texts: Sequence[str]) -> np.ndarray:
        """ALBERT's [CLS] of a few words settles in one of two far-apart states, and rounding can tip it over."""
        if self.dtype == "float32" or not isinstance(self.files.module(), FlaxAlbertModel):
            return np.zeros(len(texts), bool)
        return np.fromiter((len(text) < _STEADY_CHARACTERS for text in texts), bool, len(texts))

    def _in_order(self, tables: list[pa.Table], keys: pa.Array) -> Encoded:
        """The rows with these keys, from the tables of all processes."""
        rows = pa.concat_tables([self._schema.empty_table(), *tables])
        if jax.process_count() > 1:
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), rows.schema) as writer:
                writer.write(rows)
            parts = cluster.gathered(sink.getvalue().to_pybytes())
            rows = pa.concat_tables(pa.ipc.open_stream(part).read_all() for part in parts)
        rows = rows.take(pc.index_in(keys, value_set=rows["key"].combine_chunks()))
        vectors = np.asarray(pc.list_flatten(rows["vector"]).to_numpy(), np.float32)
        return Encoded(vectors.reshape(len(keys), self.files.config.hidden_size), rows.drop_columns(["key", "vector"]))


def _share(keys: pa.Array) -> Int[np.ndarray, " share"]:
    """The places of the distinct texts that fall to this process."""
    firsts = np.unique(keys.dictionary_encode().indices, return_index=True)[1]
    return firsts[jax.process_index() :: jax.process_count()]


def _saved(tables: Iterator[pa.Table], cache: VectorCache) -> list[pa.Table]:
    """`tables`, joined into shards, each of which goes to the cache as soon as it is due."""
    shards: list[pa.Table] = []
    unsaved: list[pa.Table] = []
    saved_at = time.monotonic()

    def save() -> None:
        if unsaved:
            shards.append(pa.concat_tables(unsaved).combine_chunks())
            unsaved.clear()
            cache.add(shards[-1])

    try:
        for table in tables:
            unsaved.append(table)
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SHARDS:
                save()
                saved_at = time.monotonic()
    finally:
        save()
    return shards


@functools.cache
def _truncating(files: pretrained.Pretrained, max_tokens: int) -> Any:
    tokenizer = copy.deepcopy(files.tokenizer)
    tokenizer.encode_special_tokens = files.tokenizer.encode_special_tokens
    tokenizer.enable_truncation(min(max_tokens, files.config.max_position_embeddings))
    return tokenizer


@functools.lru_cache(maxsize=2)
def _pretrained_params(files: pretrained.Pretrained, dtype: str) -> PyTree:
    return devices.replicate(files.params(dtype), local=True)


@functools.cache
def _compiled(files: pretrained.Pretrained, dtype: str, pooling: str) -> Callable[..., PyTree]:
    module = files.module(dtype)
    head = files.config.hidden_size // files.config.num_attention_heads
    if dtype != "float32" and devices.has_fused_attention(head):
        module = module.clone(fused_attention="cudnn")
    return devices.parallel(functools.partial(batches.pool, module, pooling), local=True)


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
        name, revision = pretrained.pinned(self.encoder, self.revision)
        return dataclasses.replace(self, encoder=name, revision=revision)

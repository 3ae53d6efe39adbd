"""What the benchmarks share: clocks, the hardware's limit, and generated inputs."""

import functools
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import jax
import numpy as np
from scipy import sparse

from recjax.data.mapped import Texts
from recjax.data.rows import Rows
from recjax.data.vocabulary import Vocabulary
from recjax.encoders.transformer import TransformerConfig

TOYS = 19_412, 11_924, 167_597  # users, items and reviews of Amazon's Toys and Games
SHAPES = {
    "tiny": TransformerConfig(0, 32, num_hidden_layers=2, num_attention_heads=4, intermediate_size=48),
    "minilm": TransformerConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536),
    "bert-base": TransformerConfig(),
}


def timed(work, *arguments, **options):
    """The result of `work` and its seconds."""
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def apart(work, *arguments):
    """The result of `work` in a fresh process, where JAX has started no device and no thread."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def peak_operations(dtype: str) -> float:
    """The most operations a second that XLA's matrix products reach on all devices."""
    size = 2048 if jax.default_backend() == "cpu" else 8192
    product = jax.jit(
        functools.partial(jax.numpy.dot, preferred_element_type="int32" if dtype == "int8" else "float32")
    )
    factor = jax.device_put(np.random.default_rng(0).normal(0, 9, (size, size)).astype(dtype))
    seconds = min(timed(lambda: product(factor, factor).block_until_ready())[1] for _ in range(12))
    return 2 * size**3 / seconds * jax.local_device_count()


def peak_device_gigabytes() -> float | None:
    """The most memory that an accelerator has had in use so far. A CPU does not tell."""
    statistics = jax.local_devices()[0].memory_stats()
    return statistics["peak_bytes_in_use"] / 1e9 if statistics else None


def encoding_operations(encoder, texts) -> float:
    """The operations that the vectors of the distinct `texts` need in products with weights."""
    config, distinct = encoder.files.config, list(dict.fromkeys(texts))
    tokens, square = sum(len(encoding.ids) for encoding in encoder.tokenize(distinct)), config.hidden_size**2
    layer = 4 * square + 2 * config.hidden_size * config.intermediate_size
    if encoder.pooling != "cls":
        return 2.0 * tokens * config.num_hidden_layers * layer
    return 2.0 * (tokens * ((config.num_hidden_layers - 1) * layer + 2 * square) + len(distinct) * (layer - 2 * square))


def generated_rows(users: int, items: int, count: int, rationales: int = 1) -> Rows:
    """Rows with a rating and one rationale each. Every id occurs, and some are far more common than others."""
    generator = np.random.default_rng(0)

    def skewed(ids: int) -> np.ndarray:
        further = (generator.random(count - ids) ** 2 * ids).astype(np.int32)
        return generator.permutation(np.append(np.arange(ids, dtype=np.int32), further))

    matrix = sparse.csr_array((np.ones(count, np.float32), skewed(rationales), np.arange(count + 1)))
    ratings, texts = np.float32(generator.integers(1, 6, count)), Texts.of([""] * count)
    user_ids, item_ids = (Vocabulary(list(map(str, range(ids)))) for ids in (users, items))
    times, weights, phrases = np.full(count, np.nan), np.ones(count, np.float32), list(map(str, range(rationales)))
    return Rows(skewed(users), skewed(items), ratings, times, weights, texts, matrix, user_ids, item_ids, phrases)

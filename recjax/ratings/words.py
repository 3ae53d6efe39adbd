"""What DeepCoNN and NARRE share: a vocabulary of words, their vectors, and the convolution over them."""

import collections
import dataclasses
import gzip
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from recjax.compute.precision import product, resolve
from recjax.data.rows import Rows
from recjax.errors import InputError, require, require_at_least
from recjax.ratings.model import NeuralRatingModel
from recjax.text import segment


class TextCnn(nn.Module):
    """max over t of ReLU(Σ_k W_k v(word_{t+k}) + b), for each filter (Kim 2014). Word 0 is padding, with v = 0.

    Convolution is linear, so the vocabulary is multiplied by the filters once, and each place only sums rows of the
    result. The gradient of a maximum reaches one place, so the search for that place needs none.
    """

    filters: int
    width: int
    dtype: str = "float32"

    @nn.compact
    def __call__(
        self, vectors: Float[Array, "vocabulary dimensions"], words: Int[Array, "... places"]
    ) -> Float[Array, "... filters"]:
        shape = (self.width, vectors.shape[1], self.filters)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        bias = self.param("bias", nn.initializers.constant(0.1), (self.filters,))
        responses = product(vectors, jnp.concatenate(kernel, axis=1), self.dtype).at[0].set(0)
        texts = jnp.pad(words.reshape(-1, words.shape[-1]), [(0, 0), (0, max(self.width - words.shape[-1], 0))])
        places = _best_places(jnp.split(jax.lax.stop_gradient(responses), self.width, axis=1), texts.T)
        winners = jnp.take_along_axis(texts, jnp.concatenate([places + k for k in range(self.width)], axis=1), axis=1)
        peaks = responses[winners, jnp.arange(winners.shape[1])].reshape(len(texts), self.width, -1).sum(1)
        return nn.relu(peaks + bias).reshape(*words.shape[:-1], self.filters)


def _best_places(responses: list[Array], words: Int[Array, "places texts"]) -> Int[Array, "texts filters"]:
    """Where each filter responds most. `responses[k]` has each word's response in a window's k-th place."""
    count = len(words) - len(responses) + 1
    low_bits = (1 << count.bit_length()) - 1

    def compare(best: Array, place: Array) -> tuple[Array, None]:
        here = sum(jnp.take(part, words[place + k], axis=0, mode="clip") for k, part in enumerate(responses))
        # As an integer that sorts like the float, with the place in its last bits: one maximum then finds both.
        bits = jax.lax.bitcast_convert_type(here, jnp.int32)
        return jnp.maximum(best, (bits ^ (bits >> 31 & 0x7FFFFFFF)) & ~low_bits | place), None

    lowest = jnp.full((words.shape[1], responses[0].shape[1]), -(2**31), jnp.int32)
    return jax.lax.scan(compare, lowest, jnp.arange(count, dtype=jnp.int32), unroll=2)[0] & low_bits


@dataclasses.dataclass(frozen=True)
class WordModel(NeuralRatingModel):
    """The settings that both papers use. `word_vectors` is a GloVe or word2vec file, whose width then holds."""

    needs = ("rating", "text")

    word_vectors: str | None = None
    word_dimensions: int = 300
    vocabulary: int = 10_000
    filters: int = 100
    filter_width: int = 3
    factors: int = 32
    dropout: float = 0.5
    precision: str | None = None
    learning_rate: float = 2e-3
    batch_size: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        resolve(self.precision or "float32")
        sizes = ("word_dimensions", "vocabulary", "filters", "filter_width", "factors")
        require_at_least(1, **{name: getattr(self, name) for name in sizes})
        require(self.dropout < 1, f"dropout must be below 1, not {self.dropout}.")

    def convolution(self, name: str) -> TextCnn:
        return TextCnn(self.filters, self.filter_width, resolve(self.precision), name=name)

    def prepared(self, rows: Rows) -> Self:
        if self.word_vectors:
            require(Path(self.word_vectors).is_file(), f"The word vectors {self.word_vectors} are no file.")
        return self

    def read_words(self, texts: Sequence[str], most: int) -> tuple[Int[np.ndarray, "texts most"], np.ndarray]:
        """The first `most` words of each text as indices from 1, padded with -1, and the given vector of each index.

        A word that has no given vector has NaN there. Words outside the vocabulary are dropped.
        """
        split = [segment.words(text)[:most] for text in texts]
        counts = collections.Counter(itertools.chain.from_iterable(split))
        common = sorted(sorted(counts), key=counts.__getitem__, reverse=True)[: self.vocabulary]
        index = {word: number for number, word in enumerate(common, start=1)}
        table = np.full((len(texts), most), -1, np.int32)
        for row, words in zip(table, split, strict=True):
            known = [index[word] for word in words if word in index]
            row[: len(known)] = known
        if self.word_vectors:
            return table, read_word_vectors(Path(self.word_vectors), index)
        return table, np.full((len(index) + 1, self.word_dimensions), np.nan, np.float32)


def with_given_words(params: PyTree, given: np.ndarray) -> PyTree:
    """`params` with the word vectors that a file gave in place of the random ones."""
    return params | {name: jnp.where(np.isnan(given), params[name], given) for name in ("user_words", "item_words")}


def read_word_vectors(path: Path, index: dict[str, int]) -> Float[np.ndarray, "words_and_one dimensions"]:
    """The vectors of the words in `index`, from a GloVe or a word2vec file (text, or binary if named .bin)."""
    vectors = None
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            for word, vector in (_binary_entries if ".bin" in path.suffixes else _text_entries)(file, index):
                if vectors is None:
                    vectors = np.full((len(index) + 1, len(vector)), np.nan, np.float32)
                vectors[index[word]] = vector.reshape(vectors.shape[1])
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"{path} is not a whole GloVe or word2vec file ({error}).") from error
    if vectors is None:
        raise InputError(f"{path} has a vector for none of the reviews' words. Give a GloVe or word2vec file.")
    return vectors


def _text_entries(file: IO[bytes] | gzip.GzipFile, index: dict[str, int]) -> Iterator[tuple[str, np.ndarray]]:
    width = 0
    for number, line in enumerate(file):
        word, _, numbers = line.decode("utf-8-sig", errors="replace").strip().partition(" ")
        if number == 0 and word.isdigit() and numbers.isdigit():
            continue  # word2vec's header
        width = width or len(numbers.split())
        # A few of GloVe's "words" have spaces in them.
        if word in index and len(values := numbers.split()) <= width:
            yield word, np.array(values, np.float32)


def _binary_entries(file: IO[bytes] | gzip.GzipFile, index: dict[str, int]) -> Iterator[tuple[str, np.ndarray]]:
    count, width = map(int, file.readline(100).split())
    for _ in range(count):
        letters = itertools.takewhile(lambda letter: letter not in b" ", iter(lambda: file.read(1), None))
        word = b"".join(letters).strip().decode(errors="replace")
        vector = np.frombuffer(file.read(4 * width), "<f4").reshape(width)
        if word in index:
            yield word, vector

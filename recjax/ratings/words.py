"""What DeepCoNN and NARRE share: a vocabulary of words, their vectors, and the convolution over them."""

import collections
import dataclasses
import gzip
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from recjax.data.rows import Rows
from recjax.errors import InputError, require, require_at_least
from recjax.ratings.model import NeuralRatingModel

_WORD = re.compile(r"\w+(?=n't)|n't|'?\w+|[!?]")


class TextCnn(nn.Module):
    """max over t of ReLU(Σ_k W_k v(word_{t+k}) + b), for each filter (Kim 2014). Word 0 is padding, with v = 0.

    Convolution is linear, so the vocabulary is multiplied by the filters once, and each place only sums rows of the
    result. The gradient of a maximum reaches one place, so the search for that place needs none.
    """

    filters: int
    width: int

    @nn.compact
    def __call__(
        self, vectors: Float[Array, "vocabulary dimensions"], words: Int[Array, "... places"]
    ) -> Float[Array, "... filters"]:
        shape = (self.width, vectors.shape[1], self.filters)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        bias = self.param("bias", nn.initializers.constant(0.1), (self.filters,))
        responses = [(vectors @ kernel[k]).at[0].set(0) for k in range(self.width)]
        fixed = jax.lax.stop_gradient(responses)
        texts = words.reshape(-1, words.shape[-1])
        columns = jnp.pad(texts, [(0, 0), (0, max(self.width - texts.shape[1], 0))]).T

        def compare(place: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
            here = sum(jnp.take(fixed[k], columns[place + k], axis=0, mode="clip") for k in range(self.width))
            return jnp.maximum(here, best[0]), jnp.where(here > best[0], place, best[1])

        start = jnp.full((len(texts), self.filters), -jnp.inf), jnp.zeros((len(texts), self.filters), int)
        _, places = jax.lax.fori_loop(0, len(columns) - self.width + 1, compare, start)
        winners = (jnp.take_along_axis(columns.T, places + k, axis=1) for k in range(self.width))
        peaks = sum(responses[k][winner, jnp.arange(self.filters)] for k, winner in enumerate(winners))
        return nn.relu(peaks + bias).reshape(*words.shape[:-1], self.filters)


@dataclasses.dataclass(frozen=True)
class WordModel(NeuralRatingModel):
    """The settings that both papers use. `word_vectors` is a GloVe or word2vec file, whose width then holds."""

    needs = ("rating", "text")

    word_vectors: str | None = None
    word_dimensions: int = 300
    vocabulary: int = 20_000
    filters: int = 100
    filter_width: int = 3
    factors: int = 32
    dropout: float = 0.5
    learning_rate: float = 2e-3
    batch_size: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = ("word_dimensions", "vocabulary", "filters", "filter_width", "factors")
        require_at_least(1, **{name: getattr(self, name) for name in sizes})
        require(self.dropout < 1, f"dropout must be below 1, not {self.dropout}.")

    def prepared(self, rows: Rows) -> Self:
        if self.word_vectors:
            require(Path(self.word_vectors).is_file(), f"The word vectors {self.word_vectors} are no file.")
        return self

    def read_words(self, texts: Sequence[str], most: int) -> tuple[Int[np.ndarray, "texts most"], np.ndarray]:
        """The first `most` words of each text as indices from 1, padded with -1, and the given vector of each index.

        A word that has no given vector has NaN there. Words outside the vocabulary are dropped.
        """
        split = [
            [match[0] for match in itertools.islice(_WORD.finditer(text.lower().replace("’", "'")), most)]
            for text in texts
        ]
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

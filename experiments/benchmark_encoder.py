"""Encoding speed beside sentence-transformers, which needs `pip install sentence-transformers`."""

import collections
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import recjax
from recjax.cli.verb import COLUMNS, DATA, OUT, Arguments, Flag, script
from recjax.data.reviews import read_texts
from recjax.encoders import pretrained
from recjax.progress import log
from recjax.report import tables

_ROUNDS = 4
_PEER_BATCH_SIZES = (4, 8, 16, 32)


def peer(encoder: str, dtype: str):
    from sentence_transformers import SentenceTransformer, models

    transformer = models.Transformer(encoder, max_seq_length=256, model_args={"dtype": dtype})
    return SentenceTransformer(modules=[transformer, models.Pooling(transformer.auto_model.config.hidden_size, "cls")])


def timed(work, *arguments, **options):
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def main(arguments: Arguments) -> None:
    """Encode the same reviews with recjax and with sentence-transformers, taking turns.

    recjax starts with empty caches, and its time includes loading and compiling. The peer's includes neither loading
    nor the search for its best batch size.
    """
    distinct = list(dict.fromkeys(read_texts(arguments.data, arguments.columns)))
    texts = np.random.default_rng(0).permutation(np.array(distinct, object))[: arguments.reviews]
    default, half = peer(arguments.encoder, "float32"), peer(arguments.encoder, "bfloat16")
    trial = list(texts[:128])
    half.encode(trial[:8])
    batch_size = min(_PEER_BATCH_SIZES, key=lambda size: timed(half.encode, trial, batch_size=size)[1])
    contestants = {
        "sentence-transformers, defaults": default.encode,
        f"sentence-transformers, bfloat16, batch {batch_size}": lambda part: half.encode(part, batch_size=batch_size),
        "recjax, defaults": lambda part: recjax.encode(part, arguments.encoder),
    }
    seconds, vectors = collections.Counter(), collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as os.environ["RECJAX_CACHE"]:
        for part in np.array_split(texts, _ROUNDS):
            for name, encode in contestants.items():
                result, spent = timed(encode, list(part))
                log.info("%s: %.1f reviews/s", name, len(part) / spent)
                vectors[name].append(result / np.linalg.norm(result, axis=1, keepdims=True))
                seconds[name] += spent
    exact = np.concatenate(next(iter(vectors.values())))
    header = ["tool", "reviews/s", "recjax is faster by", "lowest cosine to float32"]
    rows = [
        [
            name,
            len(texts) / spent,
            spent / seconds["recjax, defaults"],
            float((np.concatenate(vectors[name]) * exact).sum(1).min()),
        ]
        for name, spent in seconds.items()
    ]
    print(
        tables.write_table(
            Path(arguments.out, "encoder"), f"{arguments.encoder} on {len(texts):,} reviews", header, rows, digits=5
        )
    )


if __name__ == "__main__":
    script(
        "benchmark_encoder",
        main,
        DATA,
        Flag("encoder", "A Hugging Face name or a folder.", str, pretrained.BERT),
        Flag("reviews", "How many distinct reviews.", int, 2000),
        OUT,
        *COLUMNS,
    )

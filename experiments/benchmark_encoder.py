"""Encoding speed beside sentence-transformers and CTranslate2, each of which needs installing."""

import collections
import os
import tempfile
from pathlib import Path

import numpy as np
from measuring import SHAPES, encoding_operations, peak_operations, timed

import recjax
from recjax.cli.verb import DATA, OUT, READING, Arguments, Flag, script
from recjax.encoders import pretrained
from recjax.encoders.encoder import Encoder
from recjax.encoders.untrained import write_untrained
from recjax.io.reader import read_texts
from recjax.progress import log
from recjax.report import tables

_ROUNDS = 4
_CHECKED = 100
_PEER_TOKENS_PER_BATCH = (256, 512, 1024, 2048)


def sentence_transformers(encoder: Encoder, dtype: str):
    from sentence_transformers import SentenceTransformer, models

    transformer = models.Transformer(encoder.name, max_seq_length=encoder.max_tokens, model_args={"dtype": dtype})
    return SentenceTransformer(modules=[transformer, models.Pooling(encoder.files.config.hidden_size, "cls")]).encode


def ctranslate2(encoder: Encoder, folder: str):
    import ctranslate2

    model = ctranslate2.Encoder(folder, compute_type="int8", intra_threads=len(os.sched_getaffinity(0)))

    def encode(texts, batch_size):
        ids = [encoding.ids for encoding in encoder.tokenize(texts)]
        order, vectors = np.argsort(list(map(len, ids))), np.empty((len(ids), encoder.files.config.hidden_size))
        for batch in np.split(order, range(batch_size, len(ids), batch_size)):
            vectors[batch] = np.array(model.forward_batch([ids[n] for n in batch]).last_hidden_state)[:, 0]
        return vectors

    return encode


def tuned(name: str, encode, encoder: Encoder, trial: list[str]):
    """A peer under its best batch size. The sorted trial has as little padding as a long run."""
    import jax

    lengths = [len(encoding.ids) for encoding in encoder.tokenize(trial)]
    scale = 1 if jax.default_backend() == "cpu" else 32
    sizes = [max(1, round(scale * tokens / np.mean(lengths))) for tokens in _PEER_TOKENS_PER_BATCH]
    near = [trial[n] for n in np.argsort(np.abs(np.subtract(lengths, np.mean(lengths))))[: 3 * max(sizes)]]
    best = min(sizes, key=lambda size: min(timed(encode, near, batch_size=size)[1] for _ in range(2)))
    return {f"{name}, batch {best}": lambda texts: encode(texts, batch_size=best)}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main(arguments: Arguments) -> None:
    """Encode the same texts with recjax and with its peers, taking turns. No time includes loading or compiling."""
    source = arguments.data or recjax.generate_shop(2000, 500, 3 * arguments.reviews)
    distinct = np.array(list(dict.fromkeys(read_texts(source, arguments.columns))), object)
    texts = np.random.default_rng(0).permutation(distinct)[: arguments.reviews]
    with tempfile.TemporaryDirectory() as folder:
        name, trial = arguments.encoder, list(texts[:1000])
        encoder = Encoder(write_untrained(Path(folder), SHAPES[name], texts) if name in SHAPES else name)
        encoder = Encoder(encoder.name, precision=arguments.precision)
        ours = f"recjax, {encoder.dtype}"
        contestants = {ours: lambda part: recjax.encode(part, encoder.name, precision=arguments.precision)}
        for dtype in arguments.peers:
            peer = sentence_transformers(encoder, "float32" if dtype == "defaults" else dtype)
            title = f"sentence-transformers, {dtype}"
            contestants |= {title: peer} if dtype == "defaults" else tuned(title, peer, encoder, trial)
        if arguments.ctranslate2:
            contestants |= tuned("CTranslate2, int8", ctranslate2(encoder, arguments.ctranslate2), encoder, trial)

        os.environ["RECJAX_CACHE"] = f"{folder}/first"
        exact = unit(recjax.encode(texts[:_CHECKED], encoder.name, precision="float32"))
        longest = max(distinct, key=len)
        for words in (20, 70, 256):  # One text for each width that gets compiled.
            contestants[ours]([" ".join(longest.split()[:words])])
        os.environ["RECJAX_CACHE"] = f"{folder}/second"
        seconds, cosines = collections.Counter(), {}
        for part in np.array_split(texts, _ROUNDS):
            for title, encode in contestants.items():
                vectors, spent = timed(encode, list(part))
                log.info("%s: %.1f texts/s", title, len(part) / spent)
                if title not in cosines:
                    cosines[title] = float((unit(vectors)[:_CHECKED] * exact[: len(part)]).sum(1).min())
                seconds[title] += spent
        limit = encoding_operations(encoder, texts) / peak_operations(encoder.dtype)
    header = ["tool", "texts/s", "recjax is faster by", "share of the limit", "lowest cosine to float32"]
    rows = [[title, len(texts) / s, s / seconds[ours], limit / s, cosines[title]] for title, s in seconds.items()]
    print(tables.write_table(Path(arguments.out, "encoder"), f"{name} on {len(texts):,} texts", header, rows, digits=5))


if __name__ == "__main__":
    script(
        "benchmark_encoder",
        main,
        DATA._replace(required=False, help="A table with text. Default: a generated shop."),
        Flag("encoder", f"A name, a folder, or {' or '.join(SHAPES)} for random weights.", str, pretrained.BERT),
        Flag("precision", "recjax's: float32, bfloat16 or int8."),
        Flag("peers", "How to run sentence-transformers: defaults, bfloat16, float16.", list, ["defaults", "bfloat16"]),
        Flag("ctranslate2", "The folder that ct2-transformers-converter made of the encoder."),
        Flag("reviews", "How many distinct texts.", int, 2000),
        OUT,
        *READING,
    )

"""Encoding speed beside its peers, each in a process of its own. They need PyTorch, and each its own package."""

import collections
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import SHAPES, encoding_operations, peak_operations, timed

import recjax
from recjax.cli.verb import DATA, OUT, READING, Arguments, Flag, script
from recjax.encoders import pretrained
from recjax.encoders.encoder import Encoder
from recjax.encoders.packing import WIDTHS
from recjax.encoders.sentences import as_published
from recjax.encoders.untrained import write_untrained
from recjax.errors import InputError
from recjax.io.reader import read_texts
from recjax.progress import log
from recjax.report import tables

PEERS = ["sentence-transformers:bfloat16", "onnxruntime:float32", "onnxruntime:int8", "ctranslate2:int8"]
_CHECKED = 100


@contextlib.contextmanager
def peer(name: str, encoder: Encoder, trial: list[str], arguments: Arguments):
    """The peer's title, and a function from texts to the first of their vectors and the seconds for all."""
    converted = Path(arguments.out, "converted", encoder.files.revision)
    converted.mkdir(parents=True, exist_ok=True)
    tool, _, dtype = name.partition(":")
    job = {"tool": tool, "dtype": dtype or "float32", "folder": str(encoder.files.folder), "converted": str(converted)}
    job |= {"pooling": encoder.pooling, "max_tokens": encoder.max_tokens}
    job |= {"width": encoder.files.config.hidden_size, "heads": encoder.files.config.num_attention_heads}
    words = [arguments.peer_python or sys.executable, Path(__file__).with_name("encoder_peers.py")]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(request):
            with contextlib.suppress(BrokenPipeError):
                print(json.dumps(request), file=process.stdin, flush=True)
            if not (reply := process.stdout.readline()):
                raise InputError(f"{name} has stopped, as it says above. Install it, or leave it out of --peers.")
            return json.loads(reply)

        yield f"{tool}, {job['dtype']}, {ask(job | {'trial': trial, 'checked': _CHECKED})}", ask


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main(arguments: Arguments) -> None:
    """Encode the same texts with recjax and with its peers, taking turns. No time includes loading or compiling."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The peers need the GPU too.
    source = arguments.data or recjax.generate_shop(2000, 500, 3 * arguments.reviews)
    distinct = np.array(list(dict.fromkeys(read_texts(source, arguments.columns))), object)
    if arguments.joined > 1:
        distinct = np.array(list(map(" ".join, np.lib.stride_tricks.sliding_window_view(distinct, arguments.joined))))
    texts = np.random.default_rng(0).permutation(distinct)[: arguments.reviews]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        name = arguments.encoder
        found = write_untrained(Path(folder), SHAPES[name], texts) if name in SHAPES else name
        encoder = as_published(Encoder(found, precision=arguments.precision)).encoder
        ours = f"recjax, {encoder.dtype}"
        contestants = {ours: lambda part: timed(lambda: encoder.encode(part).vectors)}
        for each in arguments.peers:
            contestants |= [stack.enter_context(peer(each, encoder, texts[:1000].tolist(), arguments))]

        parts = [part.tolist() for part in np.array_split(texts, arguments.rounds)]
        os.environ["RECJAX_CACHE"] = f"{folder}/first"
        exact = Encoder(found, encoder.pooling, encoder.max_tokens, "float32").encode(parts[0][:_CHECKED]).vectors
        for width in WIDTHS:  # One text for each width that gets compiled.
            encoder.encode([" ".join(["a"] * (width - 9))])
        os.environ["RECJAX_CACHE"] = f"{folder}/second"
        seconds, cosines, peaks = collections.Counter(), {}, []
        for part in parts:
            peaks.append(peak_operations(encoder.dtype))
            for title, encode in contestants.items():
                vectors, spent = encode(part)
                log.info("%s: %.1f texts/s", title, len(part) / spent)
                if title not in cosines:
                    cosines[title] = float((unit(np.array(vectors[:_CHECKED])) * unit(exact)).sum(1).min())
                seconds[title] += spent
        limit = encoding_operations(encoder, texts) / float(np.median(peaks))
        log.info("XLA's products reach %s GFLOP/s.", ", ".join(f"{peak / 1e9:.0f}" for peak in peaks))
    header = ["tool", "texts/s", "recjax is faster by", "share of the limit", "lowest cosine to float32"]
    rows = [[title, len(texts) / s, s / seconds[ours], limit / s, cosines[title]] for title, s in seconds.items()]
    print(tables.write_table(Path(arguments.out, "encoder"), f"{name} on {len(texts):,} texts", header, rows, digits=5))


if __name__ == "__main__":
    script(
        "benchmark_encoder",
        main,
        DATA._replace(required=False, help="A table with text. Default: a generated shop."),
        Flag("encoder", f"A name, a folder, or one of {', '.join(SHAPES)} for random weights.", str, pretrained.BERT),
        Flag("precision", "recjax's: float32, bfloat16 or int8."),
        Flag(
            "peers", "Each as TOOL:PRECISION. There are also pytorch and sentence-transformers:defaults.", list, PEERS
        ),
        Flag("peer_python", "The Python that has the peers, if not this one."),
        Flag("reviews", "How many distinct texts.", int, 2000),
        Flag("joined", "How many of the table's texts make one, for longer ones.", int, 1),
        Flag("rounds", "In how many turns they are encoded.", int, 4),
        OUT,
        *READING,
    )

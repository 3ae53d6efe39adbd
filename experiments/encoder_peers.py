"""One of recjax's peers at encoding, in a process that never imports JAX. `benchmark_encoder.py` starts it.

The first line on standard input is the job, as JSON, and each further one a list of texts. Each gets a line in reply.
"""

import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import torch
import transformers

_TOKENS_PER_BATCH = (256, 512, 1024, 2048, 4096, 8192)
_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count()


def sentence_transformers(job):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    dtype = "float32" if job.dtype == "defaults" else job.dtype
    transformer = Transformer(job.folder, max_seq_length=job.max_tokens, model_kwargs={"dtype": dtype})
    return SentenceTransformer(modules=[transformer, Pooling(job.width, job.pooling)]).encode


def pytorch(job):
    model = transformers.AutoModel.from_pretrained(job.folder, dtype=job.dtype).to(_DEVICE).eval()

    @torch.inference_mode()
    def vectors(ids, mask):
        ids, mask = (torch.from_numpy(each).to(_DEVICE) for each in (ids, mask))
        return _pooled(model(ids, mask).last_hidden_state, mask, job).float().cpu()

    return _in_sorted_batches(vectors, job)


def onnxruntime(job):
    """With its optimizer for transformers, and for int8 its dynamic quantization."""
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    class States(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = transformers.AutoModel.from_pretrained(job.folder, attn_implementation="eager")

        def forward(self, ids, mask):
            return self.model(ids, mask).last_hidden_state

    paths = {dtype: Path(job.converted, f"{dtype}.onnx") for dtype in ("float32", "int8")}
    if not paths["int8"].exists():
        example, names = (torch.full((2, 8), 5), torch.ones(2, 8, dtype=int).tril(5)), ["ids", "mask"]
        axes = dict.fromkeys(names, {0: "texts", 1: "tokens"})
        torch.onnx.export(
            States().eval(), example, paths["float32"], input_names=names, dynamic_axes=axes, dynamo=False
        )
        optimize_model(str(paths["float32"]), "bert", job.heads, job.width).save_model_to_file(str(paths["float32"]))
        quantize_dynamic(
            paths["float32"],
            paths["int8"],
            per_channel=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _THREADS
    session = onnxruntime.InferenceSession(paths[job.dtype], options, onnxruntime.get_available_providers())
    return _in_sorted_batches(
        lambda ids, mask: _pooled(session.run(None, {"ids": ids, "mask": mask})[0], mask, job), job
    )


def ctranslate2(job):
    import ctranslate2

    path = Path(job.converted, "ctranslate2")
    if not (path / "model.bin").exists():
        ctranslate2.converters.TransformersConverter(job.folder).convert(path, force=True)
    model = ctranslate2.Encoder(str(path), compute_type=job.dtype, intra_threads=_THREADS)

    def vectors(ids, mask):
        rows = [row[real > 0].tolist() for row, real in zip(ids, mask, strict=True)]
        return _pooled(np.array(model.forward_batch(rows).last_hidden_state), mask, job)

    return _in_sorted_batches(vectors, job)


def _pooled(states, mask, job):
    return states[:, 0] if job.pooling == "cls" else (states * mask[..., None]).sum(1) / mask.sum(1)[:, None]


def _in_sorted_batches(vectors, job):
    """A batch has the tokens of `batch_size` texts of the mean length, so that long texts fit the caches too."""

    def encode(texts, batch_size):
        ids, result = job.tokenize(texts), np.empty((len(texts), job.width), np.float32)
        lengths = np.array(list(map(len, ids)))
        order = np.argsort(lengths)
        numbers = np.cumsum(lengths[order]) // (batch_size * lengths.mean())
        for batch in np.split(order, np.flatnonzero(np.diff(numbers)) + 1):
            mask = np.arange(lengths[batch].max()) < lengths[batch, None]
            padded = np.zeros(mask.shape, np.int64)
            padded[mask] = np.concatenate([ids[n] for n in batch])
            result[batch] = vectors(padded, mask.astype(np.int64))
        return result

    return encode


def _timed(encode, texts, batch_size):
    started = time.perf_counter()
    return encode(texts, batch_size=batch_size), time.perf_counter() - started


def _best_batch_size(encode, job):
    """On texts of about the mean length, which have as little padding as a long, sorted run.

    Larger batches are tried until two in a row bring no gain.
    """
    lengths = np.array(list(map(len, job.tokenize(job.trial))))
    sizes = [max(1, round((1 if _DEVICE == "cpu" else 32) * tokens / lengths.mean())) for tokens in _TOKENS_PER_BATCH]
    near = [job.trial[n] for n in np.argsort(np.abs(lengths - lengths.mean()))]
    seconds = []
    for size in sizes:
        texts = near[: max(size, sizes[2])]
        seconds.append(min(_timed(encode, texts, size)[1] for _ in range(2)) / len(texts))
        if len(seconds) - np.argmin(seconds) > 2:
            break
    return sizes[np.argmin(seconds)]


def main():
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What the libraries print is no reply.
    job = SimpleNamespace(**json.loads(input()))
    tokenizer = transformers.AutoTokenizer.from_pretrained(job.folder)
    job.tokenize = lambda texts: tokenizer(texts, truncation=True, max_length=job.max_tokens)["input_ids"]
    tools = {tool.__name__: tool for tool in (sentence_transformers, pytorch, onnxruntime, ctranslate2)}
    encode = tools[job.tool.replace("-", "_")](job)
    batch_size = 32 if job.dtype == "defaults" else _best_batch_size(encode, job)
    print(json.dumps(f"batch {batch_size}, on {_DEVICE}"), file=replies)
    for line in sys.stdin:
        vectors, seconds = _timed(encode, json.loads(line), batch_size)
        print(json.dumps([vectors[: job.checked].tolist(), seconds]), file=replies)


if __name__ == "__main__":
    main()

"""SE-BPER's speed and memory on generated triples of a given size. The peer needs `pip install torch`."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measuring import apart, generated_rows, peak_device_gigabytes, timed

from recjax.cli.verb import OUT, Arguments, Flag, script
from recjax.data.rows import Rows
from recjax.encoders.transformer import TransformerConfig
from recjax.encoders.untrained import write_untrained
from recjax.errors import require_choice
from recjax.rationales.model import top
from recjax.rationales.se_bper import SeBper
from recjax.report import tables

SIZES = {  # users, items, triples, rationales
    "amazon": (109_121, 47_113, 793_481, 33_767),
    "tripadvisor": (123_374, 200_475, 2_618_340, 76_293),
    "yelp": (895_729, 164_779, 3_875_118, 126_696),
}
_RANKED = 2000


def pytorch_rate(rows: Rows, model: SeBper, steps: int) -> float:
    """Triples a second with sparse embeddings and `SparseAdam`. Its negatives are drawn without any check."""
    import torch

    def table(count, width):
        return torch.nn.Embedding(count, width, sparse=True, _weight=torch.full((count, width), 0.01))

    count, positives = len(rows.phrases), torch.from_numpy(rows.rationales.indices).long()
    sides = [
        (torch.from_numpy(ids).long(), table(owners, model.factors), table(count, model.factors), table(count, 1))
        for ids, owners in rows.sides().values()
    ]
    optimizer = torch.optim.SparseAdam([part.weight for side in sides for part in side[1:]], model.learning_rate)

    def train(batches):
        for batch in batches:
            loss = 0
            for ids, owners, factors, biases in sides:
                candidates = torch.cat([positives[batch, None], torch.randint(count, (len(batch), model.negatives))], 1)
                owner, vectors = owners(ids[batch]), factors(candidates)
                scores = (owner[:, None] * vectors).sum(-1) + biases(candidates)[..., 0]
                loss += model.l2 * (owner.square().sum() + vectors.square().sum())
                loss -= torch.nn.functional.logsigmoid(scores[:, :1] - scores[:, 1:]).sum()
            optimizer.zero_grad()
            (loss / len(batch)).backward()
            optimizer.step()

    batches = torch.randperm(len(rows)).split(model.batch_size)[:steps]
    train(batches[:20])
    return len(batches) * model.batch_size / timed(train, batches)[1]


def whole_command(rows: Rows, epochs: int) -> dict[str, float]:
    """`recjax train`, which also validates, trains again on all rows and saves. Its encoder has one thin layer."""
    phrases = [f"phrase {number}" for number in rows.phrases]
    lists = pa.ListArray.from_arrays(np.arange(len(rows) + 1), pa.array(phrases).take(rows.rationales.indices))
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(
            pa.table({"user": rows.users, "item": rows.items, "rationales": lists}), f"{folder}/rows.parquet"
        )
        encoder = write_untrained(Path(folder, "encoder"), TransformerConfig(0, 768, 1, 12, 16), ["phrase"])
        flags = [f"--data={folder}/rows.parquet", f"--out={folder}/model", f"--encoder={encoder}", f"--{epochs=}"]
        words = [sys.executable, "-m", "recjax", "train", "--model=se-bper", *flags]
        seconds = timed(subprocess.run, words, check=True, stdout=sys.stderr)[1]
    return {"seconds": seconds, "peak GB": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9}


def training_and_ranking(rows: Rows, epochs: int, peer_steps: int) -> dict[str, float | None]:
    model = SeBper(epochs=epochs)
    vectors = np.random.default_rng(0).standard_normal((len(rows.phrases), model.factors), np.float32)
    fit = model.fit_from(vectors, rows, None, seed=0)
    seconds = float(np.diff(fit.epoch_seconds, prepend=0)[-1])
    ranking = timed(top, model.scorer(fit.arrays), rows.users[:_RANKED], rows.items[:_RANKED], len(rows.phrases), 10)[1]
    result = {"last epoch, s": seconds, "triples/s": round(len(rows) / seconds)}
    result |= {
        "pairs ranked/s": round(min(_RANKED, len(rows)) / ranking),
        "peak GB": resource.getrusage(0).ru_maxrss * 1024 / 1e9,
    }
    result |= {"peak GB on the device": peak_device_gigabytes()}
    del fit
    if peer_steps:
        rate = apart(pytorch_rate, rows, model, peer_steps)
        result |= {"PyTorch, triples/s": round(rate), "recjax is faster by": result["triples/s"] / rate}
    return result


def main(arguments: Arguments) -> None:
    """Train SE-BPER at d = 768, batch 32 and 3 negatives, from random rationale vectors, and then rank."""
    require_choice("size", arguments.size, SIZES)
    users, items, triples, rationales = (count // arguments.shrink for count in SIZES[arguments.size])
    # A file has to name every id.
    rows = generated_rows(
        users, items, max(min(triples, arguments.triples or triples), users, items, rationales), rationales
    )
    if arguments.whole:
        result = whole_command(rows, arguments.epochs)
    else:
        rows = rows.take(np.arange(len(rows))[: arguments.triples])
        result = training_and_ranking(rows, arguments.epochs, arguments.peer_steps)
    result = {"size": arguments.size, "triples": len(rows)} | result
    stem = Path(arguments.out, f"sebper_speed_{arguments.size}")
    print(tables.write_table(stem, "SE-BPER", list(result), [list(result.values())], digits=2))


if __name__ == "__main__":
    script(
        "benchmark_sebper",
        main,
        Flag("size", f"One of {', '.join(SIZES)}.", str, "amazon"),
        Flag("epochs", "How many epochs. The first includes compilation.", int, 1),
        Flag("peer_steps", "How many steps of PyTorch to time beside it.", int, 0),
        Flag("triples", "How many of the triples make an epoch. The tables keep their size. Default: all.", int),
        Flag("shrink", "By how much to divide the size.", int, 1),
        Flag("whole", "Measure the whole train command in place of the bare training.", bool, False),
        OUT,
    )

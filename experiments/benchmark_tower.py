"""A BENEFICT epoch on cached vectors beside the same tower in PyTorch, which needs `pip install torch`."""

import dataclasses
from pathlib import Path

import numpy as np
from measuring import TOYS, apart, generated_rows, timed

from recjax.cli.verb import OUT, Arguments, Flag, script
from recjax.data.rows import Rows
from recjax.ratings import profiles
from recjax.ratings.benefict import Benefict
from recjax.report import tables

_WIDTH = 768


def vectors_for(count: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((count, _WIDTH), np.float32)


@dataclasses.dataclass(frozen=True)
class OnRandomVectors(Benefict):
    def review_vectors(self, arrays, texts):
        return vectors_for(len(texts))


def pytorch_seconds(rows: Rows, model: Benefict) -> float:
    """An epoch with the fused AdamW, which is PyTorch's fastest, and with profiles that leave the own review out."""
    import torch

    vectors, ratings, sides = vectors_for(len(rows)), torch.from_numpy(rows.ratings), []
    for ids, count in rows.sides().values():
        sides.append([torch.from_numpy(part) for part in (ids, *profiles.totals(vectors, ids, count))])
    widths, own = [2 * _WIDTH >> depth for depth in range(model.layers + 1)], torch.from_numpy(vectors)
    layers = [part for width in widths[:-1] for part in (torch.nn.Linear(width, width // 2), torch.nn.ReLU())]
    tower = torch.nn.Sequential(*layers, torch.nn.Linear(widths[-1], 1))
    optimizer = torch.optim.AdamW(tower.parameters(), model.learning_rate, weight_decay=model.weight_decay, fused=True)
    torch.set_flush_denormal(True)

    def train(batches):
        for batch in batches:
            means = [(sums[ids[batch]] - own[batch]) / (counts[ids[batch]] - 1).clamp(1) for ids, sums, counts in sides]
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(tower(torch.cat(means, 1))[:, 0], ratings[batch]).backward()
            optimizer.step()

    batches = torch.randperm(len(rows)).split(model.batch_size)
    train(batches[:20])
    return timed(train, batches)[1]


def main(arguments: Arguments) -> None:
    """Time an epoch of the 1536-768-384-192-1 tower at batch 32, on generated rows of Toys' size."""
    rows, model = generated_rows(*(count // arguments.shrink for count in TOYS)), OnRandomVectors(epochs=2)
    own = float(np.diff(model.fit(rows, None, 0).epoch_seconds)[-1])
    peer = apart(pytorch_seconds, rows, model) if arguments.peer else None
    header = ["rows", "recjax, s", "PyTorch, s", "recjax is faster by"]
    print(
        tables.write_table(
            Path(arguments.out, "tower"), "An epoch", header, [[len(rows), own, peer, peer and peer / own]], 2
        )
    )


if __name__ == "__main__":
    peer = Flag("peer", "Time PyTorch on the CPU beside it; --nopeer leaves that out.", bool, True)
    script("benchmark_tower", main, Flag("shrink", "By how much to divide the size.", int, 1), peer, OUT)

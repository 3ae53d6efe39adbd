"""The speed and the memory of BENEFICT's fine-tuning, on generated reviews and an encoder with random weights."""

import dataclasses
import os
import resource
import tempfile
from pathlib import Path

import numpy as np
from measuring import SHAPES, peak_device_gigabytes

import recjax
from recjax.cli.verb import OUT, Arguments, Flag, script
from recjax.data.mapped import Texts
from recjax.data.rows import Rows
from recjax.encoders.untrained import write_untrained
from recjax.errors import require_choice
from recjax.ratings.benefict import Benefict
from recjax.report import tables


def main(arguments: Arguments) -> None:
    """Time the second epoch at BENEFICT's defaults: 32 pairs a step, and 4 reviews of 256 tokens on each side."""
    require_choice("encoder", arguments.encoder, SHAPES)
    shop = recjax.generate_shop(arguments.pairs // 8 + 2, arguments.pairs // 8 + 2, arguments.pairs)
    texts = [f"{text} " * 30 for text in shop["text"]]
    rows = dataclasses.replace(Rows.of(shop), texts=Texts.of(texts))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RECJAX_CACHE"] = f"{folder}/cache"
        encoder = write_untrained(Path(folder), SHAPES[arguments.encoder], texts)
        fit = Benefict(encoder=encoder, fine_tune=True, frozen_epochs=1, epochs=2).fit(rows, None, 0)
    result = {"encoder": arguments.encoder, "pairs/s": len(rows) / float(np.diff(fit.epoch_seconds)[-1])}
    result |= {
        "peak GB": resource.getrusage(0).ru_maxrss * 1024 / 1e9,
        "peak GB on the device": peak_device_gigabytes(),
    }
    print(tables.write_table(Path(arguments.out, "tuning"), "Fine-tuning", list(result), [list(result.values())], 2))


if __name__ == "__main__":
    script(
        "benchmark_tuning",
        main,
        Flag("encoder", f"The shape: one of {', '.join(SHAPES)}.", str, "bert-base"),
        Flag("pairs", "About how many pairs make an epoch.", int, 512),
        OUT,
    )

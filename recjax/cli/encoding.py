"""The verb that turns texts into vectors."""

from pathlib import Path

import recjax
from recjax.cli.options import ENCODER, named
from recjax.cli.verb import CLUSTER, COLUMNS, DATA, Arguments, Flag
from recjax.io.files import require_output_file, written_aside
from recjax.progress import log


def encode(arguments: Arguments) -> None:
    """Write one vector for each row's text."""
    import numpy as np

    require_output_file(Path(arguments.out), ".npy", arguments.data)
    options = arguments.given("encoder", "pooling", "precision", "max_tokens", "prompt", "prompt_name")
    vectors = recjax.encode(arguments.data, columns=arguments.columns, **options)
    with written_aside(Path(arguments.out)) as aside, aside.open("wb") as file:
        np.save(file, vectors)
    log.info("Wrote %s: %d vectors of width %d.", arguments.out, *vectors.shape)


VERBS = [
    named(
        encode,
        DATA,
        Flag("out", "The .npy file to write.", required=True),
        ENCODER,
        Flag(
            "pooling", "cls or mean, for the bare encoder's vectors. Default: what its sentence-transformers files say."
        ),
        Flag("precision", "float32, bfloat16 or int8. Default: bfloat16 where the hardware has it."),
        Flag("max_tokens", "How many tokens of a text are read. Default: as those files say, or 256.", int),
        Flag("prompt", "Words to put before each text, such as 'query: '."),
        Flag("prompt_name", "Which of the model's own prompts to put there."),
        *COLUMNS,
        *CLUSTER,
    ),
]

"""The verb that answers over HTTP."""

from recjax.cli.options import BLOCK, MODEL, named
from recjax.cli.verb import COLUMNS, Arguments, Flag


def serve(arguments: Arguments) -> None:
    """Answer over HTTP, and show the report. A new model in the folder goes into service by itself."""
    from recjax.server import process

    process.serve(arguments.model_dir, **arguments.given("host", "port", "workers", "items", "title_column", "block"))


VERBS = [
    named(
        serve,
        *MODEL,
        Flag("host", "The address to listen on. Any but loopback needs a key in RECJAX_API_KEY.", str, "127.0.0.1"),
        Flag("port", "The port, or 0 for any free one.", int, 8000),
        Flag("workers", "How many processes answer. Each holds the model, and uses one core.", int, 1),
        BLOCK,
        COLUMNS[-1],
    )
]

"""The flags that several verbs share, and the model that they describe."""

from collections.abc import Callable
from typing import Any

import recjax
from recjax.cli.verb import Arguments, Flag, Verb

MODEL_DIR = Flag("model_dir", "The folder of a trained model.", required=True)
ITEMS = Flag(
    "items", "A table of items with title, categories or description, such as Amazon's metadata or Yelp's businesses."
)
MODEL = MODEL_DIR, ITEMS
BLOCK = Flag("block", "Words and aspects that no card may show, such as price,cheap. It replaces the model's own list.")
MODEL_OUT = Flag("out", "The folder to save the model in: new, empty, or an earlier model.", required=True)
PAIRS = Flag("pairs", "A table with user and item.", required=True)
K = Flag("k", "How long a list is.", int, 10)
LENGTH = Flag("length", "A highlight's length in the encoder's tokens.", int, 20)
ENCODER = Flag("encoder", "A BERT, ALBERT or DistilBERT encoder: a Hugging Face name or a folder.")
EPOCHS = Flag("epochs", "The most epochs to train for.", int)
METHODS = Flag("methods", "The ways of highlighting.", list, ["tfidf", "textrank", "attention"])


def named(function: Callable[[Arguments], None], *flags: Flag, settings: bool = False) -> tuple[str, Verb]:
    name = function.__name__.replace("_", "-")
    return name, Verb(f"recjax {name}", function, flags, settings)


def load(arguments: Arguments) -> Any:
    model = blocking(recjax.Recommender.load(arguments.model_dir), arguments)
    titled = "items" in arguments and arguments.items
    return model.with_titles(arguments.items, arguments.columns.get("title")) if titled else model


def blocking(model: Any, arguments: Arguments) -> Any:
    return model.blocking(arguments.block) if "block" in arguments and arguments.block is not None else model

"""`recjax VERB --flag=value`: the verbs and their flags."""

import sys
from collections.abc import Sequence

import recjax
from recjax.cli import encoding, pages, serving, verbs
from recjax.cli.options import (
    BLOCK,
    ENCODER,
    EPOCHS,
    ITEMS,
    LENGTH,
    METHODS,
    MODEL,
    MODEL_DIR,
    MODEL_OUT,
    PAIRS,
    K,
    named,
)
from recjax.cli.verb import (
    CLUSTER,
    COLUMNS,
    DATA,
    JSON,
    K_CORE,
    OUT,
    READING,
    SEED,
    SEEDS,
    Flag,
    as_command,
)
from recjax.errors import require_choice

_FILTERS = (
    Flag("candidates", "A table with the only items that may be listed, such as those in stock."),
    Flag("exclude", "A table with items that may not be listed."),
    Flag("category", "The only category whose items may be listed."),
    Flag("want", "Favour the items that reviewers praise for these things, such as location,quiet."),
)

VERBS = dict(
    [
        named(
            verbs.demo,
            MODEL_OUT._replace(required=False),
            Flag("report", "The report to write. Default: a new file recjax-demo.html."),
            ENCODER,
        ),
        named(verbs.inspect, DATA, ITEMS, K_CORE, JSON, *READING),
        named(
            verbs.train,
            DATA,
            MODEL_OUT,
            Flag(
                "model",
                "The models to train, such as benefict,se-bper+,default, where default fills the other questions.",
            ),
            ENCODER,
            EPOCHS,
            SEED,
            K_CORE,
            ITEMS,
            BLOCK,
            JSON,
            *READING,
            *CLUSTER,
            settings=True,
        ),
        named(
            verbs.update,
            *MODEL,
            MODEL_OUT,
            Flag("data", "The reviews, purchases or clicks to add."),
            Flag("forget", "A table with the users to remove."),
            BLOCK,
            JSON,
            *READING,
            *CLUSTER,
        ),
        named(verbs.predict, *MODEL, PAIRS, JSON, *COLUMNS),
        named(
            verbs.recommend,
            *MODEL,
            Flag("user", "One user's id."),
            Flag("users", "A table with user."),
            Flag("all_users", "Make a list for every user of the model.", bool, False),
            Flag(
                "history",
                "Events of people who need not be in the model, or of --user's current visit. It may be empty.",
            ),
            K,
            *_FILTERS,
            Flag("include_seen", "List a user's own items too, for things that are bought again.", bool, False),
            Flag("out", "A .jsonl or .parquet file to write the lists to."),
            Flag("reasons", "Add causes, aspects and quotes; --noreasons leaves them out.", bool, True),
            BLOCK,
            JSON,
            *COLUMNS,
        ),
        named(
            verbs.similar,
            *MODEL,
            Flag("item", "The item's id."),
            Flag("all_items", "Make a list for every item.", bool, False),
            K,
            *_FILTERS,
            BLOCK,
            JSON,
            *COLUMNS,
        ),
        named(verbs.rank, *MODEL, PAIRS, K, JSON, *COLUMNS),
        named(
            verbs.explain,
            *MODEL,
            Flag("user", "The user's id."),
            Flag("item", "The item's id."),
            PAIRS._replace(required=False),
            BLOCK,
            JSON,
            *COLUMNS,
        ),
        named(
            verbs.describe,
            *MODEL,
            Flag("item", "The item's id."),
            Flag("all_items", "Describe every item.", bool, False),
            BLOCK,
            JSON,
            COLUMNS[-1],
        ),
        named(verbs.opinions, MODEL_DIR, DATA, JSON, *COLUMNS),
        *serving.VERBS,
        *pages.VERBS,
        named(
            verbs.highlight,
            MODEL_DIR,
            DATA,
            Flag("method", "verdict, attention, tfidf or textrank; default is the model's own.", str, "default"),
            LENGTH,
            JSON,
            *COLUMNS,
        ),
        named(
            verbs.extract,
            DATA,
            Flag("out", "The .jsonl file to write.", required=True),
            K_CORE,
            *READING,
            settings=True,
        ),
        *encoding.VERBS,
        named(
            verbs.compare,
            DATA,
            Flag("models", "The models, such as bias,benefict. Each is tested against the first.", list, required=True),
            Flag("task", "ratings, top_n or rationales, where the models' names leave that open."),
            SEEDS,
            Flag("split", "random, time (the latest rows) or last (each user's last row).", str, "random"),
            Flag(
                "tune", "Choose learning rates, L2 and μ on validation rows; --notune keeps the defaults.", bool, True
            ),
            OUT._replace(default=None),
            ITEMS,
            ENCODER,
            EPOCHS,
            K_CORE,
            JSON,
            *READING,
            *CLUSTER,
            settings=True,
        ),
        named(
            verbs.judge,
            MODEL_DIR,
            DATA._replace(help="Reviews with ratings. Those that the model was trained on are left out."),
            METHODS._replace(default=["default", *METHODS.default, "random", "first", "whole"]),
            Flag("count", "How many reviews to judge, half of them positive.", int, 400),
            Flag("sentiment_model", "A DistilBERT classifier of negative and positive."),
            LENGTH,
            SEED,
            JSON,
            *READING,
        ),
        named(verbs.models),
    ]
)


def main(words: Sequence[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if words is None else words) or ["--help"]
    with as_command():
        if name in ("-h", "--help", "help"):
            print("Usage: recjax VERB --flag=value ...\n\nExplainable recommendation from review text.\n")
            print(*(f"  {name:<14} {verb.function.__doc__}" for name, verb in VERBS.items()), sep="\n")
            print("\n`recjax VERB --help` lists a verb's flags.")
        elif name == "--version":
            print(recjax.__version__)
        else:
            require_choice("verb", name, VERBS)
            VERBS[name].run(rest)

"""`recjax VERB --flag=value`: the verbs and their flags."""

import sys
from collections.abc import Callable, Sequence

import recjax
from recjax.cli import verbs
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
    Arguments,
    Flag,
    Verb,
    as_command,
)
from recjax.errors import require_choice

_MODEL_DIR = Flag("model_dir", "The folder of a trained model.", required=True)
_ITEMS = Flag(
    "items", "A table of items with title, categories or description, such as Amazon's metadata or Yelp's businesses."
)
_MODEL = _MODEL_DIR, _ITEMS
_BLOCK = Flag(
    "block", "Words and aspects that no card may show, such as price,cheap. It replaces the model's own list."
)
_OUT = Flag("out", "The folder to save the model in: new, empty, or an earlier model.", required=True)
_PAIRS = Flag("pairs", "A table with user and item.", required=True)
_K = Flag("k", "How long a list is.", int, 10)
_LENGTH = Flag("length", "A highlight's length in the encoder's tokens.", int, 20)
_ENCODER = Flag("encoder", "A BERT, ALBERT or DistilBERT encoder: a Hugging Face name or a folder.")
_EPOCHS = Flag("epochs", "The most epochs to train for.", int)
_METHODS = Flag("methods", "The ways of highlighting.", list, ["tfidf", "textrank", "attention"])


def _verb(function: Callable[[Arguments], None], *flags: Flag, settings: bool = False) -> tuple[str, Verb]:
    name = function.__name__.replace("_", "-")
    return name, Verb(f"recjax {name}", function, flags, settings)


VERBS = dict(
    [
        _verb(
            verbs.demo,
            _OUT._replace(required=False),
            Flag("report", "The report to write. Default: a new file recjax-demo.html."),
            _ENCODER,
        ),
        _verb(verbs.inspect, DATA, _ITEMS, K_CORE, JSON, *READING),
        _verb(
            verbs.train,
            DATA,
            _OUT,
            Flag(
                "model",
                "The models to train, such as benefict,se-bper+,default, where default fills the other questions.",
            ),
            _ENCODER,
            _EPOCHS,
            SEED,
            K_CORE,
            _ITEMS,
            _BLOCK,
            JSON,
            *READING,
            *CLUSTER,
            settings=True,
        ),
        _verb(
            verbs.update,
            *_MODEL,
            _OUT,
            Flag("data", "The reviews, purchases or clicks to add."),
            Flag("forget", "A table with the users to remove."),
            _BLOCK,
            JSON,
            *READING,
            *CLUSTER,
        ),
        _verb(verbs.predict, *_MODEL, _PAIRS, JSON, *COLUMNS),
        _verb(
            verbs.recommend,
            *_MODEL,
            Flag("user", "One user's id."),
            Flag("users", "A table with user."),
            Flag("history", "Events of people who need not be in the model, or further ones of --user."),
            _K,
            Flag("candidates", "A table with the only items that may be listed, such as those in stock."),
            Flag("exclude", "A table with items that may not be listed."),
            Flag("reasons", "Add causes, aspects and quotes; --noreasons leaves them out.", bool, True),
            _BLOCK,
            JSON,
            *COLUMNS,
        ),
        _verb(verbs.rank, *_MODEL, _PAIRS, _K, JSON, *COLUMNS),
        _verb(
            verbs.explain,
            *_MODEL,
            Flag("user", "The user's id."),
            Flag("item", "The item's id."),
            _PAIRS._replace(required=False),
            _BLOCK,
            JSON,
            *COLUMNS,
        ),
        _verb(
            verbs.describe,
            *_MODEL,
            Flag("item", "The item's id."),
            Flag("all_items", "Describe every item.", bool, False),
            _BLOCK,
            JSON,
            COLUMNS[-1],
        ),
        _verb(verbs.opinions, _MODEL_DIR, DATA, JSON, *COLUMNS),
        _verb(
            verbs.report,
            *_MODEL,
            Flag("out", "The .html file to write.", required=True),
            Flag("users", "A table with the users to show. Default: some from the most active to the least."),
            _K._replace(help="How long a list is. Default: 5.", default=None),
            Flag("most_users", "How many users to show. Default: 50.", int),
            Flag("most_items", "How many of the most reviewed items to show. Default: 100.", int),
            _BLOCK,
            *COLUMNS,
        ),
        _verb(
            verbs.highlight,
            _MODEL_DIR,
            DATA,
            Flag("method", "verdict, attention, tfidf or textrank; default is the model's own.", str, "default"),
            _LENGTH,
            JSON,
            *COLUMNS,
        ),
        _verb(
            verbs.extract,
            DATA,
            Flag("out", "The .jsonl file to write.", required=True),
            K_CORE,
            *READING,
            settings=True,
        ),
        _verb(
            verbs.encode,
            DATA,
            Flag("out", "The .npy file to write.", required=True),
            _ENCODER,
            Flag("pooling", "cls (the default) or mean."),
            Flag("precision", "float32, bfloat16 or int8. Default: bfloat16 where the hardware has it."),
            Flag("max_tokens", "How many tokens of a text are read. Default: 256.", int),
            *COLUMNS,
            *CLUSTER,
        ),
        _verb(
            verbs.compare,
            DATA,
            Flag("models", "The models, such as bias,benefict. Each is tested against the first.", list, required=True),
            Flag("task", "ratings, top_n or rationales, where the models' names leave that open."),
            SEEDS,
            Flag("split", "random or time.", str, "random"),
            Flag(
                "tune", "Choose learning rates, L2 and μ on validation rows; --notune keeps the defaults.", bool, True
            ),
            OUT._replace(default=None),
            _ENCODER,
            _EPOCHS,
            K_CORE,
            JSON,
            *READING,
            *CLUSTER,
            settings=True,
        ),
        _verb(
            verbs.study,
            _MODEL_DIR,
            Flag("out", "A new folder for the sheets and their key.", required=True),
            Flag("data", "The table to draw reviews from. Default: the model's own."),
            Flag("reviews", "How many reviews to draw.", int, 30),
            _METHODS,
            _LENGTH,
            SEED,
            *COLUMNS,
        ),
        _verb(
            verbs.study_results,
            Flag("study", "The folder that `recjax study` wrote. The results go there too.", required=True),
            Flag("sheets", "The filled sheets, one for each person: a.csv,b.xlsx.", list, required=True),
            JSON,
        ),
        _verb(
            verbs.judge,
            _MODEL_DIR,
            DATA._replace(help="Reviews with ratings. Those that the model was trained on are left out."),
            _METHODS._replace(default=["default", *_METHODS.default, "random", "first", "whole"]),
            Flag("count", "How many reviews to judge, half of them positive.", int, 400),
            Flag("sentiment_model", "A DistilBERT classifier of negative and positive."),
            _LENGTH,
            SEED,
            JSON,
            *READING,
        ),
        _verb(verbs.models),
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

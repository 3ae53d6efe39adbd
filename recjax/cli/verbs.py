"""The verbs. Each imports what it uses, so that --help does not wait for JAX."""

import inspect as inspection
import itertools
from pathlib import Path
from typing import Any

import recjax
from recjax.cli.options import (
    blocking,
    load,
)
from recjax.cli.verb import Arguments, as_json
from recjax.errors import require
from recjax.io.files import require_output_file, write_text
from recjax.progress import log
from recjax.report import tables

_DEMO_USERS = 2
_FILTERS = ("candidates", "exclude", "category", "want")


def demo(arguments: Arguments) -> None:
    """Train on a small generated shop, and show a few recommendations with their reasons."""
    _require_destination(arguments.out)
    names = (f"recjax-demo{f'-{number}' * (number > 1)}.html" for number in itertools.count(1))
    page = Path(arguments.report or next(name for name in names if not Path(name).exists()))
    require_output_file(page, ".html")
    shop = recjax.generate_shop()
    overview = shop.overview()
    print(
        f"This shop is generated: {len(shop):,} reviews of {overview.items} items by {overview.users} made-up people."
    )
    model = recjax.Recommender.fit(shop, **arguments.given("encoder"))
    print(model.summary)
    for listed in model.recommend_all(shop["user"][:_DEMO_USERS], k=3):
        print(f"\n{listed}")
    if arguments.out:
        _save(model, arguments.out)
    recjax.write_report(model, page)
    print(f"\nOpen {page} to browse the users and the items.")
    print("With your own reviews: recjax train --data=reviews.csv --out=model")


def inspect(arguments: Arguments) -> None:
    """Show what is read from a table, and what is skipped and why."""
    options = arguments.given("k_core", "items", "rating_scale", "date_order")
    arguments.show([recjax.read_reviews(arguments.data, columns=arguments.columns, **options).overview()])


def train(arguments: Arguments) -> None:
    """Train on a table of reviews, and save the model."""
    _require_destination(arguments.out)
    settings = arguments.settings | arguments.given("encoder", "epochs", "block")
    model = recjax.Recommender.fit(
        arguments.table(items=arguments.items), arguments.model, seed=arguments.seed, **settings
    )
    _save(model, arguments.out)
    arguments.show([model.summary])


def update(arguments: Arguments) -> None:
    """Fold new reviews or items into a model, or remove some users from it."""
    require(
        len(arguments.given("data", "forget")) < 2 and arguments.given("data", "forget", "items"),
        "update needs either --data or --forget, or else --items.",
    )
    _require_destination(arguments.out)
    options = arguments.given("forget", "items", "rating_scale", "date_order")
    with recjax.Recommender.holding(arguments.out):
        model = recjax.Recommender.load(arguments.model_dir).update(
            arguments.data, columns=arguments.columns, **options
        )
        _save(blocking(model, arguments), arguments.out)
    arguments.show([model.summary])


def predict(arguments: Arguments) -> None:
    """Predict the rating of each (user, item) pair."""
    arguments.show(load(arguments).predict(arguments.pairs, columns=arguments.columns))


def recommend(arguments: Arguments) -> None:
    """List what a user will like next, with reasons."""
    named = len(arguments.given("user", "users")) + arguments.all_users
    require(
        named == 1 or (not named and arguments.history),
        "recommend needs one of --user, --users, --all_users and --history. A history may also stand beside the users.",
    )
    users = arguments.users if arguments.user is None else [arguments.user]
    options = arguments.given("k", "all_users", "history", "reasons", "include_seen", *_FILTERS)
    model = load(arguments)
    lists = model.stream(model.query(users, columns=arguments.columns, **options))
    if arguments.out is None:
        arguments.show(lists)
        return
    from recjax.io.listing import write_lists

    write_lists(
        lists,
        Path(arguments.out).expanduser(),
        arguments.given("users", "history", "candidates", "exclude", "items").values(),
    )
    log.info("Wrote %s.", arguments.out)


def similar(arguments: Arguments) -> None:
    """List the items that are most like one, with what each does better or worse."""
    require((arguments.item is not None) != arguments.all_items, "similar needs either --item or --all_items.")
    items = None if arguments.all_items else [arguments.item]
    arguments.show(load(arguments).similar_all(items, columns=arguments.columns, **arguments.given("k", *_FILTERS)))


def rank(arguments: Arguments) -> None:
    """Rank all rationales for each (user, item) pair."""
    arguments.show(load(arguments).rank(arguments.pairs, arguments.k, columns=arguments.columns))


def explain(arguments: Arguments) -> None:
    """Show an item's predicted rating for a user, with what its reviewers say."""
    given = list(arguments.given("user", "item", "pairs"))
    require(given in (["user", "item"], ["pairs"]), "explain needs --user and --item, or else --pairs.")
    pairs = arguments.pairs or [(arguments.user, arguments.item)]
    arguments.show(load(arguments).explain_all(pairs, columns=arguments.columns))


def describe(arguments: Arguments) -> None:
    """Show what an item is good and bad at: for each aspect, how many praise it and how many complain."""
    require((arguments.item is not None) != arguments.all_items, "describe needs either --item or --all_items.")
    model = load(arguments)
    arguments.show(model.describe_all() if arguments.all_items else [model.describe(arguments.item)])


def opinions(arguments: Arguments) -> None:
    """Find what each review praises and complains of."""
    arguments.show(load(arguments).opinions(arguments.data, columns=arguments.columns))


def highlight(arguments: Arguments) -> None:
    """Mark the telling part of each review."""
    arguments.show(
        load(arguments).highlight(arguments.data, arguments.method, arguments.length, columns=arguments.columns)
    )


def extract(arguments: Arguments) -> None:
    """Find the rationales in reviews, and write a rationale table."""
    require_output_file(Path(arguments.out), ".jsonl", arguments.data)
    rows = recjax.extract(arguments.table(need=("user", "item", "text")), **arguments.settings)
    write_text(Path(arguments.out), "".join(as_json(row) + "\n" for row in rows))
    distinct, covered = (
        len({phrase for row in rows for phrase in row.rationales}),
        sum(bool(row.rationales) for row in rows),
    )
    log.info("Wrote %s: %d rationales; %d of %d reviews have one or more.", arguments.out, distinct, covered, len(rows))


def compare(arguments: Arguments) -> None:
    """Train and test several models on the same splits."""
    options = arguments.settings | arguments.given("task", "seeds", "split", "out", "tune", "encoder", "epochs")
    scores = recjax.compare(arguments.table(items=arguments.items), arguments.models, **options)
    table = tables.comparison_table(scores)
    if arguments.out:
        tables.write_results(Path(arguments.out, "comparison"), scores, table)
    arguments.show(scores, table)


def judge(arguments: Arguments) -> None:
    """Let a sentiment model judge highlights. This is a model's judgement, not people's."""
    from recjax.evaluation.judge import judge_highlights

    reading = arguments.given("rating_scale", "date_order")
    reviews = recjax.read_reviews(
        arguments.data, columns=arguments.columns, need=("user", "item", "rating", "text"), **reading
    )
    options = arguments.given("count", "length", "seed", "sentiment_model")
    scores = judge_highlights(load(arguments), reviews, arguments.methods, **options)
    table = tables.markdown(
        ["method", "accuracy", "AUC", "rating shift"], (list(vars(score).values()) for score in scores)
    )
    arguments.show(scores, f"A model's judgement, not people's:\n\n{table}")


def models(_: Arguments) -> None:
    """List every model with its settings and their defaults."""
    from recjax.pipeline import registry
    from recjax.pipeline.settings import settings_of
    from recjax.rationales.extraction.extractor import Extractor

    groups = {task: (folder.MODELS, folder.DEFAULT) for task, folder in registry.TASKS.items()}
    for task, (named, default) in (groups | {"extraction": ({"extractor": Extractor}, None)}).items():
        print(task)
        for name, kind in named.items():
            print(f"  {name}{' (default)' * (name == default)}: {str(inspection.getdoc(kind)).splitlines()[0]}")
            if settings := settings_of(kind()):
                print(
                    "      "
                    + " ".join(f"--{key}" + f"={value}" * (value is not None) for key, value in settings.items())
                )


def _require_destination(folder: str | None) -> None:
    from recjax.pipeline.storage import require_destination

    if folder:
        require_destination(Path(folder).expanduser())


def _save(model: Any, folder: str) -> None:
    model.save(folder)
    log.info("Saved the model in %s.", folder)

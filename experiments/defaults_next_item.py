"""What comes next: top-N models under the protocols that `compare` does not have."""

import dataclasses
from pathlib import Path

import numpy as np

from recjax.cli.verb import DATA, K_CORE, OUT, READING, SEED, Arguments, Flag, script
from recjax.data.rows import Rows
from recjax.data.splits import last_split, latest_split, time_split
from recjax.errors import require_choice
from recjax.evaluation.comparison import Lineup
from recjax.report import tables
from recjax.retrieval.model import Steering, relevant_items
from recjax.training.ranker import CUTOFF, list_quality

PROTOCOLS = ("published", "date", "new_items")
_NEW_SHARE = 0.1


def fitted(model, rows: Rows, split, seed: int):
    """As `train` does it: on the training part, and then on all of `rows`."""
    fit = model.fit(rows.take(split.train), rows.take(split.validation), seed)
    return fit.model.refit(fit, rows, seed)


def scored(model, rows: Rows, protocol: str, test: bool, seed: int) -> dict[str, float]:
    """The mean metrics of the users who have a history."""
    train, validation, wanted = time_split(rows) if protocol == "date" else last_split(rows)
    history, wanted = (np.union1d(train, validation), wanted) if test else (train, validation)
    steering = Steering()
    if protocol == "new_items":
        new = np.random.default_rng([seed, 2]).random(rows.item_count) < _NEW_SHARE
        history, wanted, steering = history[~new[rows.items[history]]], wanted[new[rows.items[wanted]]], Steering(new)
    # Under the published protocol, the last row but one is in the history, and nothing is learned from it.
    learned = rows.take(train if protocol == "published" else history)
    fit = fitted(model, learned, latest_split(learned) if protocol == "date" else last_split(learned, test=0), seed)
    users, truth = relevant_items(rows.take(wanted[np.isin(rows.users[wanted], rows.users[history])]), None)
    items = fit.model.top(fit.model.precomputed(fit.arrays), rows.take(history), users, CUTOFF, steering).items
    means = {name: 100 * float(values.mean()) for name, values in list_quality(items, truth).items()}
    return means | {"coverage": 100 * len(np.unique(items[items >= 0])) / len(rows.item_ids), "users": len(users)}


def main(arguments: Arguments) -> None:
    """Score top-N models on what users had next. The scores are of validation rows, unless --test is given."""
    require_choice("protocol", arguments.protocol, PROTOCOLS)
    rows = Rows.of(arguments.table(items=arguments.items))
    if arguments.protocol != "date":  # The published figures know no ratings.
        rows = dataclasses.replace(rows, ratings=np.full(len(rows), np.nan, np.float32), scale=None)
    if arguments.shuffle_ties:
        rows = rows.take(np.random.default_rng(arguments.seed).permutation(len(rows)))
    header, table = ["model", "ndcg@10", "recall@10", "coverage", "users"], []
    for name, model in Lineup("top_n", arguments.models, arguments.settings).models.items():
        scores = scored(model, rows, arguments.protocol, arguments.test, arguments.seed)
        table.append([name, *map(scores.get, header[1:])])
    title = (
        f"{Path(arguments.data).name}, {arguments.protocol}, {'test' if arguments.test else 'validation'} rows, in %"
    )
    print(tables.write_table(Path(arguments.out, f"defaults_next_item_{arguments.protocol}"), title, header, table, 2))


if __name__ == "__main__":
    script(
        "defaults_next_item",
        main,
        DATA,
        Flag("items", "A table of items with their titles."),
        Flag("protocol", f"One of {', '.join(PROTOCOLS)}.", str, "published"),
        Flag("models", "The top-N models.", list, ["blend", "default"]),
        Flag("shuffle_ties", "Put a user's rows of one time in a random order.", bool, False),
        Flag("test", "Score the test rows. Ask for it once, after the settings are final.", bool, False),
        SEED,
        OUT,
        K_CORE,
        *READING,
        settings=True,
    )

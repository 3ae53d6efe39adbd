"""Training and lists on a very large generated catalogue."""

import resource
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from measuring import timed

import recjax
from recjax.cli.verb import OUT, Arguments, Flag, script
from recjax.report import tables

_EVENTS_PER_ITEM, _EVENTS_PER_USER, _ITEMS_PER_SHELF, _CATEGORIES = 3, 8, 100, 50
_REQUESTS = 300


def generated(items: int) -> tuple[pa.Table, pa.Table]:
    """Rated, dated events, most of a user's from one shelf, and each item's title and category. Some have no event."""
    generator, count, shelves = np.random.default_rng(0), _EVENTS_PER_ITEM * items, items // _ITEMS_PER_SHELF
    users = generator.integers(count // _EVENTS_PER_USER, size=count)
    shelf = np.where(generator.random(count) < 0.7, users % shelves, generator.random(count) ** 3 * shelves)
    chosen = shelf.astype(int) * _ITEMS_PER_SHELF + (generator.random(count) ** 2 * _ITEMS_PER_SHELF).astype(int)
    times = pa.array(generator.integers(1_500_000_000, 1_700_000_000, count), pa.timestamp("s"))
    ratings = generator.choice([1, 2, 3, 4, 5], count, p=[0.05, 0.05, 0.1, 0.3, 0.5])
    own_shelves = np.arange(items) // _ITEMS_PER_SHELF
    words = [own_shelves, *(shelves + generator.random((5, items)) ** 4 * 50_000).astype(int)]
    titles = pc.binary_join_element_wise(*(pa.array(each).cast(pa.string()) for each in words), " w")
    return (
        pa.table({"user": users, "item": chosen, "rating": ratings, "time": times}),
        pa.table(
            {
                "item": np.arange(items),
                "title": titles,
                "category": np.char.add("c", (own_shelves % _CATEGORIES).astype(str)),
            }
        ),
    )


def main(arguments: Arguments) -> None:
    """Time the default `fit` and single lists, and give the process's peak memory."""
    events, items = generated(arguments.items)
    model, seconds = timed(recjax.Recommender.fit, events, items=items)
    with tempfile.TemporaryDirectory() as folder:
        seconds += timed(model.save, folder)[1]
    rows = [
        ["train and save, s", seconds],
        ["peak memory, GB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20],
    ]
    users, listed = (ids.name(np.arange(_REQUESTS)) for ids in (model.rows.user_ids, model.rows.item_ids))
    requests = {
        "ten cards": lambda n: model.recommend(users[n]),
        "ten cards of one category": lambda n: model.recommend(users[n], category=f"c{n % _CATEGORIES}"),
        "ten similar items": lambda n: model.similar(listed[n]),
    }
    for name, request in requests.items():
        rows.append([f"{name}, median ms", 1000 * np.median([timed(request, n)[1] for n in range(_REQUESTS)])])
    title = f"{arguments.items:,} items and {len(events):,} events. {model.summary}"
    print(tables.write_table(Path(arguments.out, "catalogue"), title, ["measure", "value"], rows, digits=1))


if __name__ == "__main__":
    script("benchmark_catalogue", main, Flag("items", "How many items there are.", int, 1_000_000), OUT)

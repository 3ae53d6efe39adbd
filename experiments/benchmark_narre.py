"""A NARRE epoch beside Cornac's, which needs `pip install cornac tensorflow`."""

import resource
import time
from pathlib import Path

from measuring import apart

from recjax.cli.verb import DATA, K_CORE, OUT, READING, Arguments, script
from recjax.data.rows import Rows
from recjax.data.splits import random_split
from recjax.report import tables

WORDS, REVIEWS, VOCABULARY, DIMENSIONS, FILTERS, FACTORS, BATCH = 50, 10, 10_000, 300, 100, 32, 128


def recjax_epochs(rows) -> list[float]:
    from recjax.ratings.narre import Narre

    sizes = {"vocabulary": VOCABULARY, "word_dimensions": DIMENSIONS, "filters": FILTERS, "factors": FACTORS}
    model = Narre(review_words=WORDS, max_reviews=REVIEWS, review_coverage=1.0, batch_size=BATCH, epochs=2, **sizes)
    # Cornac works out every user's and item's factors after each epoch. Validating makes recjax do so too.
    first, both = model.fit(rows, rows.take(slice(100)), seed=0).epoch_seconds
    return [first, both - first]


def cornac_epochs(rows) -> list[float]:
    import cornac

    reviews = list(zip(map(str, rows.users), map(str, rows.items), rows.texts, strict=True))
    ratings = [(user, item, rating) for (user, item, _), rating in zip(reviews, rows.ratings, strict=True)]
    modality = cornac.data.ReviewModality(data=reviews, max_vocab=VOCABULARY)
    method = cornac.eval_methods.BaseMethod.from_splits(ratings, ratings[:100], review_text=modality)
    sizes = {"embedding_size": DIMENSIONS, "n_filters": FILTERS, "n_factors": FACTORS, "attention_size": FACTORS}
    model = cornac.models.NARRE(
        max_text_length=WORDS, max_num_review=REVIEWS, batch_size=BATCH, max_iter=1, verbose=False, seed=0, **sizes
    )
    import tensorflow  # noqa: F401  (so that importing it is not timed)

    seconds = []
    for _ in range(2):
        started = time.perf_counter()
        model.fit(method.train_set)
        seconds.append(time.perf_counter() - started)
    return seconds


def with_peak(epochs, rows) -> list[float]:
    return [*epochs(rows), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]


def main(arguments: Arguments) -> None:
    """Train both for two epochs on 80% of the table, with the same sizes, each in a process of its own."""
    rows = Rows.of(arguments.table(need=("user", "item", "rating", "text")))
    rows, results = rows.take(random_split(rows, 0).train), []
    for name, epochs in (("recjax", recjax_epochs), ("Cornac", cornac_epochs)):
        results.append([name, *apart(with_peak, epochs, rows)])
    header = ["tool", "first epoch, s", "second epoch, s", "peak GB"]
    print(
        tables.write_table(
            Path(arguments.out, "narre_speed"), f"NARRE on {len(rows):,} reviews", header, results, digits=2
        )
    )


if __name__ == "__main__":
    script("benchmark_narre", main, DATA, K_CORE, OUT, *READING)

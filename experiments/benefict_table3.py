"""Table 3 of Pugoy and Kao (2020): one review as TF-IDF, TextRank and BENEFICT highlight it."""

from pathlib import Path

import numpy as np

import recjax
from recjax.cli.verb import OUT, SEED, Arguments, Flag, script
from recjax.evaluation.sheets import PAPER_METHODS, draw_entries
from recjax.report import plots, tables

# The scores that the paper's two judges gave its own example, under US1 and US2 alike.
PUBLISHED = {"tfidf": 1.5, "textrank": 2.0, "attention": 4.0}


def main(arguments: Arguments) -> None:
    """Highlight one of a model's reviews in each way. Scores come from people: see `recjax study`."""
    model = recjax.Recommender.load(arguments.model_dir)
    texts = recjax.read_reviews(arguments.data or model.reviews, need=("text",))["text"]
    drawn = {
        entry.method: entry for entry in draw_entries(model, texts, 1, PAPER_METHODS, arguments.length, arguments.seed)
    }
    review, stem = drawn["attention"].review, Path(arguments.out, "benefict_table3")
    rows = [[method, drawn[method].highlight, PUBLISHED[method]] for method in PAPER_METHODS] + [
        ["the review", review, None]
    ]
    print(
        tables.write_table(
            stem, "Table 3", ["method", "text", "published score of the paper's example"], rows, digits=1
        )
    )
    tenths = np.linspace(0, len(review), 11)
    places = {method: np.concatenate([np.arange(*span) for span in drawn[method].spans]) for method in PAPER_METHODS}
    series = {method: dict(enumerate(np.histogram(marked, tenths)[0], 1)) for method, marked in places.items()}
    plots.bars(stem.with_suffix(".png"), {"Where the highlights lie, by tenth of the review": series}, "characters")


if __name__ == "__main__":
    script(
        "benefict_table3",
        main,
        Flag("model_dir", "A model from `recjax train --model=benefict`.", required=True),
        Flag("data", "The table to draw the review from. Default: the model's own."),
        Flag("length", "A highlight's length in tokens.", int, 20),
        SEED,
        OUT,
    )

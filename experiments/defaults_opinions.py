"""How well the opinions and the cards agree with people's labels, with guests' stars and with held-out reviews."""

import collections
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import recjax
from recjax.cli.verb import DATA, K_CORE, OUT, READING, Arguments, Flag, script
from recjax.data.rows import Rows
from recjax.data.splits import random_split
from recjax.report import tables
from recjax.results import Explanation

Figures = Iterator[tuple[str, float]]

FEWEST_REVIEWS_FOR_STARS = 15
MOST_PAIRS = 3000


def tones_of(model: recjax.Recommender, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """How many praises and how many complaints each text has. The model sees no rating."""
    counts = [collections.Counter(each.tone for each in found.opinions) for found in model.opinions(texts)]
    return np.array([each["praise"] for each in counts]), np.array([each["complaint"] for each in counts])


def against_labels(model: recjax.Recommender, path: str) -> Figures:
    """On the second half of each domain's and language's sentences. Settings were chosen on the first."""
    for (domain, language), group in pd.read_json(path, lines=True).groupby(["domain", "language"]):
        sentences = group[len(group) // 2 :]
        praises, complaints = tones_of(model, list(sentences["text"]))
        praised, blamed = (
            np.array([any(each["polarity"] == side for each in opinions) for opinions in sentences["opinions"]])
            for side in ("positive", "negative")
        )
        good, bad, name = praised & ~blamed, blamed & ~praised, f"{domain}, {language}"
        if language != "en":
            balanced = (np.mean((praises > complaints)[good]) + np.mean((praises < complaints)[bad])) / 2
            yield f"{name}: balanced accuracy, where no tone is wrong", balanced
            continue
        yield f"{name}: praise found", np.mean(praises[good] > 0)
        yield f"{name}: complaints found", np.mean(complaints[bad] > 0)
        yield f"{name}: praise on the wrong side", np.mean(((praises == 0) & (complaints > 0))[good])
        yield f"{name}: complaints on the wrong side", np.mean(((complaints == 0) & (praises > 0))[bad])
        yield f"{name}: precision of complaints", np.mean(blamed[complaints > 0])


def of_items(model: recjax.Recommender, stars: str | None) -> Figures:
    table, described = model.reviews.to_pandas(), {each.item: each for each in model.describe_all()}
    low = table[table["rating"] <= 2].groupby("item").size()
    disliked = [described[item] for item in low.index[low >= 2]]
    yield (
        "items with two low ratings: a complaint of two reviewers",
        np.mean([any(aspect.negative >= 2 for aspect in each.aspects) for each in disliked]),
    )
    yield (
        "the same, where that is the aspect's verdict or it is mixed",
        np.mean([any(a.negative >= 2 and a.tone != "praise" for a in each.aspects) for each in disliked]),
    )
    if stars:
        given = table[["user", "item"]].merge(pd.read_parquet(stars).astype({"user": str, "item": str}))
        hotels = given.groupby("item")["location"].agg(["size", "mean"]).dropna()
        hotels = hotels[hotels["size"] >= FEWEST_REVIEWS_FOR_STARS]
        net = [
            sum(each.positive - each.negative for each in described[item].aspects if each.aspect == "location")
            for item in hotels.index
        ]
        yield (
            "net praise for location against its stars: r",
            np.corrcoef(net / (hotels["size"] + 3), hotels["mean"])[0, 1],
        )


def of_held_out(model: recjax.Recommender, test: pd.DataFrame) -> Figures:
    test = test[test["text"].str.len() > 0]
    praises, complaints = tones_of(model, list(test["text"]))
    yield "held-out 5 stars with only praise", np.mean(((praises > 0) & (complaints == 0))[test["rating"] == 5])
    yield "held-out 1 star with a complaint", np.mean((complaints > 0)[test["rating"] == 1])

    known = model.reviews.to_pandas()
    test = test[test["user"].isin(known["user"]) & test["item"].isin(known["item"])][:MOST_PAIRS]
    others = np.random.default_rng(0).permutation(test["user"].to_numpy())
    own, other = (model.explain_all(list(zip(users, test["item"], strict=True))) for users in (test["user"], others))
    named = [{each.aspect for each in found.opinions} for found in model.opinions(list(test["text"]))]

    def praised(card: Explanation) -> list[str]:
        return [each.aspect for each in card.aspects if each.tone == "praise"]

    def share_named(cards: list[Explanation]) -> float:
        hits = ([aspect in said for aspect in praised(card)] for card, said in zip(cards, named, strict=True))
        return np.mean(list(itertools.chain(*hits)))

    pairs = [(a, b) for a, b in zip(own, other, strict=True) if a.user != b.user]
    yield "held-out review names its card's praise, over another's card", share_named(own) / share_named(other)
    yield "two users' cards are identical", np.mean([a.aspects == b.aspects and a.quotes == b.quotes for a, b in pairs])
    yield "two users' cards have the same praise, in order", np.mean([a.rationales == b.rationales for a, b in pairs])


def main(arguments: Arguments) -> None:
    """Train on all rows for the labels and the items, and without a random tenth for the held-out reviews."""
    reviews = arguments.table(need=("user", "item", "rating", "text"))
    known, _, test = random_split(Rows.of(reviews), arguments.seed, validation=0)
    whole = recjax.Recommender.fit(reviews)
    figures = [
        *(against_labels(whole, arguments.sentences) if arguments.sentences else ()),
        *of_items(whole, arguments.stars),
    ]
    figures += of_held_out(recjax.Recommender.fit(reviews.take(known)), reviews.take(test).to_pandas())
    rows = [[name, float(value)] for name, value in figures]
    print(
        tables.write_table(Path(arguments.out, "defaults_opinions"), "Opinions and cards", ["measure", "value"], rows)
    )


if __name__ == "__main__":
    script(
        "defaults_opinions",
        main,
        DATA,
        Flag("sentences", "JSON Lines of labelled sentences: text, domain, language, and opinions with a polarity."),
        Flag("stars", "A Parquet file of user, item and the stars given for location."),
        Flag("seed", "The split's seed.", int, 0),
        OUT,
        K_CORE,
        *READING,
    )

"""Each default beats its baseline where there is something to find, and is no worse where there is nothing."""

import numpy as np
import pytest

import recjax
from recjax.data.splits import random_split
from recjax.pipeline import registry
from recjax.training.model import mean_quality
from tests.support import rows_of


def held_out(task, names, rows, part="test"):
    split = random_split(rows, 0)
    train, validation, judged = (rows.take(getattr(split, name)) for name in ("train", "validation", part))
    fits = (registry.create(task, name, {}).fit(train, validation, 0) for name in names)
    return [next(iter(mean_quality(fit.model.quality(fit.arrays, train, judged)).values())) for fit in fits]


def pairs(generator, users, items, share):
    return np.nonzero(generator.random((users, items)) < share)


def test_stacked_beats_biases_on_two_groups_of_taste():
    generator = np.random.default_rng(0)
    users, items = pairs(generator, 100, 40, 0.3)
    ratings = np.where(users % 2 == items % 2, 4, 1) + generator.integers(2, size=len(users))
    stacked, bias = held_out("ratings", ["stacked", "bias"], rows_of(user=users, item=items, rating=ratings))
    assert stacked < 0.6 * bias


def test_blend_beats_popularity_on_planted_departments(shop_rows):
    blend, popularity = held_out("top_n", ["blend", "popularity"], shop_rows)
    assert blend > 1.5 * popularity


def test_gated_beats_counts_where_like_users_say_like_things():
    """A user says one of their group's 12 rationales, and has said only a few of them so far."""
    generator = np.random.default_rng(0)
    users, items = pairs(generator, 500, 50, 0.1)
    given = [f"e{user % 8 * 12 + generator.integers(12)}" for user in users]
    gated, counts = held_out("rationales", ["gated", "counts"], rows_of(user=users, item=items, rationales=given))
    assert gated > 1.3 * counts


def test_verdict_beats_attention_at_finding_the_planted_opinion(tiny):
    generator, filler = (
        np.random.default_rng(0),
        ["We have had ours for months.", "It arrived in days.", "I use it for work."],
    )
    stars = generator.choice([1, 5], 200)
    opinions = np.where(stars == 5, "The pockets.", "The rulebook.")
    texts = [" ".join(generator.permutation([*filler, opinion])) for opinion in opinions]
    model = recjax.Recommender.fit(
        {"user": range(150), "item": range(150), "rating": stars[:150], "text": texts[:150]}, "verdict", encoder=tiny
    )
    verdict, attention = (
        np.mean([mark.text for mark in model.highlight(texts[150:], method, 3)] == opinions[150:])
        for method in ("verdict", "attention")
    )
    assert verdict > 0.9 and attention < 0.5


@pytest.mark.parametrize(("task", "baseline"), [("ratings", "bias"), ("top_n", "popularity"), ("rationales", "counts")])
@pytest.mark.parametrize("seed", range(2))
def test_on_noise_a_default_falls_back_on_its_baseline(task, baseline, seed):
    generator = np.random.default_rng(seed)
    users, items = np.nonzero(generator.random((80, 30)) < np.linspace(0.02, 0.4, 30))
    noise = {
        "rating": generator.integers(1, 6, len(users)),
        "rationales": [f"e{n}" for n in generator.zipf(1.5, len(users)) % 25],
    }
    own, simple = held_out(task, ["default", baseline], rows_of(user=users, item=items, **noise), "validation")
    assert own <= simple + 1e-6 if task == "ratings" else own >= simple - 1e-6

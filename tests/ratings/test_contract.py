"""What every rating model must do."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import recjax
from recjax import ratings
from recjax.data.mapped import Texts
from recjax.data.rows import Rows
from recjax.evaluation.protocol import Trial
from recjax.pipeline import registry
from recjax.ratings.mf import Mf
from recjax.ratings.model import NeuralRatingModel, StandardUnits

SMALL = {
    "word_dimensions": 8,
    "filters": 8,
    "document_words": 400,
    "review_words": 40,
    "precision": "float32",
    "epochs": 2,
    "frozen_epochs": 1,
}
VARIANTS = {name: (name, {}) for name in ratings.MODELS} | {"benefict, tuned": ("benefict", {"fine_tune": True})}


@pytest.fixture(scope="module")
def table():
    """Rated out of 100, with a repeated pair and with a user who has one review."""
    frame = recjax.generate_shop(users=40, items=16, reviews=240).to_pandas()
    frame = frame.iloc[[0, 1, 1, *range(2, len(frame))]].reset_index(drop=True)
    frame.loc[0, "user"] = "alone"
    frame.loc[2, "time"] += pd.Timedelta(days=1)
    # The reader would let only the later review of the pair stand. A model must not count on that.
    reviews = recjax.read_reviews(frame.assign(rating=20 * frame.rating))
    return reviews.take(np.array([0, 2, *range(2, len(reviews))]))


@pytest.fixture(params=VARIANTS, scope="module")
def config(request, tiny):
    name, settings = VARIANTS[request.param]
    return registry.create("ratings", name, SMALL | settings | {"encoder": tiny})


def test_answers_are_in_scale_and_survive_saving(config, table, tmp_path):
    model = recjax.Recommender.fit(table, config)
    user, item = table["user"][5], table["item"][9]
    pairs = [(user, item), ("stranger", item), (user, "novelty"), ("stranger", "novelty")]
    answers = model.predict(pairs)
    assert [(a.known_user, a.known_item) for a in answers] == [
        (True, True),
        (False, True),
        (True, False),
        (False, False),
    ]
    assert all(20 <= answer.prediction <= 100 for answer in answers)
    assert abs(answers[3].prediction - np.mean(table["rating"])) < 20
    assert model.predict([]) == []
    assert {"bias", "mean"} <= set(model.summary.validation["ratings"])
    model.save(tmp_path)
    loaded = recjax.Recommender.load(tmp_path).predict(pairs)
    assert jnp.array_equal(*(jnp.array([answer.prediction for answer in each]) for each in (answers, loaded)))


def test_test_rows_move_no_prediction(config, table):
    frame, test = table.to_pandas(), Trial(table, "ratings").split.test
    predictions = []
    # An error against a rating of 0 is the prediction itself, and against 1000 it is the prediction's complement.
    for rating, text in ((0, "The fabric is awful."), (1000, "Superb, wonderful, novel.")):
        frame.loc[test, ["rating", "text"]] = rating, text
        errors = Trial(recjax.read_reviews(frame, rating_scale=(0, 1000)), "ratings").run(config).cases["mae"]
        predictions.append(np.abs(rating - errors))
    assert jnp.allclose(*predictions, atol=1e-3)


def test_a_training_row_is_no_input_to_its_own_pair(config, table):
    if not isinstance(config, NeuralRatingModel):
        pytest.skip("a closed form has no inputs for a training row")
    rows, checked = Rows.of(table), np.arange(60)
    rows = StandardUnits.of(rows).standard(rows)
    batch = {"row": checked, "user": rows.users[checked], "item": rows.items[checked]}
    batch["key"] = jax.random.split(jax.random.PRNGKey(0), len(checked))
    regression = config.regression(rows)
    # Noise on every parameter, so that no input is hidden behind a weight that starts at 0.
    generator = np.random.default_rng(0)
    params = jax.tree.map(lambda p: p + generator.normal(0, 0.1, p.shape), regression.init(jax.random.PRNGKey(0)))
    before = jax.jit(regression.predict)(params, regression.data, batch)
    for row, pair in ((0, [0]), (1, [1, 2])):
        texts, stars = list(rows.texts), rows.ratings.copy()
        # The same words backwards leave a vocabulary as it was.
        texts[row], stars[row] = " ".join(texts[row].split()[::-1]), stars.min() if stars[row] > 0 else stars.max()
        changed = config.regression(dataclasses.replace(rows, texts=Texts.of(texts), ratings=stars))
        moved = jnp.abs(jax.jit(changed.predict)(params, changed.data, batch) - before)
        assert moved[np.array(pair)].max() < 1e-5
        assert moved.max() > 1e-4 or isinstance(config, Mf)  # whose only inputs are ids


def test_one_review_is_enough(config):
    model = recjax.Recommender.fit({"user": ["a"], "item": ["x"], "rating": [4], "text": ["Good."]}, config)
    assert model.predict([("a", "x")])[0].prediction == 4

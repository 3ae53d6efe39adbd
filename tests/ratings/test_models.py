import dataclasses
import struct

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import recjax
from recjax.data.rows import Rows
from recjax.data.splits import random_split
from recjax.encoders import pretrained
from recjax.ratings import profiles, words
from recjax.ratings.benefict import Benefict
from recjax.ratings.bias import Bias
from recjax.ratings.deepconn import DeepConn, FactorizationMachine
from recjax.ratings.mean import Mean
from recjax.ratings.mf import Mf
from recjax.ratings.narre import Narre
from recjax.training import loop
from recjax.training.model import mean_quality
from tests.support import rows_of

KEY = jax.random.PRNGKey(0)


def held_out_rmse(model, rows):
    train, validation, test = map(rows.take, random_split(rows, 0))
    fit = model.fit(train, validation, 0)
    return mean_quality(fit.model.quality(fit.arrays, train, test))["rmse"]


def test_bias_solves_the_ridge_regression(shop_rows):
    rows = shop_rows.take(np.arange(300))
    design = np.hstack([np.eye(rows.user_count)[rows.users], np.eye(rows.item_count)[rows.items]])
    penalty = np.diag([3.0] * rows.user_count + [6.0] * rows.item_count)
    mean = rows.ratings.mean()
    expected = mean + design @ np.linalg.solve(design.T @ design + penalty, design.T @ (rows.ratings - mean))
    fit = Bias(3.0, 6.0).fit(rows, None, 0)
    assert jnp.allclose(fit.model.predict(fit.arrays, rows.users, rows.items), expected.clip(1, 5), atol=5e-3)


def test_mf_beats_bias_on_planted_factors():
    generator = np.random.default_rng(0)
    users, items = np.nonzero(generator.random((120, 80)) < 0.5)
    ratings = (generator.normal(size=(120, 2))[users] * generator.normal(size=(80, 2))[items]).sum(1)
    rows = rows_of(user=users, item=items, rating=ratings)
    assert held_out_rmse(Mf(), rows) < 0.5 * held_out_rmse(Bias(), rows)


@pytest.mark.parametrize("name", ["benefict", "deepconn", "narre"])
def test_text_models_beat_bias_where_only_the_text_tells(name, tiny):
    """Every review of an item says whether it is good. Ratings are too few and too noisy to tell."""
    generator = np.random.default_rng(0)
    items, good = np.arange(3000) // 3, generator.random(1000) < 0.5
    texts = np.where(good[items], "the sound is superb and wonderful", "the zips are terrible and flimsy")
    ratings = 2 * good[items] + generator.normal(size=3000)
    rows = rows_of(user=generator.integers(500, size=3000), item=items, rating=ratings, text=texts)
    sizes = {"word_dimensions": 16, "filters": 16, "epochs": 15}
    models = {
        "benefict": Benefict(encoder=tiny, epochs=6),
        "deepconn": DeepConn(document_words=20, **sizes),
        "narre": Narre(review_words=8, **sizes),
    }
    # NARRE's item biases fit some of the noise, so even a perfect reading of the text gets it only to 0.93.
    assert held_out_rmse(models[name], rows) < (0.97 if name == "narre" else 0.93) * held_out_rmse(Bias(), rows)


@pytest.mark.parametrize(("layers", "widths"), [(0, [1]), (1, [768, 1]), (3, [768, 384, 192, 1])])
def test_the_tower_has_the_papers_shape(layers, widths):
    params = jax.eval_shape(recjax.Tower(layers).init, KEY, jnp.zeros(768), jnp.zeros(768))["params"]
    assert [layer["kernel"].shape for layer in params.values()] == list(zip([1536, *widths], widths, strict=False))


def test_the_tower_by_hand():
    layers = {"Dense_0": ([[1.0], [-1.0]], [0.5]), "Dense_1": ([[2.0]], [1.0])}
    params = {"params": {name: {"kernel": jnp.array(w), "bias": jnp.array(b)} for name, (w, b) in layers.items()}}
    assert recjax.Tower(1).apply(params, jnp.array([[3.0], [1]]), jnp.array([[1.0], [3]])).tolist() == [6, 1]
    assert recjax.Tower(1, "product").apply(params, jnp.array([3.0, 1]), jnp.array([2.0, 4])) == 6


def test_leave_one_out_mean_by_hand():
    vectors, users = np.float32([[1], [3], [8], [20]]), np.array([0, 0, 0, 1])
    own, everyone = profiles.totals(vectors, np.arange(4), 4), profiles.totals(vectors, 0 * users, 1)
    means = profiles.leave_one_out_mean(profiles.totals(vectors, users, 2).at(users), own, everyone)
    assert means.ravel().tolist() == [5.5, 4.5, 2, 4]


def test_documents_skip_the_own_pair():
    entries = np.array([[1, 2], [3, -1], [4, 5], [6, 7], [8, -1]])
    whole = profiles.documents(entries, np.array([0, 1, 2, 0, 3]), np.array([0, 0, 1, 0, 0]), 2)
    documents, _ = profiles.others(whole, jnp.array([0, 0, 1]), jnp.array([3, 1, 2]), 5)
    assert documents.tolist() == [[3, 8, 0, 0, 0], [1, 2, 6, 7, 8], [0] * 5]


def test_the_text_cnn_equals_a_plain_convolution_and_so_does_its_gradient():
    vectors, texts = jax.random.normal(KEY, (30, 6)), jax.random.randint(KEY, (4, 11), 0, 30)
    cnn = words.TextCnn(5, 3)
    params = cnn.init(KEY, vectors, texts)

    def plain(params, vectors):
        embedded = (vectors[texts] * (texts > 0)[..., None]).swapaxes(1, 2)
        convolved = jax.lax.conv(embedded, params["params"]["kernel"].T, (1,), "VALID")
        return (jax.nn.relu(convolved + params["params"]["bias"][:, None]).max(-1) ** 2).sum()

    expected = jax.value_and_grad(plain, (0, 1))(params, vectors)
    found = jax.value_and_grad(lambda *both: (cnn.apply(*both, texts) ** 2).sum(), (0, 1))(params, vectors)
    assert jax.tree.all(jax.tree.map(lambda a, b: jnp.allclose(a, b, atol=1e-4), found, expected))


def test_the_factorization_machine_by_hand():
    params = {"factors": jnp.array([[1.0], [2], [3]]), "linear": {"kernel": jnp.ones((3, 1)), "bias": jnp.ones(1)}}
    assert FactorizationMachine(1).apply({"params": params}, jnp.array([[1.0, 1, 2]])) == 1 + 4 + (2 + 6 + 12)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", b"good 1 2\ngood . 7 7\nother 5 6\nbad 3 4\n"),
        ("word2vec.vec", b"2 2\ngood 1 2 \nbad 3 4 \n"),
        ("word2vec.bin", b"2 2\ngood " + struct.pack("<2f", 1, 2) + b"\nbad " + struct.pack("<2f", 3, 4)),
    ],
)
def test_word_vectors_from_a_file(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    rows = rows_of(user="ab", item="xy", rating=[1, 5], text=["good good good bad", "bad unseen"])
    start = DeepConn(word_vectors=str(tmp_path / name), document_words=9).regression(rows).init(KEY)["item_words"]
    assert start[1:3].tolist() == [[1, 2], [3, 4]] and jnp.isfinite(start).all()


def test_narre_exposes_its_review_weights(shop):
    model = recjax.Recommender.fit(shop, "narre", word_dimensions=8, filters=8, review_words=20, epochs=1)
    frame = shop.to_pandas()
    weights = model.review_weights(item=frame.item[0])
    assert set(weights) <= set(frame.user[frame.item == frame.item[0]])
    assert sum(weights.values()) == pytest.approx(1) and len(set(weights.values())) > 1


def test_fine_tuning_moves_the_encoder_and_lowers_the_loss(tiny, shop_rows, monkeypatch):
    runs, train = [], loop.train
    monkeypatch.setattr(loop, "train", lambda *arguments: runs.append(train(*arguments)) or runs[-1])
    model = Benefict(encoder=tiny, fine_tune=True, encoder_learning_rate=1e-3, profile_reviews=2, epochs=5)
    model = dataclasses.replace(model, frozen_epochs=2)
    tuned = model.fit(shop_rows.take(np.arange(400)), None, 0).arrays["encoder"]
    assert runs[1].history[-1].loss < 0.95 * runs[0].history[-1].loss
    for layer in ("layer_0", "layer_1"):
        before = pretrained.find(tiny).params()[layer]["intermediate"]["kernel"]
        assert jnp.abs(tuned[layer]["intermediate"]["kernel"] - before).max() > 1e-3


@pytest.mark.parametrize("rate", [1e-9, 0.3])
def test_fine_tuning_starts_as_the_frozen_model_and_ends_no_worse(tiny, shop_rows, rate):
    # The frozen model learns enough to beat a constant, which is what the high rate leaves of the tuned one.
    train, validation = shop_rows.take(np.arange(800)), shop_rows.take(np.arange(800, 1000))
    frozen = Benefict(encoder=tiny, precision="float32", epochs=10, frozen_epochs=10, profile_reviews=1)
    tuned = dataclasses.replace(frozen, fine_tune=True, epochs=1, encoder_learning_rate=rate, tower_learning_rate=rate)
    before, after = (model.fit(train, validation, 0) for model in (frozen, tuned))
    assert (min(after.curve) == pytest.approx(min(before.curve), abs=1e-4)) == (rate < 1e-6)
    pairs = validation.users, validation.items
    assert np.allclose(tuned.predict(after.arrays, *pairs), frozen.predict(before.arrays, *pairs), atol=1e-3)


def test_bias_on_real_ratings(real_data):
    rows = Rows.of(recjax.read_reviews(real_data / "digital_music_ratings.csv.gz"))
    assert held_out_rmse(Bias(), rows) == pytest.approx(0.8974, abs=0.025)
    assert held_out_rmse(Mean(), rows) == pytest.approx(1.0777, abs=0.025)

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import recjax
from recjax import rationales
from recjax.data.rows import Rows
from recjax.data.splits import covering_split
from recjax.pipeline import registry
from recjax.rationales.bper import Bper
from recjax.rationales.bper_plus import BperPlus
from recjax.rationales.counts import Counts
from recjax.rationales.pitf import Pitf
from recjax.rationales.se_bper import SeBper
from recjax.rationales.se_bper_plus import PretrainingHead, SeBperPlus
from recjax.training import loop
from tests.support import rows_of

KEY = jax.random.PRNGKey(0)
WORDS = ["sound", "bass", "price", "design", "fabric", "zips", "rules", "setup", "coffee", "pockets"]
PHRASES = [f"{quality} {word}" for quality in ("superb", "poor", "clear", "thin") for word in WORDS]
VARIANTS = {name: (name, {}) for name in rationales.MODELS} | {
    "bper+, tuned": ("bper+", {"fine_tune": True}),
    "se-bper+, product": ("se-bper+", {"pretrain_head": "product"}),
}


def softplus(x):
    return math.log1p(math.exp(x))


@pytest.fixture(scope="module")
def planted():
    """Each record gives its user's favourite phrase or its item's."""
    generator = np.random.default_rng(0)
    users, items = np.nonzero(generator.random((60, 40)) < 0.4)
    given = np.where(generator.random(len(users)) < 0.5, users % 20, 20 + items % 20)
    return recjax.read_reviews({"user": users, "item": items, "rationales": [[PHRASES[n]] for n in given]})


@pytest.mark.parametrize("variant", VARIANTS)
def test_contract(variant, planted, tiny, tmp_path):
    name, settings = VARIANTS[variant]
    small = {
        "learning_rate": 0.02,
        "batch_size": 64,
        "epochs": 12,
        "pretrain_epochs": 2,
        "pretrain_steps": 3,
        "alpha": 1,
    }
    model = recjax.Recommender.fit(planted, registry.create("rationales", name, small | settings | {"encoder": tiny}))
    pairs = [(user, item) for user in range(20) for item in range(0, 20, 5)]
    ranked = model.rank(pairs, k=4)
    found = np.mean(
        [{PHRASES[u], PHRASES[20 + i]} <= set(r.rationales) for (u, i), r in zip(pairs, ranked, strict=True)]
    )
    assert found < 0.1 if name == "rand" else found > 0.5  # By chance it is 0.008.
    assert "counts" in model.summary.validation["rationales"]

    strangers = model.rank([("stranger", "0"), ("0", "novelty"), ("stranger", "novelty")], k=100)
    assert all(sorted(each.rationales) == sorted(PHRASES) for each in strangers)
    assert model.rank([]) == []
    model.save(tmp_path)
    assert recjax.Recommender.load(tmp_path).rank(pairs, k=4) == ranked


def tables(**rows):
    return {name: {"rows": jnp.array(values, float)} for name, values in rows.items()}


FACTORS = tables(
    users=[[1, 2]], items=[[3, 0], [1, 1]], user_rationales=[[1, 0], [0, 1]], item_rationales=[[1, 1], [2, 0]]
)
BIASES = tables(user_biases=[0.5, 0], item_biases=[0, -1])
ZERO, BOTH = jnp.array([0]), jnp.array([[0, 1]])


def test_equations_1_2_and_6_by_hand():
    # r_u = (1.5, 2) and r_i = (3, 5).
    expected = jnp.array([[0.7 * 1.5 + 0.3 * 3, 0.7 * 2 + 0.3 * 5]])
    assert jnp.allclose(
        recjax.RationaleScorer(1, 2, 2, 2).apply({"params": FACTORS | BIASES}, ZERO, ZERO, BOTH), expected
    )
    assert jnp.allclose(np.asarray(Bper().scorer(FACTORS | BIASES)(ZERO, ZERO)), expected)


def test_equations_3_to_5_and_7_to_9_by_hand():
    rows = rows_of(user="a", item="x", rationales="p")
    batch = {
        "user": ZERO,
        "item": ZERO,
        "user_candidates": BOTH,
        "item_candidates": BOTH,
        "candidates": jnp.stack([BOTH] * 2, 1),
    }
    batch |= {"user_real": jnp.array([[True]]), "item_real": jnp.array([[True]])}
    loss = Bper(factors=2, l2=0.1).task(rows).loss(FACTORS | BIASES, None, batch)
    assert jnp.allclose(loss, softplus(2 - 1.5) + softplus(5 - 3) + 0.1 * (5 + 2 + 9 + 6))
    # With embeddings (2, 1) and (1, 0), r_u = (2.5, 0) and r_i = (6, 5).
    task = Bper(factors=2, l2=0).task(rows, lambda params, data, ids: jnp.array([[2.0, 1], [1, 0]])[ids])
    assert jnp.allclose(task.loss(FACTORS | BIASES, None, batch), softplus(-2.5) + softplus(-1))


def test_bper_plus_ranks_with_the_projection_that_it_trained(tiny, monkeypatch):
    rows, runs, train = rows_of(user="ab", item="xy", rationales=PHRASES[:2]), [], loop.train
    monkeypatch.setattr(loop, "train", lambda *arguments: runs.append(train(*arguments)) or runs[-1])
    fit, params = BperPlus(encoder=tiny, epochs=1).fit(rows, None, 0), runs[0].params
    projected = recjax.encode(PHRASES[:2], tiny, max_tokens=32) @ params["projection"]["kernel"]
    for name in ("user_rationales", "item_rationales"):
        assert jnp.allclose(fit.arrays[name]["rows"], params[name]["rows"] * projected, atol=1e-6)


def test_equations_10_to_12_by_hand():
    rows = rows_of(user="aab", item="xyy", rationales=[["p"], ["p", "q"], ["r"]])
    start = SeBper().start(np.float32([[100], [300], [800]]), rows)
    assert jnp.allclose(start["user_rationales"]["rows"].ravel(), jnp.array([1, 3, 8]))
    assert jnp.allclose(start["item_rationales"]["rows"].ravel(), jnp.array([1, 3, 8]))
    assert jnp.allclose(start["users"]["rows"].ravel(), jnp.array([2, 8, 0]))
    assert jnp.allclose(start["items"]["rows"].ravel(), jnp.array([1, 4, 0]))


@pytest.mark.parametrize(("kind", "expected"), [("linear", [[5, 7], [7, 9]]), ("product", [[5, 10], [7, 14]])])
def test_equations_13_and_14_by_hand(kind, expected):
    params = {"params": {"Dense_0": {"kernel": jnp.array([[1.0], [2], [2]]), "bias": jnp.zeros(1)}}}
    scores = PretrainingHead(kind).apply(
        params, jnp.array([[1.0], [3]]), jnp.ones((2, 1)), jnp.array([[[1.0], [2]]] * 2)
    )
    assert scores.tolist() == expected
    assert jnp.allclose(recjax.bpr_loss(scores), jnp.array([softplus(b - a) for a, b in expected]))


def test_equations_15_and_16_by_hand():
    assert np.asarray(Pitf().scorer(FACTORS)(ZERO, ZERO)).tolist() == [[1 + 3, 2 + 6]]
    batch = {"user": ZERO, "items": BOTH, "candidates": BOTH, "share": jnp.array([0.5])}
    batch |= {"real": jnp.array([[True]]), "real_items": jnp.array([[True]])}
    task = Pitf(factors=2, l2=0, alpha=3).task(rows_of(user="a", item="x", rationales="p"))
    assert jnp.allclose(task.loss(FACTORS, None, batch), 0.5 * softplus(3 - 3) + 3 * softplus(8 - 4))


def test_counts_by_hand():
    fit = Counts(0.75, 2.0, 1.0).fit(rows_of(user="aabb", item="xyyz", rationales="ppqp"), None, 0)
    expected = 0.75 * (np.array([2, 0]) + 2 * np.array([0.75, 0.25])) / 4 + 0.25 * (np.array([1, 1]) + [0.75, 0.25]) / 3
    assert jnp.allclose(np.asarray(fit.model.scorer(fit.arrays)(np.array([0]), np.array([1]))), expected)


def test_each_equation_draws_negatives_from_outside_its_own_set(tiny):
    # The first triple's user has 0 and 1, its item has 0 and 2, its pair has 0, and its user has the items 0 and 1.
    rows = rows_of(user="aabc", item="xyxz", rationales=PHRASES[:4])

    def drawn(task):
        return jax.jit(task.draw)(jax.device_put(task.data), jnp.zeros(50, int), KEY)

    bper, pitf, pretraining = map(
        drawn, (Bper().task(rows), Pitf().task(rows), SeBperPlus(encoder=tiny).pretraining(rows))
    )
    assert set(bper["user_candidates"][:, 1:].ravel().tolist()) == {2, 3}
    assert set(bper["item_candidates"][:, 1:].ravel().tolist()) == {1, 3}
    assert set(pitf["candidates"][:, 1:].ravel().tolist()) == {1, 2, 3}
    assert set(pitf["items"][:, 1:].ravel().tolist()) == {2}
    assert set(pretraining["candidates"][:, 1:][pretraining["real"]].tolist()) == {3}


def test_pretraining_tunes_the_encoder_and_refreshes_the_profiles(planted, tiny):
    rows = Rows.of(planted)
    model = SeBperPlus(encoder=tiny, pretrain_head="product", encoder_learning_rate=1e-3, learning_rate=0.01, epochs=4)
    task = model.pretraining(rows)
    trained = loop.train(task, model, 0)
    assert trained.history[-1].loss < 0.8 * trained.history[0].loss
    tuned = model.text_encoder().encode_with(trained.params["encoder"], rows.phrases)
    assert jnp.abs(tuned - model.text_encoder().encode(rows.phrases).vectors).max() > 0.1
    own = np.unique(rows.rationales[rows.users == 0].indices)
    assert jnp.allclose(task.refresh(trained.params)["means"]["user"][0], tuned[own].mean(0), atol=1e-4)


def test_a_user_who_has_every_rationale_does_not_hang_the_sampler():
    table = {"user": ["a", "a"], "item": ["x", "y"], "rationales": [["p", "q"], ["p", "q"]]}
    assert sorted(recjax.Recommender.fit(table, "bper", epochs=2).rank([("a", "x")])[0].rationales) == ["p", "q"]


@pytest.mark.parametrize("name", ["bper+", "se-bper", "se-bper+"])
def test_a_semantic_model_refuses_ids(name):
    with pytest.raises(recjax.InputError, match="these are ids"):
        recjax.Recommender.fit({"user": "ab", "item": "xy", "rationales": [["1538"], ["e7"]]}, name)


def test_bper_reaches_its_authors_figure(real_data):
    rows = Rows.of(recjax.read_reviews(real_data / "extra_movies_subset.jsonl.gz"))
    train, validation, test = map(rows.take, covering_split(rows, 0))
    fit = Bper().fit(train, validation, 0)
    assert -fit.model.loss(fit.arrays, train, test) > 0.215

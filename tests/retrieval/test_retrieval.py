import tracemalloc

import numpy as np
import pytest

import recjax
from recjax import retrieval
from recjax.data import shop_words
from recjax.data.splits import random_split
from recjax.retrieval import ease
from recjax.retrieval.ease import Ease
from recjax.retrieval.popularity import Popularity
from tests.support import rows_of


@pytest.mark.parametrize("name", retrieval.MODELS)
def test_contract(name, shop, tmp_path):
    model, frame = recjax.Recommender.fit(shop, name), shop.to_pandas()
    user = frame.user[0]
    unseen = set(frame.item) - set(frame.item[frame.user == user])
    listed = model.recommend(user, k=1000)
    assert sorted(entry.item for entry in listed) == sorted(unseen)
    assert [entry.score for entry in listed] == sorted((entry.score for entry in listed), reverse=True)

    table = model.top_items([user], k=3).to_pydict()
    assert (table["item"], table["rank"]) == ([entry.item for entry in listed[:3]], [1, 2, 3])

    stock = [entry.item for entry in listed[3:8]]
    assert [
        entry.item for entry in model.recommend(user, candidates=[*stock, frame.item[0], "new"], exclude=stock[:1])
    ] == stock[1:]
    assert len(model.recommend(user, candidates=[])) == 0

    stranger = model.recommend("stranger", k=3)
    assert not stranger.known_user and stranger[0].popular
    newcomer = model.recommend_all(history=frame[frame.user == user].assign(user="newcomer"))[0]
    assert [entry.item for entry in newcomer] == [entry.item for entry in listed[:10]]

    model.save(tmp_path)
    assert recjax.Recommender.load(tmp_path).recommend(user, k=1000) == listed


@pytest.mark.parametrize("name", sorted(set(retrieval.MODELS) - {"popularity"}))
def test_planted_departments_are_found(name, shop_rows):
    train, validation, test = map(shop_rows.take, random_split(shop_rows, 0))
    fits = [kind().fit(train, validation, 0) for kind in (retrieval.MODELS[name], Popularity)]
    own, popular = (-fit.model.loss(fit.arrays, train, test) for fit in fits)
    assert own > 1.5 * popular


@pytest.mark.parametrize("rank", [None, 256])
def test_ease_is_stecks_closed_form_when_exact_and_at_full_rank(shop_rows, rank, monkeypatch):
    monkeypatch.setattr(ease, "_ITEMS_PER_BLOCK", 16)
    seen = shop_rows.seen().toarray()
    inverse = np.linalg.inv(seen.T @ seen + 30 * np.eye(seen.shape[1]))
    expected = seen @ (np.eye(len(inverse)) - inverse / np.diag(inverse))
    fit = Ease(rank, l2=30.0, popularity=0.0).fit(shop_rows, None, 0)
    scores = np.asarray(fit.model.scorer(fit.model.precomputed(fit.arrays), shop_rows)(np.arange(shop_rows.user_count)))
    assert np.abs(scores - expected)[:-1][seen[:-1] == 0].max() < 1e-3


@pytest.mark.parametrize("name", retrieval.MODELS)
def test_a_large_catalogue_needs_no_square_matrix(name):
    generator = np.random.default_rng(0)
    rows = rows_of(user=generator.integers(10_000, size=45_000), item=np.arange(45_000) % 30_000)
    tracemalloc.start()  # It counts NumPy's and SciPy's arrays.
    try:
        fit = retrieval.MODELS[name]().fit(rows, None, 0)
        assert (fit.model.top(fit.model.precomputed(fit.arrays), rows, np.arange(3), 10)[1] >= 0).all()
        assert tracemalloc.get_traced_memory()[1] < rows.item_count**2 / 2  # an eighth of one in float32
    finally:
        tracemalloc.stop()


def test_much_played_items_count_for_more(shop):
    frame = shop.to_pandas()[["user", "item"]]
    model = recjax.Recommender.fit(frame, "blend")

    def departments(plays):
        listed = model.recommend_all(history={"item": ["headphones-00", "kettle-01"], "plays": plays}, k=3)[0]
        return {int(entry.item[-2:]) % len(shop_words.DEPARTMENTS) for entry in listed}

    assert (departments([500, 1]), departments([1, 500])) == ({0}, {1})


def test_a_much_bought_but_disliked_item_does_not_come_first(shop):
    frame = shop.to_pandas()[["user", "item", "rating"]]
    buyers, others = np.split(frame.user.unique(), [70])
    table = [*frame.to_dict("records"), *({"user": user, "item": "dud", "rating": 1} for user in buyers)]
    firsts = {
        name: [each[0].item for each in recjax.Recommender.fit(table, name).recommend_all(others)]
        for name in ("popularity", "blend")
    }
    assert set(firsts["popularity"]) == {"dud"} and "dud" not in firsts["blend"]

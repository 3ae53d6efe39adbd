"""Planted patterns that the default top-N model must find, and what its examples may not see."""

import dataclasses

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recjax
from recjax.data import splits
from recjax.data.rows import Rows
from recjax.retrieval.model import Steering
from recjax.retrieval.next_item import folds
from recjax.retrieval.next_item.constants import CONSTANTS
from recjax.retrieval.next_item.index import Indexer
from recjax.retrieval.next_item.model import NextItem
from tests.support import rows_of

START, ITEMS = pd.Timestamp("2024-01-01"), 60


def listed(model, **options):
    return [entry.item for entry in model.recommend_all(**options)[0]]


@pytest.fixture(scope="module")
def series():
    """People read five volumes in a row of one long series, over a year."""
    generator = np.random.default_rng(0)
    firsts, days = generator.integers(ITEMS, size=500), generator.integers(360, size=500)
    return pd.DataFrame(
        {
            "user": f"u{user}",
            "item": f"v{(first + step) % ITEMS}",
            "rating": 5 - (user % 7 == 0),
            "time": START + pd.Timedelta(days=day + step),
        }
        for user, (first, day) in enumerate(zip(firsts, days, strict=True))
        for step in range(5)
    )


@pytest.fixture(scope="module")
def reader(series):
    items = {"item": [f"v{n}" for n in range(ITEMS)], "category": [f"Shelf {n % 6}" for n in range(ITEMS)]}
    return recjax.Recommender.fit(series, "next-item", items=items, candidates=8)


def test_the_order_of_a_history_decides_what_comes_next(series):
    model = recjax.Recommender.fit(
        series.assign(time=series.groupby("user").cumcount()).rename(columns={"time": "position"}), "next-item"
    )
    assert model.fits["top_n"].model.question == "last"
    assert listed(model, history={"item": ["v20", "v21", "v22"]}, k=1) == ["v23"]
    assert listed(model, history={"item": ["v40", "v10"]}, k=1) == ["v11"]
    assert listed(model, history={"item": ["v10", "v40"]}, k=1) == ["v41"]


def test_a_current_visit_is_answered_by_the_network_for_what_follows_at_once(series, monkeypatch):
    monkeypatch.setattr("recjax.retrieval.next_item.model._FEWEST_VISITS", 1)
    model = recjax.Recommender.fit(series, "next-item")
    own, visit = series[series.user == "u0"], {"item": ["v30"]}
    backdated = own[-1:].assign(item="v30", time=own.time.max() + pd.Timedelta(days=1))
    requests = [{}, {"history": own}, {"history": visit}, {"history": backdated}]
    before = [model.recommend("u0", **request) for request in requests]
    assert before[2][0].item == "v31" and before[2][0].because[0].item == "v30"
    together = model.recommend_all(["u1", "u0"], history=pd.concat([series[series.user == "u1"], backdated]))
    assert [entry.score for entry in together[1]] == pytest.approx([entry.score for entry in before[3]], abs=1e-4)
    assert [entry.item for entry in together[0]] == listed(model, users=["u1"])

    params = model.prepared.fits["top_n"].arrays["params"]
    params[1] = params[0]
    same = [model.recommend("u0", **request) == each for request, each in zip(requests, before, strict=True)]
    assert same == [True, True, False, False]


def test_a_visitor_gets_what_sells_now_and_not_what_once_did():
    generator = np.random.default_rng(0)
    days = generator.integers(400, size=4000)
    # Every twenty days another item is in fashion. The first of them was the biggest hit.
    items = np.where(
        generator.random(4000) < np.where(days < 20, 0.9, 0.4), days // 20, generator.integers(20, 60, 4000)
    )
    table = {"user": generator.integers(1500, size=4000), "item": items, "time": START + pd.to_timedelta(days, "D")}
    firsts = {
        name: listed(recjax.Recommender.fit(table, name), history=[], k=1) for name in ("popularity", "next-item")
    }
    assert firsts == {"popularity": ["0"], "next-item": ["19"]}


def test_a_dislike_counts_against_the_items_like_it(reader):
    def places(*ratings):
        history = {"item": ["v20", "v21"], "rating": ratings} if ratings else []
        ranked = listed(
            reader, history=history, k=ITEMS, include_seen=True, candidates=["v22", "v23", "v40", "v45", "v50"]
        )
        return sorted(ranked.index(item) for item in ("v22", "v23"))

    assert (places(5, 5), places(1, 1)) == ([0, 1], [3, 4])


def test_an_item_whose_recent_reviews_turned_bad_falls(series, reader):
    (best,) = listed(reader, history=[], k=1)
    late = START + pd.Timedelta(days=366)
    angry = [{"user": f"angry{n}", "item": best, "rating": 1, "time": late} for n in range(40)]
    assert best not in listed(reader.update(angry), history=[], k=ITEMS // 2)


def test_a_filter_comes_before_the_cut_and_a_longer_list_only_adds(reader):
    shelf = listed(reader, users=["u1"], k=8, category="shelf 2")
    assert len(shelf) == 8 and all(int(item[1:]) % 6 == 2 for item in shelf)
    short, long = (reader.recommend("u1", k) for k in (5, 40))
    assert [entry.item for entry in short] == [entry.item for entry in long[:5]] and len(long) == 40
    assert [entry.score for entry in long] == sorted((entry.score for entry in long), reverse=True)


def test_a_list_is_the_same_alone_and_in_company_and_has_the_networks_scores(reader):
    fit, users = reader.prepared.fits["top_n"], np.arange(40)
    together = fit.model.top(fit.arrays, reader.rows, users, 5)
    alone = [fit.model.top(fit.arrays, reader.rows, user[None], 5) for user in users]
    assert np.array_equal(together.items, np.vstack([each.items for each in alone]))
    every = fit.model.scorer(fit.arrays, reader.rows)(users)
    assert together.scores == pytest.approx(np.take_along_axis(every, together.items, 1), abs=1e-4)


def test_a_bonus_reaches_an_item_that_was_no_candidate(reader):
    fit, users = reader.prepared.fits["top_n"], np.arange(1)
    last = fit.model.top(fit.arrays, reader.rows, users, 50).items[0, -1]
    bonus = 50 * (np.arange(reader.rows.item_count) == last)
    assert fit.model.top(fit.arrays, reader.rows, users, 1, Steering(bonus=bonus)).items[0, 0] == last


def test_an_events_influence_is_what_the_score_loses_when_its_weights_are_zero(reader, monkeypatch):
    fit, rows, user = reader.prepared.fits["top_n"], reader.rows, np.arange(1)
    (item,), signals = fit.model.top(fit.arrays, rows, user, 1).items, fit.arrays["signals"]
    gains, whole = fit.model.influence(fit.arrays, rows)(user, item), fit.model.scorer(fit.arrays, rows)(user)[0, item]
    pasts = signals.pasts(signals.timeline(rows), user)
    for past in pasts.items:
        without = pasts._replace(weights=pasts.weights * (pasts.items != past)[:, None])
        monkeypatch.setattr(signals, "pasts", lambda *_, without=without: without)
        assert whole - fit.model.scorer(fit.arrays, rows)(user)[0, item] == pytest.approx(gains[0, past], abs=1e-3)
    assert gains.max() > 0.1


@pytest.mark.parametrize(
    "columns",
    [
        {"user": "a", "item": "x"},
        {"user": "aab", "item": "xyx", "time": ["2024-01-01"] * 3},
        {"user": "aabb", "item": "xyxz", "time": ["2024-01-01", None, "2024-01-03", "2024-01-04"], "rating": [1] * 4},
        {"user": "abc", "item": "xyz", "position": [1, 1, 2], "title": ["Red", "Red", ""], "text": ["", "", "Hi"]},
    ],
)
def test_the_smallest_tables_train_save_and_answer(columns, tmp_path):
    recjax.Recommender.fit({name: list(values) for name, values in columns.items()}, "next-item").save(tmp_path)
    model = recjax.Recommender.load(tmp_path)
    assert sorted(listed(model, history=[])) == sorted(set(columns["item"]))
    assert "x" not in listed(model, users=["a"]) and model.similar("x").known_item


events = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 8), st.integers(0, 6)), min_size=2, max_size=60)


@given(events, st.sampled_from([folds.LAST, folds.TIME]))
def test_no_fold_knows_a_wanted_pair_or_anything_that_its_user_did_later(events, question):
    users, items, days = zip(*events, strict=True)
    rows = rows_of(user=users, item=items, time=[START + pd.Timedelta(days=day) for day in days])
    for known, wanted in (map(rows.take, fold) for fold in folds.folds(rows, question, 8, 0)):
        for user, item in zip(wanted.users, wanted.items, strict=True):
            assert not ((known.users == user) & (known.items == item)).any()
            when = wanted.times[(wanted.users == user) & (wanted.items == item)].max()
            assert (known.times[(known.users == user) | (question == folds.TIME)] <= when).all()


@pytest.mark.parametrize("question", folds.QUESTIONS)
def test_the_rows_that_a_fold_hides_change_no_signal_of_its_examples(shop, question):
    rows = Rows.of(shop)
    fold = list(folds.folds(rows, question, 3, 0))[-1]
    hidden, later = (~np.isin(np.arange(len(rows)), each) for each in (fold.known, np.concatenate(fold)))
    frame = shop.to_pandas()
    frame.loc[hidden, "text"] = "The xylophone has a superb price."
    altered = dataclasses.replace(
        Rows.of(recjax.read_reviews(frame)),
        items=np.where(later, 0, rows.items),
        times=np.where(hidden, rows.times + 1e8, rows.times),
        ratings=np.where(hidden & rows.is_liked(), 5, np.where(hidden, 1, rows.ratings)),
    )
    first, second = (
        list(NextItem()._examples(Indexer(each, CONSTANTS, lambda _: True, 0), fold)) for each in (rows, altered)
    )
    assert sum(len(part.targets) for part in first) > 10
    for own, other in zip(*map(jax.tree.leaves, (first, second)), strict=True):
        assert own == other if isinstance(own, str) else np.allclose(own, other, atol=0.01)


@pytest.mark.parametrize(
    ("split", "question"),
    [(splits.time_split, "time"), (splits.last_split, "last"), (lambda rows: splits.random_split(rows, 0), "random")],
)
def test_the_folds_pose_the_question_of_the_validation_rows(series, split, question):
    rows = Rows.of(recjax.read_reviews(series))
    assert folds.question_of(*map(rows.take, split(rows)[:2])) == question

"""The shop's complaints and trends, against SciPy's exact test, pure noise and a planted fault."""

import collections

import numpy as np
import pytest
from scipy import sparse, stats

from recjax.answers import trends
from recjax.answers.complaints import LOW_RATING, Complaints


def test_p_values_are_fishers_at_the_better_of_two_cuts():
    generator = np.random.default_rng(0)
    items, times = generator.permutation(np.repeat([0, 2, 3], 60)), generator.permutation(180).astype(float)
    signs = generator.random((180, 2)) < np.stack([0.1 + times / 400, np.full(180, 0.3)], 1)
    found = trends.rises(items, times, sparse.csr_array(signs, dtype=np.float32))
    assert len(found) == 6
    for rise in found:
        own = signs[items == rise.item, rise.sign][np.argsort(times[items == rise.item])]
        tables = ([[part.sum(), (~part).sum()] for part in (own[-last:], own[:-last])] for last in (20, 6))
        least = min(stats.fisher_exact(table, alternative="greater").pvalue for table in tables)
        assert rise.p_value == pytest.approx(min(2 * least, 1))
        assert (rise.recent, rise.earlier) == (own[-rise.recent_total :].sum(), own[: rise.earlier_total].sum())


def test_noise_is_seldom_called_a_trend():
    alarms, alone = 0, 0
    for seed in range(20):
        generator = np.random.default_rng(seed)
        signs = sparse.csr_array(generator.random((4000, 4)) < 0.15, dtype=np.float32)
        tested = trends.rises(generator.integers(80, size=4000), generator.random(4000), signs)
        alarms, alone = alarms + bool(trends.significant(tested)), alone + any(r.p_value < 0.05 for r in tested)
    assert alarms <= 1 and alone >= 15


def test_the_order_of_one_days_reviews_is_no_trend():
    signs = sparse.csr_array(np.arange(90)[:, None] >= 60, dtype=np.float32)
    assert not trends.significant(trends.rises(np.zeros(90, int), np.zeros(90), signs))
    assert trends.significant(trends.rises(np.zeros(90, int), np.arange(90.0), signs))


def test_a_planted_fault_is_the_only_trend(model, shop):
    assert Complaints(model.prepared).worsening().rises == []
    item = collections.Counter(shop["item"]).most_common(1)[0][0]
    broken = {"item": item, "rating": 1, "text": "It stopped working after two days.", "time": "2021-03-01"}
    changed = model.update([broken | {"user": f"new-{number}"} for number in range(25)]).prepared
    names, rises = changed.reasoner.tallies.names, Complaints(changed).worsening().rises
    assert set(changed.rows.item_ids.name([rise.item for rise in rises])) == {item}
    assert {None if rise.sign == LOW_RATING else names[rise.sign] for rise in rises} - {None} == {"stopped working"}


def test_each_complaint_lists_the_items_that_several_make_it_of(model):
    complaints, names = Complaints(model.prepared), model.prepared.reasoner.tallies.names
    aspect = complaints.commonest(-1)[0]
    listed = {model.rows.item_ids.name([item])[0]: tally.negative for item, tally, _ in complaints.items(aspect)}
    described = {
        each.item: a.negative for each in model.describe_all() for a in each.aspects if a.aspect == names[aspect]
    }
    assert listed == {item: count for item, count in described.items() if count > 1} != {}
    assert aspect not in Complaints(model.blocking(names[aspect]).prepared).commonest(-1)

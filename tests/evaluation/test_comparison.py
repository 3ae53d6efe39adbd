import numpy as np
import pytest
from scipy import stats

import recjax
from recjax.evaluation.judge import judge_highlights
from recjax.evaluation.protocol import Trial
from recjax.ratings.bias import Bias
from recjax.ratings.mean import Mean


def test_means_spreads_and_the_paired_test(shop):
    scores = {(score.model, score.metric): score for score in recjax.compare(shop, "mean,bias", seeds=3)}
    ratings, by_hand, biases = np.array(shop["rating"]), [], []
    for trial in (Trial(shop, "ratings", seed) for seed in range(3)):
        by_hand.append(np.sqrt(np.mean((ratings[trial.split.test] - ratings[trial.split.train].mean()) ** 2)))
        biases.append(np.sqrt(trial.run(Bias()).cases["rmse"].mean()))
    assert (scores["mean", "rmse"].mean, scores["mean", "rmse"].std) == pytest.approx(
        (np.mean(by_hand), np.std(by_hand, ddof=1))
    )
    gains = np.subtract(by_hand, biases)
    assert scores["bias", "rmse"].p_value == pytest.approx(
        stats.t.sf(gains.mean() / gains.std(ddof=1) * 3**0.5, 2), rel=1e-3
    )
    assert scores["mean", "rmse"].p_value is None and "6-19" in scores["bias", "mae"].by_user_reviews


def test_a_comparison_goes_on_from_its_runs(shop, tmp_path, monkeypatch):
    first = recjax.compare(shop, ["mean"], seeds=2, out=tmp_path)
    monkeypatch.setattr(Mean, "learn", None)
    assert recjax.compare(shop, ["mean"], seeds=2, out=tmp_path) == first
    with pytest.raises(TypeError):
        recjax.compare(shop.k_core(9), ["mean"], seeds=2, out=tmp_path)


def test_a_search_picks_by_validation_rows(shop):
    trial, candidates = Trial(shop, "ratings"), [Bias(500.0, 500.0), Bias(3.0, 3.0), Bias(500.0, 3.0)]
    errors = [trial.validate(model).validation["rmse"].mean() for model in candidates]
    assert trial.best_of(candidates).settings == vars(candidates[np.argmin(errors)])


def test_rationale_comparisons_extract_and_always_show_counts(shop, tiny):
    scores = {s.model: s for s in recjax.compare(shop, ["rand"], seeds=1, encoder=tiny) if s.metric == "ndcg@10"}
    assert scores["counts"].mean > 3 * scores["rand"].mean and scores["counts"].p_value < 0.001


def test_a_split_by_time(shop):
    assert Trial(shop, "top_n", split="time").split.test.min() == len(shop) - len(shop) // 10
    assert recjax.compare(shop, "popularity,ease", seeds=1, split="time")[5].p_value < 0.05


def test_the_judge_reads_verdicts_and_measures_removal(shop, tiny, hub):
    from recjax.evaluation.judge import SENTIMENT_MODEL

    hub(SENTIMENT_MODEL)
    model = recjax.Recommender.fit(shop.to_pandas()[:400], "benefict", encoder=tiny, epochs=1)
    scores = {
        score.method: score
        for score in judge_highlights(model, shop, ["attention", "random", "first", "whole"], count=40, length=3)
    }
    assert scores["whole"].auc > 0.8 > scores["first"].auc
    assert scores["whole"].rating_shift > scores["random"].rating_shift > 0

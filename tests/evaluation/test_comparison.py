import importlib

import numpy as np
import pytest
from scipy import stats

import recjax
from recjax import ratings
from recjax.evaluation.judge import judge_highlights
from recjax.evaluation.protocol import Trial
from recjax.ratings.bias import Bias
from recjax.ratings.mean import Mean
from recjax.rationales.bper import Bper
from recjax.training import checkpoints


def test_means_spreads_and_the_paired_test(shop):
    scores = {(score.model, score.metric): score for score in recjax.compare(shop, "mean,bias", seeds=3)}
    stars, by_hand, biases = np.array(shop["rating"]), [], []
    for trial in (Trial(shop, "ratings", seed) for seed in range(3)):
        by_hand.append(np.sqrt(np.mean((stars[trial.split.test] - stars[trial.split.train].mean()) ** 2)))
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
    assert recjax.compare(shop, "popularity,ease", seeds=1, split="time")[6].p_value < 0.05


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


def test_kept_runs_do_not_outlive_a_change_of_the_code(shop, tmp_path, monkeypatch):
    source = "from recjax.ratings.mean import Mean\nclass Shifted(Mean):\n    def score(self, _, users, items):\n"
    monkeypatch.syspath_prepend(tmp_path)
    errors = []
    for shift in ("0", "1.0"):
        (tmp_path / "shifted.py").write_text(f"{source}        return 0.0 * users + {shift}\n")
        monkeypatch.setitem(ratings.MODELS, "shifted", importlib.reload(importlib.import_module("shifted")).Shifted)
        errors.append(recjax.compare(shop, ["shifted"], seeds=1, out=tmp_path)[0].mean)
    assert errors[1] > 1.1 * errors[0]
    before = checkpoints.fingerprint("work", [])
    monkeypatch.setattr(checkpoints, "_source_digest", lambda: "another release")
    assert checkpoints.fingerprint("work", []) != before


def test_mu_and_the_usual_settings_are_chosen_on_validation_rows():
    """Only the item tells the rationale, and the first learning rate is far too low."""
    users, items = np.nonzero(np.random.default_rng(0).random((30, 40)) < 0.5)
    trial = Trial(
        recjax.read_reviews({"user": users, "item": items, "rationales": [f"e{n}" for n in items]}), "rationales"
    )
    model = Bper(epochs=2, batch_size=32, learning_rate=1e-3)
    plain, tuned = trial.validate(model), trial.tuned(model, fixed=["l2"], test=False)
    assert tuned.validation["ndcg@10"].mean() > plain.validation["ndcg@10"].mean() + 0.1 and not tuned.cases
    assert tuned.settings["mu"] <= 0.5 and tuned.settings["learning_rate"] > 1e-3 and tuned.settings["l2"] == model.l2


def test_judging_needs_a_highlighter(shop):
    with pytest.raises(recjax.InputError, match="cannot highlight"):
        judge_highlights(recjax.Recommender.fit(shop, "mean"), shop, ["first"])


def test_a_split_by_last_rows_with_the_catalogues_coverage():
    """Everybody has "a", "b" and then "c" or "d". Twelve more items are had by one person alone."""
    rows = [(user, item, place) for user in range(8) for place, item in enumerate(["a", "b", "cd"[user // 6]])]
    rows += [(8, f"x{place:02}", place) for place in range(12)] + [(9, item, place) for place, item in enumerate("cab")]
    table = dict(zip(("user", "item", "position"), zip(*rows, strict=True), strict=True))
    means = {score.metric: score.mean for score in recjax.compare(table, "popularity", seeds=1, split="last")}
    # Known: a 9, b 8, c 1, x00 to x10 once each, d and x11 never. Only x09 and x10 are on no list.
    assert means["recall@10"] == pytest.approx(8 / 10)
    assert means["coverage@10"] == pytest.approx(14 / 16)

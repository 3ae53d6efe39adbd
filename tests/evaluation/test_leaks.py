"""Nothing of the test rows reaches a model, of any kind. The rating models' own contract has more."""

import contextlib

import jax
import numpy as np
import pytest
from scipy import sparse

import recjax
from recjax import highlights, rationales, retrieval
from recjax.data.rows import Rows
from recjax.evaluation.protocol import Trial
from recjax.opinions.aspects import Aspects
from recjax.pipeline import registry
from recjax.rationales.extraction.extractor import Extractor
from recjax.rationales.gated import Gated
from recjax.training import loop

SMALL = {"epochs": 1, "pretrain_epochs": 1, "pretrain_steps": 1, "alpha": 1, "batch_size": 64}


@pytest.fixture(scope="module")
def frame():
    return recjax.generate_shop(users=30, items=16, reviews=200).to_pandas()


def numbers(arrays):
    return [leaf.toarray() if sparse.issparse(leaf) else np.asarray(leaf) for leaf in jax.tree.leaves(arrays)]


def same(first, second):
    return len(first) == len(second) and all(map(np.array_equal, first, second))


def altered(frame, rows):
    """These rows with other ratings, later times, and a text whose rationale is new."""
    frame = frame.copy()
    frame.loc[rows, ["rating", "text"]] = 5, "The xylophone is superb."
    frame.loc[rows, "time"] += np.timedelta64(400, "D")
    return recjax.read_reviews(frame)


@pytest.mark.parametrize(
    ("task", "name"),
    [*(("top_n", name) for name in retrieval.MODELS), *(("rationales", name) for name in rationales.MODELS)],
)
def test_changing_the_test_rows_changes_no_array_of_a_ranker(task, name, frame, tiny, monkeypatch):
    model, extractor = registry.create(task, name, SMALL | {"encoder": tiny}), Extractor(topic_encoder=tiny)
    tested, quality = [], type(model).quality

    def watched(self, arrays, known, held_out, *most):
        tested.append([vars(self), numbers(arrays), known.ratings.tolist(), list(known.texts)])
        return quality(self, arrays, known, held_out, *most)

    monkeypatch.setattr(type(model), "quality", watched)
    test, last = Trial(recjax.read_reviews(frame), task).split.test, []
    for reviews in (recjax.read_reviews(frame), altered(frame, test)):
        trial = Trial(reviews, task, extractor=extractor)
        assert np.array_equal(trial.split.test, test)
        # A rationale that only test rows give is none, so the altered rows cannot be judged.
        unjudged = task == "rationales" and last
        with pytest.raises(recjax.InputError, match="can be judged") if unjudged else contextlib.nullcontext():
            trial.run(model)
        last.append(tested[-1])
    assert last[0][0] == last[1][0] and same(last[0][1], last[1][1]) and last[0][2:] == last[1][2:]


@pytest.mark.parametrize("name", highlights.MODELS)
def test_a_highlighter_learns_only_from_the_rows_that_it_is_given(name, frame, tiny):
    model, texts, train = highlights.MODELS[name](encoder=tiny), list(frame.text[120:130]), np.arange(120)
    tables = recjax.read_reviews(frame), altered(frame, frame.index[120:])
    fits = [model.fit(Rows.of(table).take(train), None, 0) for table in tables]
    assert same(*(numbers(fit.arrays) for fit in fits))
    # Nor does one text's highlight depend on the others that are marked with it.
    assert model.mark(fits[0].arrays, texts, 5)[:1] == model.mark(fits[1].arrays, texts[:1], 5)


def test_the_opinion_model_learns_only_from_the_rows_that_it_is_given(frame):
    tables = recjax.read_reviews(frame), altered(frame, frame.index[120:])
    fits = [Aspects().fit(Rows.of(table).take(np.arange(120)), None, 0) for table in tables]
    assert same(*(numbers(fit.arrays) for fit in fits))


def test_a_pairs_own_rationales_are_no_input_while_gated_trains_on_it(monkeypatch):
    """Each pair has a rationale of its own. Were it left in the histories, the gate would learn to repeat it."""
    table = {
        "user": [n % 8 for n in range(40)],
        "item": [n % 5 for n in range(40)],
        "rationales": [f"e{n}" for n in range(40)],
    }
    runs, train = [], loop.train
    monkeypatch.setattr(loop, "train", lambda *arguments: runs.append(train(*arguments)) or runs[-1])
    Gated(without="softmax", epochs=60, learning_rate=0.05).fit(Rows.of(recjax.read_reviews(table)), None, 0)
    assert runs[0].history[-1].loss >= np.log(40) - 1e-3

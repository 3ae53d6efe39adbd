import json
import pickle
from pathlib import Path

import pytest

from recjax import InputError, read_reviews
from recjax.evaluation.protocol import Trial

SENTENCES = {"1": "Great movie", "2": "Fine acting :: really", "9": "Used by no record"}
RECORDS = [
    {
        "user": f"u{n % 3}",
        "item": f"i{n}",
        "rating": 5,
        "time": n,
        "exp_idx": ["1", "2"][: 1 + n % 2],
        "oexp_idx": ["9"],
    }
    for n in range(6)
]


@pytest.fixture(params=["pickle", "text"])
def folder(tmp_path, request):
    if request.param == "pickle":
        (tmp_path / "IDs.pickle").write_bytes(pickle.dumps(RECORDS))
        (tmp_path / "id2exp.json").write_text(json.dumps(SENTENCES))
    else:
        lines = [f"{r['user']}::{r['item']}::5::{r['time']}::{':'.join(r['exp_idx'])}::9" for r in RECORDS]
        (tmp_path / "IDs.txt").write_text("\n".join(lines))
        (tmp_path / "id2exp.txt").write_text("\n".join(f"{key}::{text}" for key, text in SENTENCES.items()))
    for number in range(1, 6):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "train.index").write_text(" ".join(str(n) for n in range(6) if n != number))
        (tmp_path / str(number) / "test.index").write_text(f"{number}\n")
    return tmp_path


def test_records_and_official_partitions(folder):
    reviews = read_reviews(folder)
    assert reviews["rationales"][:2] == [["Great movie"], ["Great movie", "Fine acting :: really"]]
    trials = [Trial(reviews, "rationales", seed) for seed in range(5)]
    assert [trial.split.test.tolist() for trial in trials] == [[1], [2], [3], [4], [5]]
    assert len(trials[0].rows.phrases) == 2


@pytest.mark.parametrize(("index", "cause"), [("6", "past the 6 records"), ("-1", "positions"), ("0", "repeats")])
def test_a_bad_index_file(folder, index, cause):
    (folder / "3" / "test.index").write_text(index)
    with pytest.raises(InputError, match=cause):
        read_reviews(folder)


def test_a_pickle_cannot_run_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (tmp_path / "IDs.pickle").write_bytes(pickle.dumps([Touches()]))
    with pytest.raises(InputError, match="plain data"):
        read_reviews(tmp_path)
    assert not (tmp_path / "touched").exists()

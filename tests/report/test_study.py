import csv
import json

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import recjax
from recjax.cli.main import main

HOSTILE = '=HYPERLINK("x") <script>alert(1)</script> is what they print on the box, and the sound is superb'


@pytest.fixture(scope="module")
def study(model, shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    recjax.write_study(
        model,
        folder,
        [HOSTILE, *(text for text in shop["text"][:12] if len(text.split()) > 8)][:6],
        reviews=6,
        length=8,
    )
    return folder


def sheet(study):
    return list(csv.reader((study / "sheet.csv").read_text("utf-8-sig").splitlines()))


def filled(study, path, scores, change=lambda rows: rows):
    rows = [[row[0], *pair, *row[3:]] for row, pair in zip(sheet(study)[3:], scores.tolist(), strict=True)]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows(sheet(study)[:3] + change(rows))
    return path


def test_sheets_are_blind_and_text_stays_text(study):
    page, cells = (study / "sheet.html").read_text("utf-8"), [cell for row in sheet(study) for cell in row]
    assert page.count("<section") == 18 and "<script>alert" not in page and "&lt;" in page
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert not any(method in page + "".join(cells) for method in ("tfidf", "textrank", "attention"))
    methods = list(json.loads((study / "key.json").read_text())["methods"].values())
    assert methods not in (sorted(methods, reverse=True), methods[:3] * 6)


def test_the_command_draws_as_many_reviews_as_asked(model_dir, tmp_path):
    main(["study", f"--model_dir={model_dir}", f"--out={tmp_path}", "--reviews=2", "--methods=tfidf,textrank"])
    assert len(sheet(tmp_path)[3:]) == 4


def test_scores_in_any_row_order(study, tmp_path, run):
    a, b = np.random.default_rng(0).integers(1, 6, (2, 18, 2))
    sheets = filled(study, tmp_path / "a.csv", a), filled(study, tmp_path / "b.csv", b, lambda rows: rows[::-1])
    methods = np.array(list(json.loads((study / "key.json").read_text())["methods"].values()))
    results = run("study-results", study=study, sheets=",".join(map(str, sheets)))
    assert len(results) == 6 and (study / "results.png").stat().st_size
    for score in results:
        first, second = (each[methods == score["method"], int(score["statement"] == "US2")] for each in (a, b))
        assert score["mean"] == pytest.approx(np.mean([first, second]))
        assert score["shares"][4] == pytest.approx(np.mean(np.array([first, second]) == 5))
        assert score["kappa"] == pytest.approx(
            cohen_kappa_score(first, second, labels=range(1, 6), weights="quadratic"), abs=1e-5
        )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: [[rows[0][0], "", 3], *rows[1:]], r"line 4 \(.*-001\): US1 is blank"),
        (lambda rows: [[rows[0][0], 3, 6], *rows[1:]], "line 4.*US2 is '6'"),
        (lambda rows: [[rows[0][0], 3, "2.5"], *rows[1:]], "US2 is '2.5'"),
        (lambda rows: rows[:-1], "lacks the rows .*-018"),
        (lambda rows: rows + rows[:1], "line 22.*twice"),
        (lambda rows: [["zzzz-001", 3, 3], *rows[1:]], "not of this study"),
    ],
)
def test_a_faulty_sheet_is_refused_with_its_row(study, tmp_path, change, cause):
    with pytest.raises(recjax.InputError, match=cause):
        recjax.score_study(study, [filled(study, tmp_path / "a.csv", np.full((18, 2), 3), change)])

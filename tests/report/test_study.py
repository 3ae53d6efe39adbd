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


def test_a_copy_of_a_sheet_is_refused(study, tmp_path):
    scores = np.random.default_rng(0).integers(1, 6, (18, 2))
    sheets = filled(study, tmp_path / "a.csv", scores), filled(study, tmp_path / "b.csv", scores, lambda r: r[::-1])
    with pytest.raises(recjax.InputError, match=r"a\.csv and .*b\.csv have the same score in every row"):
        recjax.score_study(study, sheets)


def score_and_save(page, score, folder):
    page.evaluate(
        "(score) => document.querySelectorAll(`input[value='${score}']`).forEach((each) => each.click())", score
    )
    with page.expect_download() as download:
        page.get_by_role("button", name="Save my scores").click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_two_participants_in_one_browser(chromium, study, tmp_path):
    page, url = chromium.page, (study / "sheet.html").as_uri()
    page.goto(url)
    first = score_and_save(page, 4, tmp_path)
    page.reload()
    assert not page.locator(":checked").count() and page.locator("#drafts").is_hidden()
    second = score_and_save(page, 2, tmp_path)
    page.locator("#saved .restart").click()
    assert not page.locator(":checked").count() and first != second
    assert {score.mean for score in recjax.score_study(study, [first, second])} == {3}

    (again := tmp_path / "again.csv").write_text(first.read_text().replace(",4,4,", ",5,4,", 1))
    with pytest.raises(recjax.InputError, match=f"both by participant {first.stem.removeprefix('scores-')}"):
        recjax.score_study(study, [first, second, again])


def test_a_draft_comes_back_only_to_its_participant(chromium, study):
    page, url = chromium.page, (study / "sheet.html").as_uri()
    page.goto(url)
    for choice in page.locator("section").nth(9).get_by_label("5 Strongly agree").all():
        choice.check()
    page.reload()
    assert page.inner_text("#count") == "1 of 18 scored" and page.locator(".top").bounding_box()["y"] == 0
    page.get_by_role("button", name="Save my scores").click()
    assert page.locator("#saved").is_hidden() and page.locator("section").first.locator(":focus").count() == 1

    other = page.context.new_page()
    other.goto(url)
    assert not other.locator(":checked").count() and other.inner_text("#participant") != page.inner_text("#participant")
    other.get_by_role("button", name="That is me").click()
    assert other.locator(":checked").count() == 2
    assert other.evaluate("document.documentElement.scrollWidth") <= 360

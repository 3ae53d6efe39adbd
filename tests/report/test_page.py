"""The report and a study's sheet, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import recjax
from recjax.cli.main import main

ATTACK = "</template></script><img src=x onerror='window.hit=1'><script>window.hit=1</script>"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a file offline, on a phone's screen. The page may fetch nothing and raise no error."""
    page, problems = browser.new_page(viewport={"width": 360, "height": 700}, offline=True), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or problems.append(request.url))

    def opened(path):
        page.goto(path.as_uri())
        return page

    yield opened
    assert not problems and page.evaluate("document.documentElement.scrollWidth") <= 360
    page.close()


def test_choosing_a_user_and_an_item_by_keyboard(visit, model, model_dir, tmp_path):
    main(["report", f"--model_dir={model_dir}", f"--out={tmp_path}/report.html", "--most_users=4", "--most_items=3"])
    page = visit(tmp_path / "report.html")
    for _ in range(5):  # past the four links
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert page.locator("#users option").count() == 4 and page.evaluate("document.activeElement.selectedIndex") == 1
    listed = model.recommend(page.locator("#users select").input_value().split()[0], k=5)
    assert page.locator("#users h3").all_inner_texts() == [f"{entry.title} {entry.item}" for entry in listed]
    assert page.locator("#users mark").all_inner_texts()[0] in [quote.text for quote in listed[0].quotes]
    assert f"{listed[0].prediction:.1f}" in page.locator("#users article").first.inner_text()

    page.locator("#items select").select_option(index=2)
    described = model.describe(page.locator("#items h3 small").inner_text())
    assert page.locator("#items b").all_inner_texts() == [aspect.heading for aspect in described.shown_aspects()]
    assert page.locator("#items mark.praise").count() and page.locator("#items mark.complaint").count()
    assert page.locator("svg circle").count() == sum(len(fit.curve) for fit in model.fits.values()) > 0
    assert f"{model.summary.validation['ratings']['bias']['rmse']:.4f}" in page.locator("#models").inner_text()


@pytest.fixture(scope="module")
def hostile(tiny):
    table = [
        {
            "user": f"{user}{ATTACK}",
            "item": f"{item}{ATTACK}",
            "item_title": ATTACK,
            "text": f"😀 {ATTACK} Great sound.",
        }
        | {"rationales": ["great sound", f"lovely {ATTACK}"]}
        for user, item in ("ax", "ay", "bx", "cy")
    ]
    return recjax.Recommender.fit(table, encoder=tiny, epochs=1)


def test_markup_in_a_table_stays_text(visit, hostile, tmp_path):
    recjax.write_report(hostile, tmp_path / "report.html")
    results = [hostile.recommend(f"b{ATTACK}"), hostile.highlight([ATTACK]), hostile.rank([(ATTACK, ATTACK)])]
    (tmp_path / "notebook.html").write_text("".join(each._repr_html_() for each in results), "utf-16")
    for name in ("report.html", "notebook.html"):
        page = visit(tmp_path / name)
        assert f"😀 {ATTACK} Great sound." in page.locator("blockquote").first.inner_text()
        assert page.evaluate("window.hit") is None and page.locator("img").count() == 0


def test_a_report_of_a_model_that_makes_no_lists(visit, shop, tmp_path):
    recjax.write_report(recjax.Recommender.fit(shop, "bias"), tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.locator("#users").count() == 0 and "reviews, mean rating" in page.locator("#items article").inner_text()


def test_a_sheet_filled_in_the_browser_is_scored(visit, model, tmp_path):
    recjax.write_study(model, tmp_path / "study", reviews=2, methods=["tfidf"])
    page = visit(tmp_path / "study" / "sheet.html")
    for choice in page.locator("input[value='4']").all():
        choice.check()
    with page.expect_download() as download:
        page.click("button")
    download.value.save_as(tmp_path / "scores.csv")
    assert [score.mean for score in recjax.score_study(tmp_path / "study", [tmp_path / "scores.csv"])] == [4, 4]

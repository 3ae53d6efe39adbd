"""The report in real browsers, as a file and served."""

import base64
import gzip
import json
import re
from urllib.parse import parse_qsl, urlencode

import pytest

import recjax
from recjax.cli.main import main
from recjax.report import contents
from recjax.report.live import Live
from tests.report.browsers import Firefox
from tests.server.running import serving

MARKUP = "</template></script><!--<img src=x onerror='window.hit=1'><script>window.hit=1</script>"


def at(url, page, /, **parameters):
    return f"{url}#/{page}?{urlencode(parameters)}"


def parameters(browser):
    return dict(parse_qsl(browser.place().partition("?")[2]))


def written(model, folder, **options):
    recjax.write_report(model, folder / "report.html", **options)
    return folder / "report.html"


def unpacked(path):
    return gzip.decompress(base64.b64decode(re.search(r'id="rest">(.*?)<', path.read_text("utf-8"))[1])).decode()


@pytest.fixture(scope="module")
def file(model, tmp_path_factory):
    return written(model, tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def server(model_dir):
    with serving(model_dir) as running:
        yield running


@pytest.fixture(params=["file", "server"])
def url(request):
    form = request.getfixturevalue(request.param)
    return form.as_uri() if request.param == "file" else form.url


@pytest.fixture(scope="module")
def firefox():
    started = Firefox()
    yield started
    started.driver.quit()


@pytest.mark.parametrize("program", ["chromium", "firefox"])
def test_from_a_customer_to_a_card_to_its_item_to_a_complaint_and_back(request, program, url, model, shop):
    browser, table = request.getfixturevalue(program), shop.to_pandas()
    user, listed = next(
        (each.user, each)
        for each in model.recommend_all(table.user[:30], k=5)
        if each[0].complaints and each[0].because
    )
    browser.open(url)
    browser.search(user.upper())
    browser.follow("tbody a")
    own = table[table.user == user].sort_values("time", ascending=False)
    assert browser.texts(".history .name") == list(own.title[:10])
    assert browser.texts(".card h3")[:5] == [card.title for card in listed]
    assert browser.texts(".card .rank")[:5] == list("12345")
    assert browser.texts(".card:first-child .predicted .rating") == [f"{listed[0].prediction:.1f}"]
    assert browser.texts(".card:first-child .because a") == [past.title for past in listed[0].because]
    assert browser.texts(".card:first-child .reason .row b") == [aspect.heading for aspect in listed[0].aspects]
    places = [browser.place()]

    browser.follow(".card h3 a")
    item = listed[0].item
    assert browser.texts("h1") == [listed[0].title]
    assert browser.texts(".similar .name") == [each.title for each in model.similar(item, 6).items] != []
    places.append(browser.place())

    browser.follow("a.side.complaint")
    aspect, reviews = parameters(browser)["aspect"], table[table.item == item].sort_values("time", ascending=False)
    said = [
        [o for o in each.opinions if (o.aspect, o.tone) == (aspect, "complaint")] for each in model.opinions(reviews)
    ]
    critics = [critic for critic, opinions in zip(reviews.user, said, strict=True) if opinions]
    for _ in ("as it is reached", "reloaded"):
        assert browser.texts(".review .name") == critics[:20] != []
        assert browser.texts(".review mark.complaint")[0] == next(filter(None, said))[0].text
        assert not browser.texts("mark.praise")
        browser.reload()

    browser.back()
    assert browser.place() == places[1] and browser.texts("a.side.complaint")[0].startswith(f"{len(critics)} complain")
    browser.back()
    assert browser.place() == places[0] and browser.texts("h1") == [user]


def test_the_file_and_the_server_show_the_same(chromium, file, server, shop):
    item = shop["item"][0]
    pages = [
        ("", {}),
        ("complaints", {}),
        ("model", {}),
        ("customers", {"page": 3}),
        ("items", {"page": 99}),
        ("search", {"q": "nö 1"}),
        ("item", {"id": item}),
        ("reviews", {"item": item, "rating": 4}),
        ("reviews", {"item": item, "aspect": "price"}),
        ("reviews", {"item": item, "page": 2}),
    ]
    shown = {}
    for url in (file.as_uri(), server.url):
        for place, (page, given) in enumerate(pages):
            chromium.open(at(url, page, **given))
            assert chromium.texts("main .panel") and not chromium.texts("[role=alert]")
            assert shown.setdefault(place, chromium.texts("main")) == chromium.texts("main")


def test_by_keyboard_and_back_to_where_one_was(chromium, url, shop):
    page = chromium.page
    chromium.open(url)
    page.keyboard.press("/")
    page.keyboard.type(shop["user"][0])
    chromium.drawn(lambda: page.keyboard.press("Enter"))
    page.keyboard.press("Tab")
    chromium.drawn(lambda: page.keyboard.press("Enter"))
    assert page.locator(":focus").inner_text() == shop["user"][0]
    link = page.locator(".card h3 a").nth(3)
    link.focus()
    title, scrolled = link.inner_text(), page.evaluate("scrollY")
    chromium.drawn(lambda: page.keyboard.press("Enter"))
    assert page.locator(":focus").inner_text() == title and page.evaluate("scrollY") == 0
    chromium.back()
    assert page.locator(":focus").inner_text() == title and page.evaluate("scrollY") == scrolled > 0
    hiding = "[...document.querySelectorAll('main *')].filter((e) => /auto|scroll/.test(getComputedStyle(e).overflow))"
    assert page.evaluate(f"{hiding}.length") == 0


def test_a_quote_opens_onto_its_review(chromium, url, model, shop):
    quote = model.recommend(shop["user"][0], 1)[0].quotes[0]
    chromium.open(at(url, "customer", id=shop["user"][0]))
    chromium.page.get_by_role("button", name="Read the review").first.click()
    assert chromium.page.locator(".quote .text").inner_text() == quote.review


def test_the_models_page_leads_with_a_sentence_and_marks_the_kept_epoch(chromium, file, model):
    chromium.open(at(file.as_uri(), "model"))
    assert "best-sellers" in chromium.texts(".verdict")[0]
    assert not re.search("ndcg|rmse|epoch|stacked", chromium.page.inner_text("main"), re.IGNORECASE)
    assert f"kept: round {model.fits['ratings'].model.epochs}" == chromium.texts("text.kept")[0]
    for curve in chromium.page.locator(".curve").all():
        heights = [float(y) for y in re.findall(r",([\d.]+)", curve.inner_html())]
        assert float(curve.locator("circle").get_attribute("cy")) == min(heights) and curve.locator(".baseline").count()


def test_a_wrong_address_says_so(chromium, url):
    for page, given in [("nowhere", {}), ("item", {"id": "__proto__"}), ("reviews", {}), ("complaints", {"aspect": 1})]:
        chromium.open(at(url, page, **given))
        assert chromium.texts("h1") == ["This page cannot be shown"] and chromium.texts("[role=alert]")[0]


def test_a_small_shop_is_held_whole(file, shop):
    held = json.loads(unpacked(file))
    assert {page["id"] for page in held["customers"]} == set(shop["user"])
    assert {page["id"] for page in held["items"] if not page["brief"]} == set(shop["item"])
    assert sorted(review["text"] for review in held["reviews"]) == sorted(shop["text"])


def test_every_item_shown_of_a_large_shop_opens(chromium, model, model_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "_MOST_BYTES", 40_000)
    path = tmp_path / "report.html"
    main(["report", f"--model_dir={model_dir}", f"--out={path}", "--most_users=2", "--most_items=1", "--k=3"])
    held = json.loads(unpacked(path))
    assert len(held["customers"]) == 2 and 20_000 < sum(len(each["text"]) for each in held["reviews"]) < 40_000
    links = 'return [...document.querySelectorAll(\'a[href^="#/item?"], a[href^="#/customer?"]\')].map((a) => a.href)'
    waiting, visited = [at(path.as_uri(), page) for page in ("", "complaints", "customers")], set()
    while waiting:
        if (address := waiting.pop()) not in visited:
            visited.add(address)
            chromium.open(address)
            assert not chromium.texts("[role=alert]"), address
            waiting += chromium.run(links)
    assert len(visited) > 30
    chromium.open(at(path.as_uri(), "search", q="nobody"))
    assert re.search("2 customers of 100.*recjax serve.*--user=ID", chromium.texts(".notice")[0])


def test_chosen_users_are_shown_and_unknown_ones_marked(chromium, model_dir, shop, tmp_path, capsys):
    (tmp_path / "users.csv").write_text(f"user\n{shop['user'][0]}\n")
    flags = ["--user=nobody", f"--users={tmp_path}/users.csv", "--most_items=1"]
    main(["report", f"--model_dir={model_dir}", f"--out={tmp_path}/report.html", *flags])
    assert "marked as unknown: nobody." in capsys.readouterr().err
    chromium.open((tmp_path / "report.html").as_uri())
    assert chromium.texts(".heading .chip") == ["unknown customer"] and len(chromium.texts(".card")) == 5
    chromium.follow(".crumbs a")
    assert chromium.texts("tbody th") == [shop["user"][0], "nobody unknown customer"]


@pytest.fixture(scope="module")
def awkward(tiny):
    """Markup everywhere, a long review, and addresses that mask alike."""
    users = [f"a{MARKUP}", "jane.doe@example.com", "john.roe@example.com", "j***@example.com (2)"]
    text = f"😀 {MARKUP} Write to jane.doe@example.com. Great sound. " + "And so on. " * 60 + "The end."
    table = [
        {"user": users[user], "item": f"{item}{MARKUP}", "item_title": f"{item}{MARKUP}", "text": f"{user} {text}"}
        | {"rationales": ["great sound", f"lovely {MARKUP}"]}
        for user, item in [(0, "x"), (0, "w"), (1, "x"), (2, "y"), (3, "y"), (2, "x"), (3, "x"), (3, "z")]
    ]
    return recjax.Recommender.fit(table, encoder=tiny, epochs=1)


def test_markup_in_a_table_stays_text(chromium, awkward, tmp_path):
    url, page = written(awkward, tmp_path).as_uri(), chromium.page
    chromium.open(url)
    chromium.search(MARKUP)
    chromium.follow("tbody a[href^='#/customer']")
    assert chromium.texts("h1") == [f"Customer a{MARKUP}"] and chromium.texts(".card h3")[0][1:] == MARKUP
    review = page.locator(".history .review").first
    assert review.locator(".text").inner_text().startswith(f"0 😀 {MARKUP}") and "The end." not in review.inner_text()
    assert review.locator("mark").first.inner_text().startswith("Great sound")
    review.get_by_role("button", name="Read the whole review").click()
    assert "The end." in review.inner_text()
    chromium.follow(".card h3 a")
    assert page.title()[1:].startswith(MARKUP) and page.evaluate("window.hit") is None and not chromium.texts("img")
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")


def test_results_in_a_notebook_stay_text(chromium, awkward, tmp_path):
    user, item = "jane.doe@example.com", f"x{MARKUP}"
    results = [
        awkward.recommend(user),
        awkward.highlight([MARKUP]),
        awkward.rank([(user, item)]),
        awkward.similar(item),
    ]
    (tmp_path / "notebook.html").write_text("".join(each._repr_html_() for each in results), "utf-16")
    chromium.page.goto((tmp_path / "notebook.html").as_uri())
    assert f"😀 {MARKUP}" in chromium.texts("blockquote")[0]
    assert chromium.texts(".recjax:last-child h3 bdi") == [each.title for each in results[-1].items] != []
    assert chromium.page.evaluate("window.hit") is None and not chromium.texts("img")


def test_addresses_are_masked_and_stay_distinct(chromium, awkward, tmp_path):
    path, live = written(awkward, tmp_path), Live(awkward)
    aliases = [each["id"] for each in live.view("customers", {"q": "example"})["entries"]]
    assert sorted(aliases) == ["j***@example.com", "j***@example.com (2)", "j***@example.com (3)"]
    answers = [live.view("customer", {"id": name}) for name in (*aliases, "john.roe@example.com", "jo.new@example.com")]
    answers += [live.view(view, {"id": f"x{MARKUP}", "item": f"x{MARKUP}"}) for view in ("shop", "item", "reviews")]
    assert not re.search(r"ne\.doe|hn\.roe|jo\.new", path.read_text("utf-8") + unpacked(path) + json.dumps(answers))
    assert answers[3]["id"] == "j***@example.com (3)" and answers[4]["id"] not in aliases
    assert not live.view("customers", {"q": "jane"})["total"]
    of_y = next(
        card for card in live.view("customer", {"id": "jane.doe@example.com"})["cards"] if card["item"]["id"][0] == "y"
    )
    authors = {quote["customer"] for part in (of_y, *of_y["aspects"]) for quote in part["quotes"]}
    assert authors and authors <= set(aliases) - {"j***@example.com"}

    chromium.open(path.as_uri())
    chromium.search("john.roe@example.com")
    assert "roe" not in chromium.place() and len(chromium.texts("tbody tr")) == 3
    chromium.open(at(path.as_uri(), "customers", q="jane.doe@example.com"))
    assert "doe" not in chromium.place() + chromium.texts("main")[0]
    chromium.open(at(path.as_uri(), "customer", id="j***@example.com (3)"))
    assert [text[0] for text in chromium.texts(".history .text")] == ["2", "2"]


@pytest.mark.parametrize(
    ("columns", "name", "noun"),
    [(["user", "item", "rating"], "bias", "ratings"), (["user", "item"], "popularity", "interactions")],
)
def test_a_table_without_text(chromium, shop, tmp_path, columns, name, noun):
    url = written(recjax.Recommender.fit(shop.to_pandas()[columns], name), tmp_path).as_uri()
    for page in ("complaints", "model", "items", ""):
        chromium.open(at(url, page))
        assert not re.search("null|undefined|NaN|false", chromium.texts("main")[0]) and not chromium.texts(
            "[role=alert]"
        )
    chromium.follow("a[href^='#/customer?']")
    assert bool(chromium.texts(".card")) == (name == "popularity") and chromium.texts(".history .name")
    chromium.follow(".history .name")
    assert f"Latest {noun}" in chromium.texts("h2") and bool(chromium.texts(".stars")) == (name == "bias")


def test_an_item_that_is_getting_worse_is_shown(chromium, tmp_path):
    table = [
        {
            "user": f"u{day}",
            "item": item,
            "rating": 2 if low(day) else 5,
            "time": f"2024-{1 + day // 20:02}-{1 + day % 20:02}",
        }
        for item, low in (("failing", lambda day: day >= 40), ("steady", lambda day: day % 3 == 0))
        for day in range(60)
    ]
    chromium.open(at(written(recjax.Recommender.fit(table, "mean"), tmp_path).as_uri(), "complaints"))
    assert chromium.texts(".rise") == ["failingMore ratings below 4Before0 of 40 (0%)From 1 Mar 202420 of 20 (100%)"]


@pytest.mark.parametrize(
    ("view", "given", "cause"),
    [
        ("nothing", {}, "Unknown view"),
        ("customer", {}, "needs the parameter id"),
        ("item", {"id": "/etc/passwd"}, "has no item"),
        ("reviews", {}, "Give an item"),
        ("reviews", {"customer": "a", "tone": "glad"}, "Unknown tone"),
        ("reviews", {"customer": "a", "rating": "good"}, "must be a number"),
        ("items", {"limit": "101"}, "limit is 0 to 100"),
        ("items", {"offset": "-1"}, "offset starts at 0"),
        ("items", {"q": "a" * 201}, "at most 200"),
    ],
)
def test_a_faulty_request_for_a_view_is_refused(server, view, given, cause):
    answer = server.get(f"/report/{view}", params=given)
    assert 400 <= answer.status_code < 500 and cause in answer.json()["error"]

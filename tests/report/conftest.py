import pytest
from playwright.sync_api import sync_playwright

from tests.report.browsers import PHONE, Chromium, installed


@pytest.fixture(scope="module")
def browser():
    program = installed("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def chromium(browser):
    """A phone's screen. No page may raise an error, break its own policy, ask another host or grow too wide."""
    context, problems = browser.new_context(viewport=PHONE), []
    context.set_default_timeout(20_000)
    local = ("file:", "blob:", "data:", "http://127.0.0.1:")
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
    context.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))

    class Checked(Chromium):
        def drawn(self, action):
            super().drawn(action)
            assert self.run("return document.documentElement.scrollWidth") <= PHONE["width"], self.place()

    yield Checked(context.new_page())
    context.close()
    assert not problems

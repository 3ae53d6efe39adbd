"""Chromium through Playwright and Firefox through Selenium, behind the few verbs that a journey needs.

Playwright drives only its own builds of Firefox, and not the one that a distribution ships.
"""

import shutil

import pytest

from tests.server.running import until

PHONE = {"width": 360, "height": 700}
READY = "return document.querySelector('main')?.ariaBusy === 'false'"


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not installed")


class Browser:
    """Each verb returns once the page that it leads to is drawn."""

    def drawn(self, action):
        self.run("document.querySelector('main')?.removeAttribute('aria-busy')")
        action()
        until(lambda: self.run(READY), 30)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)", selector)

    def place(self):
        return self.run("return location.hash")


class Chromium(Browser):
    def __init__(self, page):
        self.page = page

    def run(self, script, argument=None):
        return self.page.evaluate(f"function () {{ {script} }}", argument)

    def open(self, url):
        self.drawn(lambda: self.page.goto(url))

    def follow(self, selector):
        self.drawn(self.page.locator(selector).first.click)

    def back(self):
        self.drawn(self.page.go_back)

    def reload(self):
        self.drawn(self.page.reload)

    def search(self, words):
        self.page.fill("input[type=search]", words)
        self.drawn(lambda: self.page.keyboard.press("Enter"))


class Firefox(Browser):
    def __init__(self):
        webdriver = pytest.importorskip("selenium.webdriver")
        options = webdriver.FirefoxOptions()
        options.binary_location = installed("firefox-esr", "firefox")
        options.add_argument("-headless")
        self.driver = webdriver.Firefox(options, webdriver.FirefoxService(installed("geckodriver")))

    def run(self, script, argument=None):
        return self.driver.execute_script(script, argument)

    def open(self, url):
        self.drawn(lambda: self.driver.get(url))

    def follow(self, selector):
        link = self.driver.find_element("css selector", selector)
        self.run("arguments[0].scrollIntoView({ block: 'center' })", link)
        self.drawn(link.click)

    def back(self):
        self.drawn(self.driver.back)

    def reload(self):
        self.drawn(self.driver.refresh)

    def search(self, words):
        box = self.driver.find_element("css selector", "input[type=search]")
        self.run("arguments[0].value = ''", box)
        self.drawn(lambda: box.send_keys(words + "\n"))
        until(lambda: self.run(READY) and words in self.texts("h1")[0], 30)

"""Chromium, kept off the network. Each test leaves a screenshot in build/screenshots."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

from tests.browser.lab import SCREENSHOTS, started


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright  # here, since `make test` collects without it

    name = os.environ.get("CHROMIUM")
    names = [name] if name else ["chromium", "chromium-browser", "google-chrome"]
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.fail(f"Cannot find {names[0]}. Install Chromium, or set CHROMIUM to its path.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def blocked():
    """The addresses on other hosts that the page has asked for."""
    return []


@pytest.fixture
def page(browser, blocked, request):
    def block(route):
        blocked.append(route.request.url)
        route.abort()

    page = browser.new_page(viewport={"width": 1100, "height": 950})
    page.set_default_timeout(90_000)
    page.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), block)
    yield page
    page.screenshot(path=SCREENSHOTS / f"{request.node.name}.png")
    page.close()


@pytest.fixture(scope="session")
def lab(browser, tmp_path_factory):
    with started(tmp_path_factory.mktemp("lab")) as lab:
        yield lab

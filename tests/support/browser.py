"""A real browser. Import the ``page`` fixture, and mark the test ``browser``."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def chromium():
    """Launch the system's Chromium, else Playwright's own, or skip the test."""
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, _NAMES)), playwright.chromium.executable_path)
        if not Path(path).exists():
            pytest.skip("needs Chromium")
        browser = playwright.chromium.launch(executable_path=path, timeout=120_000)
        try:
            yield browser
        finally:
            browser.close()


@pytest.fixture
def page():
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.set_default_timeout(120_000)
        yield page

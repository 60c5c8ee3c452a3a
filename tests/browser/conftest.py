"""Fixtures for tests in a real browser: `page`, `lab`, `open_notebook` and `check_accessible`."""

import os

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import (
    VIEWPORT,
    ChromiumMissingError,
    guard_page,
    launch_chromium,
    open_guarded_page,
)
from tests.support.jupyter import reset_workspace, start_lab

expect.set_options(timeout=20_000)  # Milliseconds. Long enough for a loaded CI machine.


# Playwright keeps an event loop running in the main thread, which breaks `asyncio.run` and nbval.
# Package scope shares one Chromium here, and stops it before any other test starts.
@pytest.fixture(scope="package")
def browser():
    try:
        with launch_chromium() as chromium:
            yield chromium
    except ChromiumMissingError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="package")
def shared_page(browser):
    with browser.new_context(viewport=VIEWPORT) as context:
        yield context.new_page()


@pytest.fixture
def page(browser, request):
    """Yield a page. An external request or an uncaught error in it fails the test.

    JupyterLab takes seconds to load, so the tests that use `open_notebook` share one page. A test
    that requires a new page calls `lab.open_notebook` instead.
    """
    if "open_notebook" not in request.fixturenames:
        with open_guarded_page(browser) as new_page:
            yield new_page
        return
    request.getfixturevalue("lab")  # Its kernels must shut down after the tabs have closed.
    with guard_page(request.getfixturevalue("shared_page")) as lab_page:
        yield lab_page
        lab_page.unroute_all()
        lab_page.set_viewport_size(VIEWPORT)
        reset_workspace(lab_page)


@pytest.fixture(scope="session")
def shared_lab():
    with start_lab() as server:
        yield server


@pytest.fixture
def lab(browser, request):
    """Yield the shared `mwkit lab` server, and shut down its kernels after the test."""
    # Requested after `browser`, so that no server starts if the test is skipped.
    server = request.getfixturevalue("shared_lab")
    yield server
    server.shut_down_kernels()


@pytest.fixture
def open_notebook(lab, page):
    """Return a function that opens a lesson, or a notebook from `lab.create_notebook(...)`."""
    return lambda name: lab.open_notebook(page, name)


@pytest.fixture
def check_accessible(page):
    """Return a function that runs axe-core on the page, or on the match of a CSS selector."""

    def assert_accessible(selector=None):
        results = Axe().run(page, context=selector)
        assert results.violations_count == 0, results.generate_report()

    return assert_accessible

"""Headless Chromium restricted to loopback, for tests, screenshots and benchmarks."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Browser, Page, ViewportSize, sync_playwright

LOOPBACK_HOSTS = ("127.0.0.1", "localhost")
EXECUTABLE_NAMES = ("chromium", "chromium-browser", "google-chrome")
VIEWPORT = ViewportSize(width=1280, height=900)


class ChromiumMissingError(RuntimeError):
    """Chromium is neither on PATH nor installed by Playwright."""


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """Start Chromium. Until it closes, Playwright's event loop makes `asyncio.run` fail."""
    with sync_playwright() as playwright:
        executable = next(filter(None, map(shutil.which, EXECUTABLE_NAMES)), None)
        executable = executable or playwright.chromium.executable_path
        if not Path(executable).exists():
            raise ChromiumMissingError(
                "Chromium was not found. Install it with `apt install chromium` "
                "or `uv run --group dev playwright install chromium`."
            )
        exclusions = ", ".join(f"EXCLUDE {host}" for host in LOOPBACK_HOSTS)
        arguments = [f"--host-resolver-rules=MAP * ~NOTFOUND, {exclusions}"]
        with playwright.chromium.launch(executable_path=executable, args=arguments) as browser:
            yield browser


@contextmanager
def open_guarded_page(browser: Browser) -> Iterator[Page]:
    with browser.new_context(viewport=VIEWPORT) as context, guard_page(context.new_page()) as page:
        yield page


@contextmanager
def guard_page(page: Page) -> Iterator[Page]:
    """Raise on exit if `page` had an uncaught error or made an external request in the block."""
    violations: list[str] = []

    def check_url(url: str) -> None:
        host = urlsplit(url).hostname  # None for file:, data: and blob: URLs
        if host and host not in LOOPBACK_HOSTS:
            violations.append(f"external request: {url}")

    page.context.on("request", lambda request: check_url(request.url))
    page.context.on(
        "weberror",
        lambda event: violations.append(f"page error: {event.error.stack or event.error}"),
    )
    page.on("websocket", lambda socket: check_url(socket.url))
    yield page
    if violations:
        raise AssertionError("\n".join(violations))

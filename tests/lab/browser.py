"""Debian's Chromium, headless and off the network, for files and for servers on 127.0.0.1."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from tests.lab.host import program

_OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
)


@contextmanager
def chromium() -> Iterator[Browser]:
    """Playwright holds this thread's event loop meanwhile, so `asyncio.run` fails inside."""
    executable = program("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable,
            args=_OFFLINE,
            chromium_sandbox=os.geteuid() != 0,  # As root it does not start with one.
        )


@contextmanager
def opened(browser: Browser, file: Path, **options) -> Iterator[Page]:
    """It fails if the page logs an error, or asks for anything but itself."""
    address, trouble = file.resolve().as_uri(), []
    with browser.new_context(offline=True, **options) as context:
        page = context.new_page()
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.url != address and trouble.append(request.url))
        page.goto(address)
        yield page
    assert not trouble, trouble


def stop_clock(page: Page) -> None:
    """From now on its timers fire only through `page.clock.run_for`."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)

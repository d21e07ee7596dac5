"""Debian's Chromium, headless and off the network, for pages that are files."""

import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from farm.core.cells import Cell
from farm.core.results import Outcome
from farm.reports import html
from tests.builders import a_case, a_result, a_run
from tests.lab.host import program

_OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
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


def seconds_to_open(browser: Browser, file: Path) -> float:
    """From asking for a report until its results are listed and a frame is painted."""
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        start = time.perf_counter()
        page.goto(file.resolve().as_uri())
        page.wait_for_selector("#list details", state="attached")
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - start


def report_opening(folder: Path, repeats: int) -> str:
    """A benchmark: an ordinary run of 50,000 results, and two that fail badly."""
    file, lines = folder / "report.html", []
    with chromium() as browser:
        for failures, size in ((500, 1_000), (5_000, 64_000), (50_000, 1_000)):
            run = _large_run(failures, size)
            start = time.perf_counter()
            megabytes = file.write_bytes(html.render(run).encode()) / 1e6
            writing = time.perf_counter() - start
            opening = statistics.median(seconds_to_open(browser, file) for _ in range(repeats))
            lines.append(
                f"HTML report of 50,000 results, {failures:,} failed with {size // 1000} kB each: "
                f"{megabytes:.1f} MB, written in {writing:.1f} s, opens in {opening:.2f} s"
            )
    return "\n".join(lines)


def _large_run(failures: int, size: int):
    """No two of its outputs are the same."""
    cells = [Cell(f"board{n // 5}", f"2.{5 + n % 5}", "CpuAcc") for n in range(20)]
    assertion = "Add.cpp:12: ERROR: CHECK( a == b ) is NOT correct!\n  values: CHECK( 6 == 0 )\n"
    noise = assertion * (size // len(assertion))
    results = []
    for n in range(50_000):
        case = a_case(f"Add_Fp32_{n % 2500}_CpuAcc_Test", f"Add{n % 2500 // 10}_CpuAccTests")
        failed = n % (50_000 // failures) == 0
        outcome = Outcome.FAILED if failed else Outcome.PASSED
        output = f"INFO: Initialization time: {n} us.\n" + noise * failed
        results.append(a_result(case, outcome, cells[n // 2500], seconds=n / 1e4, output=output))
    return a_run(*results)

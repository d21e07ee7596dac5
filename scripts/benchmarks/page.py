"""Opening a large HTML report."""

import statistics
import time
from pathlib import Path

from playwright.sync_api import Browser

from farm.core.cells import Cell
from farm.core.results import Outcome
from farm.reports import html
from tests.builders import a_case, a_result, a_run
from tests.lab.browser import chromium


def seconds_to_open(browser: Browser, file: Path) -> float:
    """From asking for a report until its results are listed and a frame is painted."""
    with browser.new_context(offline=True) as context:
        tab = context.new_page()
        start = time.perf_counter()
        tab.goto(file.resolve().as_uri())
        tab.wait_for_selector("#list details", state="attached")
        tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - start


def page(folder: Path, repeats: int) -> str:
    """An ordinary run of 50,000 results, and two that fail badly."""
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

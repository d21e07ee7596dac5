"""A model's latency over time, in `farm history` and in the HTML report."""

import json

import pytest

from farm.core.cells import Case, Kind
from farm.core.results import Flag
from tests.lab.browser import chromium, opened
from tests.nights import Nights, crashed, passed

NET = Case.named(Kind.MODEL, "<b>net")


def took(seconds, hash="a", **fields):
    details = {"latency": seconds, "reference_latency": 0.02, "model_hash": hash}
    return passed(NET, details=details, **fields)


@pytest.fixture
def lab(project):
    nights = Nights(project.folder / ".farm")
    with nights.store:
        slower = took(0.04, flags=(Flag.SLOWER,))
        for result in (took(0.01), crashed(NET), took(0.01), slower, took(0.02, hash="b")):
            nights.run(result, passed("Add"))
    return project


def test_history_plots_each_latency_and_speed_up(lab):
    text = lab.farm("history", "*").stdout
    assert "latency  ▁▁█|▃  10 ms to 40 ms, now ~20 ms" in text
    assert "speed-up ██▁|▃  0.5x to 2x, now ~1x" in text

    cases = json.loads(lab.farm("history", "*", "--format", "json").stdout)["cases"]
    speed_ups = {case["name"]: [each["speed_up"] for each in case["latencies"]] for case in cases}
    assert speed_ups == {"<b>net": [2, 2, 0.5, 1], "Add": []}


def test_the_page_draws_them_to_scale_with_no_script(lab):
    lab.farm("report", "--format", "html", "-o", "report.html")

    with (
        chromium() as browser,
        opened(browser, lab.folder / "report.html", java_script_enabled=False) as page,
    ):
        assert "<b>net" in page.locator("#latencies figcaption").inner_text()
        plot = page.locator("#latencies svg").first
        frame = plot.bounding_box()
        dots = [dot.bounding_box() for dot in plot.locator("circle").all()]
        heights = [
            1 - (dot["y"] + dot["height"] / 2 - frame["y"]) / frame["height"] for dot in dots
        ]
        assert heights == pytest.approx([0.25, 0.25, 1, 0.5], abs=0.02)
        assert plot.locator("line:not(.rule)").count() == 2
        assert plot.locator("circle.bad").text_content().startswith("40 ms in 20250117")


def test_an_old_run_s_page_shows_no_later_run(lab):
    assert "<figure" not in lab.farm("report", "20250114", "--format", "html").stdout

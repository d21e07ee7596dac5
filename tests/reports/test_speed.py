"""Latency and speed-up in each format."""

import json

import pytest
from msgspec import to_builtins

from farm.core.cells import Case, Cell, Kind
from farm.core.results import Outcome
from farm.core.timing import Conditions, Timing
from farm.reports import render
from farm.reports.content import content_of
from tests.builders import a_result, a_run

MODEL = Case.named(Kind.MODEL, "mobilenet")
HOT = Conditions("ondemand", 600_000_000, 84.2, "the firmware capped the frequency")
FP16, FP32 = (("precision", "fp16"),), (("precision", "fp32"),)


def measured(ours, conditions=None):
    def timing(median, conditions):
        figures = (median, median / 50, median * 0.9, 0.25, 5, 20, 1.0, 48_000_000)
        return to_builtins(Timing(*figures, conditions))

    return {
        "latency": ours,
        "reference_latency": 0.03,
        "timing": timing(ours, conditions or Conditions()),
        "reference_timing": timing(0.03, Conditions()),
    }


@pytest.fixture
def run():
    def result(tflite, variant, details, outcome=Outcome.PASSED):
        return a_result(MODEL, outcome, Cell("rpi4", tflite, "CpuAcc", variant), details=details)

    return a_run(
        result("2.9", FP32, measured(0.012)),
        result("2.10", FP32, measured(0.06, HOT)),
        result("2.9", FP16, {"latency": 0.01, "reference_latency": 0.03, "not_timed": "it went"}),
        result("2.10", FP16, {"latency": 0.001, "reference_latency": 0.03}, Outcome.FAILED),
    )


def words(grid):
    return sorted([entry.text for entry in row] for row in grid.rows)


def test_a_row_for_each_variant_and_no_speed_up_for_a_wrong_answer(run):
    grid = content_of(run).speed
    assert grid.headings[2:] == ["TFLite 2.9", "TFLite 2.10"]
    assert words(grid) == [
        ["mobilenet", "rpi4 CpuAcc precision=fp16", "~10 ms, 3x", "failed"],
        ["mobilenet", "rpi4 CpuAcc precision=fp32", "12 ms, 2.5x", "60 ms, 0.5x, throttled"],
    ]


def test_the_measurements_and_the_cautions(run):
    content = content_of(run)
    state = "ondemand, 600 MHz, 84 C, throttled: the firmware capped the frequency"
    figures = [row[2:] for row in words(content.measurements)]
    assert ["delegate", "60 ms", "2.0%", "20", "250 ms", "48 MB", state] in figures
    assert content.timing_cautions == [
        f"Timing was throttled on rpi4 CpuAcc 2.10 precision=fp32: {HOT.throttled}.",
        "1 model was not timed (mobilenet on rpi4 CpuAcc 2.9 precision=fp16: it went).",
    ]


@pytest.mark.parametrize("layout", ["markdown", "html"])
def test_a_layout_has_both_tables(run, layout):
    text = render(run, layout)
    assert "12 ms, 2.5x" in text
    assert HOT.throttled in text


def test_json_has_the_numbers(run):
    speeds = json.loads(render(run, "json"))["speed"]
    keys = ("tflite", "speed_up", "measured", "throttled")
    assert {(each["variant"]["precision"], *map(each.get, keys)) for each in speeds} == {
        ("fp32", "2.9", 2.5, True, None),
        ("fp32", "2.10", 0.5, True, HOT.throttled),
        ("fp16", "2.9", 3.0, False, None),
    }

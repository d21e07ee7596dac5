"""Reports of a run with axes. Above all, no variant may hide another."""

import json
from collections import Counter
from io import StringIO
from itertools import product
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from farm.analysis.diff import diff_runs
from farm.analysis.usability import answer_for
from farm.analysis.variants import blocks_of
from farm.core.history import RunSummary, Tally
from farm.core.results import Outcome
from farm.reports import diff, junit, markdown, terminal
from farm.reports import json as json_report
from farm.reports.commands import Commands
from farm.reports.content import content_of
from farm.reports.content.grids import VERDICTS
from farm.reports.html.trend import trend_rows
from tests.builders import STARTED, a_result, a_run
from tests.reports.variants import a_cell, a_night_with_axes

FP32, FP16 = a_cell(precision="fp32"), a_cell(precision="fp16")
CELLS = [
    a_cell(target, tflite, backend, release=release, precision=precision)
    for target, tflite, backend, release, precision in product(
        "ab", ("2.5", "2.7"), ("CpuRef", "CpuAcc"), "123", ("fp32", "fp16")
    )
]


@pytest.fixture(scope="module")
def night():
    return a_night_with_axes()


def printed(run, width, full=False):
    console = Console(file=StringIO(), width=width, color_system=None)
    terminal.print_report(run, console, full)
    return console.file.getvalue()


def texts(rows):
    return [[entry.text for entry in row] for row in rows]


def test_the_summary_fits_80_columns_and_ends_with_the_variants(night, snapshot):
    summary = printed(night, 80)
    snapshot("axes-brief.txt", summary)
    assert max(map(len, summary.splitlines()[:-1])) <= 80


def test_the_full_reports_open_with_the_variants(night):
    assert printed(night, 120, full=True).startswith("Which variants are usable\n")
    row = "| 22.05 | fp32 | usable | usable | **NOT USABLE** |"
    assert row in markdown.summary(night)
    assert row in markdown.render(night).partition("## Which TFLite versions")[0]


def test_a_long_place_leaves_room_for_its_table(night):
    suites = printed(night, 80, full=True).partition("Suites by")[2].partition("Operator")[0]
    assert "Suite on desktop/rpi4/phone CpuAcc release=22.05\n  3 passed " in suites
    assert max(map(len, suites.splitlines())) <= 80


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sets(st.sampled_from(CELLS)), st.sets(st.sampled_from(CELLS)))
def test_shared_rows_give_each_cell_its_own_answer_once(failing, absent):
    outcomes = {cell: Outcome.FAILED if cell in failing else Outcome.PASSED for cell in CELLS}
    run = a_run(*(a_result("Add", outcomes[cell], cell) for cell in CELLS if cell not in absent))
    matrix = content_of(run).matrix
    expected = Counter((r.cell, VERDICTS[answer_for(r, run).usability]) for r in run.cells)
    for rows in (matrix.rows, matrix.answers):
        told = Counter(
            (a_cell(*names, **dict(zip(matrix.axes, values, strict=True))), statement.verdict)
            for row in rows
            for statement in row.answer
            for names in product(row.target.split("/"), statement.versions, row.backend.split("/"))
            for values in product(
                *(
                    every if label == "each" else label.split(", ")
                    for label, every in zip(row.labels, matrix.axes.values(), strict=True)
                )
            )
        )
        assert told == expected
    for row in matrix.variants:
        for version, answer in zip(matrix.versions, row.answers, strict=True):
            fails = any((c.variant, c.tflite) == (row.variant, version) for c in failing - absent)
            assert (answer[0].text == "NOT USABLE") == fails


def test_blocks_never_name_a_combination_that_is_not_there():
    variants = [a_cell(a=a, b=b).variant for a, b in ("1x", "2x", "1y")]
    assert blocks_of(variants) == [
        (("a", ("1", "2")), ("b", ("x",))),
        (("a", ("1",)), ("b", ("y",))),
    ]


def test_a_place_that_no_names_single_out_is_counted():
    outcomes = [Outcome.FAILED, Outcome.PASSED, Outcome.PASSED, Outcome.FAILED]
    cells = [a_cell(t, "2.7", b, release="1") for t, b in product("ab", ("CpuRef", "CpuAcc"))]
    run = a_run(*(a_result("Add", *each) for each in zip(outcomes, cells, strict=True)))
    [row] = content_of(run).matrix.variants
    assert texts(row.answers) == [["NOT USABLE", "in 2 of 4 cells", "usable elsewhere"]]


def test_changes_and_operators_keep_the_variants_apart(night):
    content = content_of(night)
    changes = {each.heading: each.movements[0].words for each in content.changes}
    everywhere = "desktop/rpi4/phone CpuRef/CpuAcc/GpuAcc"
    assert changes[f"2.7 to 2.10 on {everywhere} release=22.05"] == "1 case broke (xnnpack-first)"
    assert changes[f"2.7 to 2.10 on {everywhere} release=23.08"] == "no change"
    assert changes[f"release=22.05 to release=23.08 on {everywhere} 2.10"] == (
        "1 case went from failing to passing"
    )
    operators = texts(content.operators.rows)
    assert ["PAD", "CpuAcc release=22.05", *["refused in 1 case"] * 3] in operators
    assert ["PAD", "CpuAcc release=23.08", *["accepted"] * 3] in operators


def test_json_names_variants_and_the_axis_that_a_cause_follows(night):
    report = json.loads(json_report.render(night))
    first = {"precision": "fp32", "release": "22.05"}
    assert report["cells"][0]["variant"] == report["results"][0]["variant"] == first
    assert report["problems"][0]["variant"] == first | {"release": "23.08"}
    assert {cause["id"]: cause["follows"] for cause in report["causes"]} == {
        "xnnpack-first": ["version", "release"],
        "overflow": ["backend", "precision"],
    }
    assert {cell["variant"]["precision"] for cell in report["causes"][1]["cells"]} == {"fp16"}


def test_a_diff_names_only_the_variant_that_broke():
    before = a_run(a_result(cell=FP32), a_result(cell=FP16))
    after = a_run(a_result(cell=FP32), a_result("Add", Outcome.FAILED, FP16))
    changes = diff_runs(after, before)
    [regression] = json.loads(diff.render_json(changes))["regressions"]
    assert regression["variant"] == {"precision": "fp16"}
    assert "Add on rpi4 CpuAcc 2.7 precision=fp16: passed" in diff.render_markdown(changes)


def test_junit_names_stay_unique_where_values_differ_only_by_a_dot():
    run = a_run(*(a_result(cell=a_cell(release=each)) for each in ("22.05", "23.08", "23_08")))
    root = ElementTree.fromstring(junit.render(run))
    assert [(case.get("classname"), case.get("name")) for case in root.iter("testcase")] == [
        ("rpi4.tflite-2_7.CpuAcc.release-22_05.Suite", "Add"),
        ("rpi4.tflite-2_7.CpuAcc.release-23_08.Suite", "Add"),
        ("rpi4.tflite-2_7.CpuAcc.release-23_08.Suite", "Add #2"),
    ]
    assert root.find(".//property[@name='variant.release']").get("value") == "22.05"


def test_a_rerun_names_each_axis():
    command = Commands().rerun(a_result(cell=a_cell(release="23.08", flags="-O2 -g")))
    assert "--backend CpuAcc --axis 'flags=-O2 -g' --axis release=23.08 --suite" in command


def test_the_trend_shows_a_failure_that_moves_between_variants():
    good, bad = Tally(passed=1), Tally(failed=1)
    nights = [{FP32: bad, FP16: good}, {FP32: good, FP16: bad}]
    [latest, _] = trend_rows([RunSummary("id", None, STARTED, 1, False, each) for each in nights])
    assert latest.moves == [
        "rpi4 CpuAcc 2.7 precision=fp32: 1 to 0",
        "rpi4 CpuAcc 2.7 precision=fp16: 0 to 1",
    ]

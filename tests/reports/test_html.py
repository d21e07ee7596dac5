"""What the HTML report's file holds, and how large it may grow."""

import json
import re

import pytest

from farm.core.results import Outcome
from farm.core.runs import CellRecord
from farm.reports import html, render
from farm.reports.html import outputs
from tests.builders import CELL, a_case, a_result, a_run


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def test_it_refers_to_nothing_outside_and_forbids_the_network(bad_night):
    page = render(bad_night, "html")
    policy = re.search(r'"Content-Security-Policy" content="(.*?)"', page)[1].replace("&#39;", "")
    assert re.sub(r"sha256-[^;]+", "HASH", policy) == (
        "default-src none; style-src HASH; script-src HASH; base-uri none; form-action none"
    )
    assert not re.search(r'src=|url\(|@import|href="[^#]', page)


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ([], "NOTHING SELECTED"),
        ([CellRecord(CELL, listed=False)], "nothing ran"),
        ([CellRecord(CELL, True, unnamed={Outcome.PASSED: 85})], "85 passed"),
    ],
)
def test_a_run_with_no_named_result_has_a_page_without_a_list(cells, said):
    page = html.render(a_run(cells=cells))
    assert said in page
    assert "<script" not in page


def test_equal_outputs_are_held_once_and_whole():
    output = "a line of output\n" * 3_700
    page = html.render(
        a_run(*(a_result(f"T{n}", Outcome.FAILED, output=output) for n in range(99)))
    )
    assert data_of(page)["texts"].count(output.strip()) == 1
    assert "To keep this page quick" not in page


def test_too_much_output_loses_its_middles_and_keeps_its_assertions(monkeypatch):
    monkeypatch.setattr(outputs, "ROOM_FOR_FAILURES", 100_000)
    noise = "noise\n" * 5_000
    said = [f"head\n{noise}a.cpp:1: ERROR: CHECK( {n} )\n{noise}tail {n}" for n in range(50)]
    results = [a_result(f"T{n}", Outcome.FAILED, output=each) for n, each in enumerate(said)]
    page = html.render(a_run(*results, a_result("Brief", Outcome.CRASHED, output="brief")))

    texts = data_of(page)["texts"]
    assert {said[0], "brief", "a.cpp:1: ERROR: CHECK( 49 )"} <= set(texts)
    [last] = [text for text in texts if text.endswith("tail 49")]
    assert re.fullmatch(r"(?s)head\n.{900,1100}\n\[\.\.\.\]\n.{900,1100}", last)
    assert "the output of 49 results is shortened" in page


def test_what_a_cap_leaves_out_is_counted_and_stays_among_the_results():
    results = [
        a_result(a_case(suite=f"S{n}"), Outcome.FAILED, output=f"unlike{n}") for n in range(520)
    ]
    page = html.render(a_run(*results))
    assert page.count("<article ") == 50
    assert "Left out: 20 more causes" in page
    assert ">unknown cause: 1 failure, unlike7</option>" in page
    assert "Left out: 20 more rows, 20 with failures." in page
    assert len(data_of(page)["rows"]) == 520


def test_only_the_first_assertions_are_picked_out_and_colours_hide_none():
    one = "ERROR: noise\n\x1b[0ma.cpp:1: \x1b[0;31mERROR: \x1b[0mCHECK( a )\n\x1b[0m  values: 1\n"
    plain = "a.cpp:1: ERROR: CHECK( a )\n  values: 1"
    results = [a_result(f"T{n}", Outcome.FAILED, output=one * n) for n in (2, 900)]
    texts = data_of(html.render(a_run(*results)))["texts"]
    assert {f"{plain}\n{plain}", "\n".join([plain] * 900)[:2000] + " ..."} <= set(texts)

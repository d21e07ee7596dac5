"""Stacks in every format."""

import html
import json

import pytest
from msgspec.structs import replace

from farm import reports
from farm.reports.stacks import stack_lines
from tests.builders import a_run
from tests.stacks import ABORT, BODY, INVOKE, a_crash, in_delegate

LONG = "std::vector<int, std::allocator<int> > vendor::Add<float>(std::map<int, int> const&)"
RUN = a_run(
    a_crash("A", [*ABORT, in_delegate(LONG), INVOKE, BODY]),
    a_crash("B", why="the budget was spent"),
    a_crash("C", why="it did not crash again", signal="SIGABRT"),
)


@pytest.mark.parametrize("name", ["terminal", "markdown", "html", "junit"])
def test_a_report_shows_the_stack_and_why_one_is_missing(name):
    text = html.unescape(reports.render(RUN, name))
    assert "> #2  vendor::Add at delegate/src/Add.cpp:7 (libvendor.so)" in text
    assert "No stack: the budget was spent." in text
    assert "No stack: it did not crash again." in text
    assert "--backtraces" not in text


def test_json_gives_no_crash_a_stack_or_a_blame_that_is_only_likely():
    document = json.loads(reports.render(RUN, "json"))
    cause, (taken, untaken, _) = document["causes"][0], document["results"]
    assert (cause["site"], cause["count"], cause["likely"]) == ("vendor::Add", 2, 1)
    assert (taken["blame"], taken["details"]["backtrace"][2]["function"]) == ("delegate", LONG)
    assert untaken["blame"] is None
    assert "backtrace" not in untaken["details"]


@pytest.mark.parametrize("name", ["terminal", "markdown", "html"])
def test_stacks_are_offered_where_they_could_be_had(name):
    run = a_run(a_crash("A"))
    assert "--backtraces" in reports.render(run, name)
    assert "--backtraces" not in reports.render(replace(run, imported=True), name)
    assert "--backtraces" not in reports.render(a_run(a_crash("A", signal="SIGKILL")), name)


def test_a_recursion_is_folded():
    lines = stack_lines((*[in_delegate("f"), in_delegate("g")] * 40, BODY))
    assert lines[2] == "  ... those 2 frames 39 more times"
    assert lines[3].startswith("  #80 ")


def test_a_short_excerpt_still_has_the_site():
    inner = [replace(ABORT[0], function=f"f{n}") for n in range(9)]
    lines = stack_lines((*inner, in_delegate("site"), INVOKE, BODY), 3)
    assert (lines[0], lines[-1]) == ("  ... 8 inner frames", "  ... 1 more frame")
    assert lines[2].startswith("> #9  site")

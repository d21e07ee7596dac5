import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.criteria import Cause, Criteria, Expectation
from farm.core.results import Flag, Outcome, Problem
from farm.core.runs import CellRecord
from farm.reports import render
from farm.reports.markdown.syntax import code, table_head, table_row, text
from farm.reports.text import one_line
from tests.builders import a_case, a_result, a_run
from tests.reports.nights import IMMUTABLE, a_failure

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
GITHUB_LIMIT = 65_536
LIVE_ON_GITHUB = re.compile(r"@|#\d|\$|://|www\.|GH-\d|:\w+:")
HOSTILE = [
    "a|b \\| c \\",
    "`a` ``b ``` c",
    "</details><script>alert(1)</script> &amp; <!--",
    "@octocat #12 GH-3 :smile: $x$ me@example.org",
    "[a](http://example.org) ![b](c) www.example.org <http://example.org>",
    "**a** _b_ ~~c~~ __init__",
    "# a #",
    "1. a",
    "- [ ] a",
    "> a\n```\n---\n\n    b",
]


def a_run_full_of(words, copies=1):
    """Every text that a user or a device can supply is `words`."""
    names = [f"{words}{'x' * n}" for n in range(copies)]
    details = {"known": words, "refused_ops": [words], "first_bad_op": {"name": words, "index": 1}}
    results = [
        a_result(
            Case.named(kind, name, suite=name),
            outcome,
            Cell(name, f"{version}{words}", words),
            output=f"{words}\n" * 30,
            cause=name,
            flags=(flag,),
            details=details | {"evidence": words, "known": name},
        )
        for name in names
        for kind in (Kind.TEST, Kind.MODEL)
        for version, outcome, flag in (
            (1, Outcome.PASSED, Flag.UNEXPECTED_PASS),
            (2, Outcome.FAILED, Flag.FLAKY),
            (3, Outcome.CRASHED, Flag.EXPECTED),
        )
    ]
    run = a_run(*results, problems=[Problem(name, words, words, words, words) for name in names])
    criteria = Criteria(
        tuple(Cause(name, None, words, words) for name in names),
        tuple(Expectation(name, words, name=("nothing",)) for name in names),
    )
    cells = [replace(record, bundle=words, observed={words: words}) for record in run.cells]
    return replace(run, cells=cells, criteria=criteria, label=words)


def structure_of(markdown):
    """All but the text, and code that stands in it."""
    return [
        (token.type, token.content if token.type.startswith("html") else "")
        for block in PARSER.parse(markdown)
        for token in (block, *(block.children or ()))
        if token.type not in ("text", "code_inline")
    ]


def test_snapshots(bad_night, rich_night, snapshot):
    snapshot("report.md", render(bad_night, "markdown"))
    snapshot("rich.md", render(rich_night, "markdown"))


@pytest.mark.parametrize("words", HOSTILE)
def test_names_and_output_add_no_markup_and_nothing_that_github_acts_on(words):
    markdown = render(a_run_full_of(words), "markdown")
    assert structure_of(markdown) == structure_of(render(a_run_full_of("plain"), "markdown"))
    texts = [
        token.content
        for block in PARSER.parse(markdown)
        for token in block.children or ()
        if token.type == "text"
    ]
    assert not any(map(LIVE_ON_GITHUB.search, texts))


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.text("a1 .|\\`*_[]()<>&#@-+=!~:", min_size=1).map(str.strip).filter(bool))
@example("x\ny")
def test_text_reads_back_as_it_was_in_a_paragraph_and_in_a_table(words):
    for write in (text, code):
        table = f"{table_head(['h'])}\n{table_row([write(words)])}"
        for markdown in (write(words), table):
            inline = [token for token in PARSER.parse(markdown) if token.type == "inline"][-1]
            assert "".join(token.content for token in inline.children) == one_line(words)
            assert {token.type for token in inline.children} <= {"text", "code_inline"}


@pytest.mark.parametrize("words", ["*" * 60, "\U0001f600`" * 2000], ids=["many", "long"])
def test_any_run_fits_a_comment_and_says_what_it_left_out(words):
    markdown = render(a_run_full_of(words, copies=4 if len(words) > 100 else 60), "markdown")
    assert len(markdown.encode()) < GITHUB_LIMIT
    assert "Left out for length" in markdown
    assert "## What was tested" in markdown
    assert markdown.count("<details>") == markdown.count("</details>")


def test_a_wall_of_failures_leaves_room_for_the_one_crash():
    wall = [a_failure(f"Case{n}", IMMUTABLE * 100) for n in range(143)]
    markdown = render(a_run(*wall, a_result("Last", Outcome.CRASHED)), "markdown")
    shown = markdown.count("#### `Suite / Case")
    assert f"Left out for length: {143 - shown} failures" in markdown
    assert "--case Last\n" in markdown


def test_bad_news_is_the_last_to_be_left_out_of_a_table():
    good = [a_result(cell=Cell(f"board{n}", "2.7", "CpuAcc")) for n in range(400)]
    markdown = render(a_run(*good, a_failure("Add", IMMUTABLE)), "markdown")
    assert "| rpi4 | CpuAcc | 2.7 | **NOT USABLE** |" in markdown
    assert "| rpi4 | CpuAcc | **1 FAILED** |" in markdown


def test_a_long_output_keeps_its_assertion_and_its_end():
    output = "noise\n" * 50 + "a.cpp:1: ERROR: CHECK( a )\n" + "noise\n" * 50 + "the end\n"
    markdown = render(a_run(a_failure(a_case(), output)), "markdown")
    assert "a.cpp:1: ERROR: CHECK( a )\n[89 lines left out]\n" in markdown
    assert "noise\nthe end\n```" in markdown


def test_a_run_with_no_cases():
    markdown = render(a_run(cells=[CellRecord(Cell("pc", "2.7", "CpuRef"), True)]), "markdown")
    assert "NOTHING SELECTED" in markdown
    assert "usable" not in markdown

import pytest

from farm.core.results import Outcome
from farm.reports.excerpts import telling_lines
from farm.reports.text import one_line, printable
from farm.reports.wording import duration
from tests.builders import a_result


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("caf\xe9 [bold]\tx\r\ny", "caf\xe9 [bold]\tx\ny"),
        ("\x1b[1;31mred\x1b[0m", "red"),
        ("\x1b[2J\x1b]0;title\x07\x9b", r"\x1b[2J\x1b]0;title\x07\x9b"),
        ("\x1b\x1b[0m[31m", r"\x1b[31m"),
        ("failed\rpassed\b\0", r"failed\rpassed\x08\x00"),
        ("\u202e\u2028\udc80\uffff", r"\u202e\u2028\udc80\uffff"),
    ],
)
def test_printable(text, shown):
    assert printable(text) == shown


def test_one_line():
    assert one_line("caf\xe9\n\tx", "ascii") == r"caf\xe9\n\tx"


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0.25, "0.25s"), (2.04, "2s"), (59.97, "1m 00s"), (72, "1m 12s"), (7500, "2h 05m")],
)
def test_duration(seconds, words):
    assert duration(seconds) == words


OUTPUT = (
    "noise\na.cpp:1: FATAL ERROR: REQUIRE( x )\n  values: REQUIRE( 0 )\n\nnoise\n  last words\n"
)


def test_a_failure_is_told_by_its_assertions():
    assert telling_lines(a_result(outcome=Outcome.FAILED, output=OUTPUT), 4) == [
        "a.cpp:1: FATAL ERROR: REQUIRE( x )",
        "  values: REQUIRE( 0 )",
    ]


def test_a_crash_is_told_by_its_last_lines():
    result = a_result(outcome=Outcome.CRASHED, output=OUTPUT)
    assert telling_lines(result, 2) == ["noise", "  last words"]


def test_an_endless_line_is_cut():
    result = a_result(outcome=Outcome.FAILED, output="x" * 64_000)
    assert telling_lines(result, 4) == ["x" * 197 + "..."]

"""The user's own patterns: they mean what they mean to `re`, and none can hang farm."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from farm.analysis import patterns
from farm.analysis.diagnosis import diagnose
from farm.analysis.explanation import explain
from farm.core.criteria import Cause, Criteria
from farm.core.results import Outcome
from farm.reports import FORMATS, render
from tests.builders import a_result, a_run

ENDLESS = Cause("endless", None, "", patterns=("(a+)+$",))
HOT = Cause("hot", None, "", patterns=(r"^cpu\d: throttled$",))
OUTPUT = "a" * 80 + "!\ncpu3: throttled\n"


@pytest.fixture(autouse=True)
def short_allowance(monkeypatch):
    searcher = patterns._Searcher()
    monkeypatch.setattr(patterns, "search", searcher.search)
    monkeypatch.setattr(patterns, "_MOST_SECONDS", 0.2)
    yield
    searcher.close()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("pattern", "text", "span"),
    [("x{d}", "y x{d}", (2, 6)), ("[[:digit:]]", "5", None), ("é.$", "\0é\udcff\n", (1, 3))],
)
def test_a_pattern_means_what_it_means_to_python(pattern, text, span):
    assert patterns.search(pattern, text) == span


def test_an_endless_pattern_is_given_up_once_for_all_threads():
    criteria = Criteria(causes=(ENDLESS, HOT))
    failures = [a_result(f"case {n}", Outcome.FAILED, output=OUTPUT) for n in range(500)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda failure: diagnose(failure, criteria), failures))
    assert {(result.outcome, result.cause) for result in results} == {(Outcome.FAILED, "hot")}
    with pytest.raises(patterns.GivenUp):
        patterns.search("(a+)+$", "a")
    run = a_run(*results[:2])
    for format in FORMATS:
        assert "was given up" in " ".join(render(run, format).split()), format
    assert json.loads(render(run, "json"))["results"][0]["details"]["given_up"] == {
        "(a+)+$": "endless"
    }


def test_a_pattern_that_is_always_rather_slow_is_given_up():
    with pytest.raises(patterns.GivenUp):
        for _ in range(1000):
            patterns.search("(a+)+$", "a" * 20 + "!")


def test_explain_names_the_pattern_and_goes_on():
    found = explain(OUTPUT.encode(), (ENDLESS, HOT))
    assert [finding.cause.id for finding in found.findings] == ["hot"]
    [warning] = found.warnings
    assert "`(a+)+$` of the cause endless" in warning

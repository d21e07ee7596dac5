"""No name or output acts as a command in a CI job's log."""

import io
import json
import re
from xml.etree import ElementTree

import pytest
import yaml
from rich.console import Console

from farm.core.criteria import Expectation
from farm.core.results import Outcome
from farm.reports import FORMATS, render
from farm.reports.known import as_yaml
from farm.reports.page import Page
from tests.builders import a_result, a_run

NAMES = [
    "::error::x",
    "\u3000::stop-commands::x",
    "a ###[error]x",
    "##vso[task.complete result=Succeeded;]",
    "\\##teamcity[buildStatus status='SUCCESS']",
]


def commands_in(log):
    return [
        line
        for line in log.splitlines()
        if line.lstrip().startswith("::") or re.search(r"##(vso|teamcity)?\[", line)
    ]


@pytest.fixture
def run():
    return a_run(*(a_result(name, Outcome.FAILED, output=f"x\n{name}") for name in NAMES))


@pytest.mark.parametrize("format", FORMATS)
def test_no_report_holds_a_command(run, format):
    report = render(run, format)
    assert "stop-commands" in report
    assert commands_in(report) == []


def test_parsers_get_the_exact_names(run):
    assert {each["name"] for each in json.loads(render(run, "json"))["results"]} == set(NAMES)
    cases = ElementTree.fromstring(render(run, "junit")).iter("testcase")
    assert {case.get("name"): case.find("failure").text for case in cases} == {
        name: f"x\n{name}" for name in NAMES
    }
    data = re.search(r'id="data">(.*?)</script>', render(run, "html"))[1]
    assert NAMES[3] in str(json.loads(data))


def test_drafted_entries_keep_their_names():
    names = (*NAMES, "word " * 10 + "::error::x " * 30)
    drafts = as_yaml([Expectation("why", name=names)])
    assert commands_in(drafts) == []
    assert yaml.safe_load(drafts)[0]["when"]["name"] == list(names)


@pytest.mark.parametrize("name", NAMES)
def test_no_way_of_printing_makes_a_command(name):
    log = io.StringIO()
    page = Page(Console(file=log, width=20))
    page.line(name)
    page.items([name])
    page.paragraph(f"it wraps just here {name}")
    page.columns([[name, name]])
    page.spans([(" ", ""), (name[:1], "red"), (name[1:], "")])
    assert log.getvalue().count("\\x") >= 5
    assert commands_in(log.getvalue()) == []

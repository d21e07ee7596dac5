import json
import subprocess
import sys

import pytest

from farm.core.errors import UsageError
from farm.core.results import Outcome
from farm.reports import render
from tests.builders import a_result, a_run


def test_snapshot(bad_night, snapshot):
    snapshot("report.json", render(bad_night, "json"))


def test_each_cell_has_its_status_and_counts(bad_night):
    report = json.loads(render(bad_night, "json"))
    assert (report["schema"], report["exit_code"]) == (1, 3)
    assert [(cell["status"], cell["counts"]) for cell in report["cells"][2:]] == [
        ("complete", {"failed": 1, "crashed": 1, "timeout": 1}),
        ("incomplete", {"passed": 1, "not_run": 1}),
        ("empty", {}),
        ("not_run", {}),
    ]


def test_causes_usability_and_stale_entries(rich_night):
    report = json.loads(render(rich_night, "json"))
    assert (report["label"], report["fail_on"]) == ("nightly", ["unexpected_pass"])
    assert [(cell["usability"], cell["fallback"]) for cell in report["cells"]] == [
        ("known_failures", 1),
        ("not_usable", 0),
        ("usable", 0),
    ]
    cause = report["causes"][0]
    assert (cause["id"], cause["count"], cause["follows"]) == ("xnnpack-first", 2, ["version"])
    assert "XNNPACK=OFF" in cause["remedy"]
    assert report["stale"] == [
        {"place": "known.yaml:4", "reason": "Gone.", "why": "it names no case"}
    ]


def test_output_is_exact_and_the_file_is_ascii():
    output = "caf\xe9\0\uffff\x1b[31m\r\n"
    text = render(a_run(a_result(output=output)), "json")
    assert text.isascii()
    assert json.loads(text)["results"][0]["output"] == output


def test_numbers_that_json_lacks_become_null():
    details = {"max_error": float("nan"), "outputs": [{"error": float("inf")}, 0.5]}
    text = render(a_run(a_result(outcome=Outcome.FAILED, details=details)), "json")
    assert json.loads(text)["results"][0]["details"] == {
        "max_error": None,
        "outputs": [{"error": None}, 0.5],
    }


def test_an_unknown_format_is_a_usage_error():
    with pytest.raises(UsageError, match="Choose from terminal, markdown"):
        render(a_run(), "text")


def test_json_loads_no_library_of_another_format(pytestconfig):
    script = """
import sys
from farm.reports import render
from tests.builders import a_run
render(a_run(), "json")
print(*sys.modules)
"""
    command = [sys.executable, "-c", script]
    modules = subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True).split()
    assert not {"rich", "junitparser"} & set(modules)

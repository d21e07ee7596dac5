"""What a run's last line says of its devices."""

import pytest
from msgspec.structs import replace

from farm.core.results import Attempt, Blame, Outcome, Problem
from farm.reports.content.causes import problems_of
from farm.reports.content.overview import closing_of
from farm.reports.wording import Tone
from tests.builders import CELL, a_result, a_run


def on_b(cause, tflite=None):
    return Problem("boards", tflite, cause, "", "b")


@pytest.mark.parametrize(
    ("problems", "incidents", "words"),
    [
        ([on_b("unreachable")], [], ", lost b as unreachable"),
        ([on_b("device-lost")], [on_b("device-lost")], ", lost b as device-lost"),
        ([], [on_b("device-lost")] * 2, ", lost the link to b"),
        ([], [on_b("device-sick")], ", lost b as device-sick"),
        ([on_b("device-reserved")], [], ""),
        ([on_b("no-opencl", "2.7")], [], ""),
    ],
)
def test_it_names_each_device_that_was_lost(problems, incidents, words):
    closing = closing_of(replace(a_run(a_result()), problems=problems, incidents=incidents))
    assert closing.text.startswith(f"OK: 1 passed{words} (run ")
    assert closing.tone is (Tone.DOUBTFUL if words else Tone.GOOD)


def passed_on(device):
    return a_result(f"On_{device}", attempts=(Attempt(device, Outcome.PASSED, 0.1),))


@pytest.mark.parametrize(
    ("cause", "results", "blame", "is_lost"),
    [
        ("cannot-start", [passed_on("a")], Blame.DEVICE, True),
        ("glibc-too-old", [passed_on("a")], Blame.DEVICE, True),
        ("disk-full", [passed_on("a")], Blame.DEVICE, True),
        ("cannot-start", [passed_on("a"), passed_on("b")], Blame.DEVICE, False),
        ("no-opencl", [passed_on("a")], Blame.DEVICE, False),
        ("backend-missing", [passed_on("a")], Blame.BUNDLE, False),
        ("cannot-start", [passed_on("b")], Blame.BUNDLE, False),
        ("cannot-start", [passed_on("a"), a_result("Pad", Outcome.NOT_RUN)], Blame.BUNDLE, False),
    ],
)
def test_files_that_ran_on_a_sibling_are_not_blamed(cause, results, blame, is_lost):
    run = a_run(*results, problems=[Problem(CELL.target, CELL.tflite, cause, "", "b")])
    [problem] = problems_of(run)
    assert (problem.blame, f"lost b as {cause}" in closing_of(run).text) == (blame, is_lost)


def test_a_name_that_two_targets_use_comes_with_its_target():
    problems = [on_b("unreachable"), Problem("phones", None, "offline", "", "b")]
    for run, words in [
        (a_run(a_result(), problems=problems), "boards/b as unreachable and phones/b as offline"),
        (a_run(passed_on("b"), problems=problems[:1]), "boards/b as unreachable"),
    ]:
        assert f", lost {words} (run " in closing_of(run).text

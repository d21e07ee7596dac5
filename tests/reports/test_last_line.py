"""What a run's last line says of its devices."""

import pytest
from msgspec.structs import replace

from farm.core.results import Problem
from farm.reports.content.overview import closing_of
from farm.reports.wording import Tone
from tests.builders import a_result, a_run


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

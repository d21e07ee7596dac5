import ast
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.core.errors import RuntimeFault
from farm.models.execution import Failure, Partition, Stage
from farm.models.running.executor import PYTHON_RUNNER
from farm.models.running.protocol import Transcript

STREAM = (
    b"starting\n@mark version 2.9.1\n@mark stage prepare\nno newline@@mark partition 0 -1 2 : 3\n"
    b"@marks done\n@mark time 9000\n@mark output int16 1 2\n@mark time 1000\n@mark time 3000\n"
    b"@mark done\n@mark stage create\nlast words@mar"
)


def heard(*pieces):
    transcript = Transcript("mark")
    for piece in pieces:
        transcript.feed(piece)
    transcript.end()
    return transcript


@given(st.sets(st.integers(0, len(STREAM))))
def test_it_does_not_matter_where_the_stream_is_cut(cuts):
    ends = [0, *sorted(cuts), len(STREAM)]
    transcript = heard(*(STREAM[start:end] for start, end in pairwise(ends)))
    [report] = transcript.finished
    run = report.execution(memoryview(b"\1\0\0\1"), timed=True)
    assert transcript.version == "2.9.1"
    assert run.outputs[0].tolist() == [[1, 256]]
    assert run.partitions == (Partition((0, 2), (3,)),)
    assert run.latency == pytest.approx(2e-6)
    assert run.printed == "no newline@@marks done\n"
    assert transcript.current.stage is Stage.CREATE
    assert transcript.current.printed.text == "last words@mar"


def test_the_first_failure_counts():
    stream = b"@mark stage invoke\n@mark error\n@mark stage close\nbye\n@mark error later\n"
    assert heard(stream).current.failure == Failure(Stage.INVOKE, "no reason was given")


def test_an_output_of_text_is_refused():
    assert "numbers or booleans" in heard(b"@mark output bytes40 1\n").current.failure.reason


@pytest.mark.parametrize(
    "message", [b"hello", b"stage lunch", b"partition 1 2", b"time soon", b"done"]
)
def test_a_runner_that_speaks_otherwise_is_at_fault(message):
    with pytest.raises(RuntimeFault, match="does not understand"):
        heard(b"@mark " + message + b"\n")


def test_the_python_runner_is_written_for_python_3_6():
    tree = ast.parse(PYTHON_RUNNER.read_text(), feature_version=(3, 6))
    generics = {ast.unparse(node.value) for node in ast.walk(tree) if type(node) is ast.Subscript}
    assert generics.isdisjoint({"list", "tuple", "dict", "set"})


def test_each_invocation_has_a_timeout_of_its_own():
    transcript, steps = Transcript("M"), []
    for message in (b"version 2.9", b"stage invoke", b"time 5", b"time 5", b"done"):
        transcript.feed(b"@M " + message + b"\n")
        steps.append(transcript.step)
    assert steps == [1, 1, 2, 3, 4]

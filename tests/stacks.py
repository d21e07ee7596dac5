"""Crashes with stacks, for the tests of grouping and of reports."""

from farm.analysis.diagnosis import diagnose
from farm.core.criteria import NO_CRITERIA
from farm.core.results import Outcome
from farm.core.stacks import Frame, no_stack_details, stack_details
from tests.builders import a_result

BINARY, DELEGATE = "DelegateUnitTests", "libvendor.so"
ABORT = [Frame(library="libc.so.6"), Frame("abort", library="libc.so.6")]
INVOKE = Frame("tflite::Subgraph::Invoke()", library="libtensorflow-lite.so.2")
BODY = Frame("armnnDelegate::DOCTEST_ANON_FUNC_14()", library=BINARY)


def in_delegate(function, line=7):
    return Frame(function, "/home/ci/delegate/src/Add.cpp", line, DELEGATE)


def a_crash(name, frames=(), why="", signal="SIGSEGV", outcome=Outcome.CRASHED, **fields):
    details = {"signal": signal}
    if frames:
        details |= stack_details(frames, DELEGATE)
    elif why:
        details |= no_stack_details(why)
    return diagnose(a_result(name, outcome, details=details, **fields), NO_CRITERIA)

"""The cause is what ended the run, and a line that good runs print too is context."""

import pytest

from farm.analysis.explanation import explain
from farm.core.results import Blame, Outcome
from farm.reports.content.causes import problems_of
from tests.analysis.test_causes import MODEL, SAMPLES, diagnosed
from tests.builders import a_run

NO_FILE = "libextra.so: cannot open shared object file: No such file or directory"
WARNINGS = [
    f"ERROR: Can not open OpenCL library on this device - {NO_FILE}",
    f"2021-01-05 17:05:08.450662: W tensorflow/x/loader.cc:59] dlerror: {NO_FILE}",
    '04-10 11:41:10.157 20781 20842 W tflite  : dlopen failed: library "libx.so" not found',
    f"Warning: GenericBackend: {NO_FILE}",
    f"Optional profiler not loaded ({NO_FILE})",
    "INFO: TfLiteArmnnDelegate: Requested unknown backend GpuAcc",
    "Attempting to use a delegate that only supports static-sized tensors with a graph that has",
]
COMPLAINTS = [
    f"dlopen: {NO_FILE}",
    "dlsym: libx.so: undefined symbol: clImportMemoryARM",
    "Failed creating base context during opening of kernel driver.",
    "ERROR: CONV2D: backend not registered: GpuAcc",
]


def explained(log):
    return [finding.cause.id for finding in explain(log.encode()).findings]


@pytest.mark.parametrize("line", [*WARNINGS, *COMPLAINTS])
def test_what_a_program_survives_takes_no_blame_from_what_follows(line):
    assert diagnosed(line, Outcome.CRASHED, details={"signal": "SIGSEGV"}).cause == "segfault"
    assert diagnosed(line, Outcome.TIMEOUT).cause == "hang"
    for cause in ("wrong-values", "heap-corruption"):
        assert diagnosed(f"{line}\n{SAMPLES[cause][0]}").cause == cause
    fields = {"case": MODEL, "cause": "delegate-refused", "details": {"stage": "invoke"}}
    assert diagnosed(line, **fields).cause == "delegate-refused"
    assert explained(f"{line}\nSegmentation fault") == ["segfault"]
    assert explained(f"{line}\nINFO: EXTERNAL delegate created.") == []


@pytest.mark.parametrize("line", WARNINGS)
def test_a_warning_is_no_cause_even_as_the_last_line(line):
    assert (diagnosed(line).cause, explained(line)) == (None, [])


def test_a_complaint_that_ended_the_run_is_its_cause():
    assert explained(f"dlopen: {NO_FILE}\nFailed to load delegate from x") == ["missing-library"]
    linker = 'CANNOT LINK EXECUTABLE "./t": library "libc++_shared.so" not found'
    assert explained(f"{linker}\nAborted") == ["missing-library"]
    in_a_folder = f"OSError: /opt/optional/warning/{NO_FILE}"
    assert explained(in_a_folder) == ["missing-library"]


def test_a_complaint_is_context_however_much_later_the_program_goes_on():
    log = f"dlopen: {NO_FILE}\n" + "working\n" * 40_000 + "Inference timings in us: 9"
    explanation = explain(log.encode())
    assert (explanation.findings, explanation.context) == ([], [f"dlopen: {NO_FILE}"])


def test_what_a_good_reference_run_printed_is_no_cause_of_the_delegates_failure():
    output = f"The reference's run printed:\n{NO_FILE}\n\nThe delegate's run printed:\nno"
    result = diagnosed(output, case=MODEL, cause="delegate-refused", details={"stage": "create"})
    assert (result.cause, result.details["because"]) == ("delegate-refused", "delegate-not-created")


def test_a_dynamic_shape_comes_with_no_advice_to_reproduce_it():
    output = "the delegate only supports static-sized tensors\n`farm repro` writes a model.\n"
    result = diagnosed(output, case=MODEL, cause="delegate-refused", blame=Blame.DELEGATE)
    assert (result.cause, result.blame) == ("dynamic-shape", Blame.TEST)
    assert "farm repro" not in result.output


def test_a_compiled_model_that_proves_nothing_says_why():
    output = "The model is compiled for ethos-u, and the delegate did not take it."
    left = diagnosed(output, case=MODEL, cause="not-delegated")
    assert left.details["because"] == "compiled-for-another-delegate"
    [entry] = problems_of(a_run(diagnosed("", Outcome.NOT_RUN, MODEL, cause="nothing-compared")))
    assert entry.message.startswith("Nothing was compared for net,")


@pytest.mark.parametrize(
    ("log", "causes"),
    [
        ("TfLiteQnnDelegate delegate: 0 nodes delegated out of 31 nodes", ["not-delegated"]),
        ("TfLiteQnnDelegate delegate: 30 nodes delegated out of 31 nodes", []),
        ("RuntimeError: Node number 2 (Vx Delegate) failed to invoke.", ["delegate-refused"]),
        ("Program received signal SIGILL, Illegal instruction.", ["illegal-instruction"]),
        (
            "TfLiteGpuDelegate Init: no\nNode number 9 (TfLiteGpuDelegateV2) failed to prepare",
            ["delegate-not-applied"],
        ),
    ],
)
def test_a_log_of_another_tool(log, causes):
    assert explained(log) == causes

from pathlib import Path

import pytest

from farm.analysis.causes import BUILT_IN, Causes
from farm.analysis.diagnosis import diagnose
from farm.analysis.groups import group_failures
from farm.analysis.table import GENERAL, SPECIFIC
from farm.analysis.usability import Usability, answer_for
from farm.core.cells import Case, Kind
from farm.core.criteria import NO_CRITERIA, Cause, Criteria
from farm.core.results import Blame, Flag, Outcome
from tests.builders import a_result, a_run

SAMPLES = {
    "missing-library": [
        "./t: error while loading shared libraries: libarmnn.so.33: cannot open shared object file",
        'CANNOT LINK EXECUTABLE "./t": library "libc++_shared.so" not found',
    ],
    "glibc-too-old": ["./t: /lib/libm.so.6: version `GLIBC_2.29' not found (required by libx.so)"],
    "missing-symbol": ['CANNOT LINK EXECUTABLE "./t": cannot locate symbol "getrandom"'],
    "wrong-cpu": ["sh: ./t: Exec format error", "libx.so: wrong ELF class: ELFCLASS32"],
    "bad-library": [
        "OSError: /b/libarmnn.so.33: file too short",
        'dlopen failed: "/b/libx.so" has bad ELF magic: 76657273',
    ],
    "page-size": ["libx.so: ELF load command alignment not page-aligned"],
    "library-refused": ["libgomp.so.1: cannot allocate memory in static TLS block"],
    "cannot-map-library": ["libx.so: failed to map segment from shared object"],
    "no-accelerator": [
        "ValueError: Failed to load delegate from libedgetpu.so.1",
        "Failed to create ethos_u driver.\nEncountered unresolved custom op: ethos-u.",
        "Failed creating base context during opening of kernel driver.\nNo known backend specified",
        "Failed to open /dev/galcore",
    ],
    "missing-npu-runtime": ["[ ERROR ] QnnDsp <E> Failed to load skel, error: 4000"],
    "model-unreadable": ["Model provided has model identifier 'ion ', should be 'TFL3'"],
    "select-tf-operator": [
        "Select TensorFlow op(s), included in the given model, is(are) not supported by this"
    ],
    "dynamic-shape": [
        "WARNING: Attempting to use a delegate that only supports static-sized tensors with a\n"
        "ERROR: Failed to apply GPU delegate.",
        "RuntimeError: Attempting to use a delegate that only supports static-sized tensors with",
    ],
    "shape-mismatch": [
        "TensorShape set on OutputSlot[0] does not match the inferred shape. : [4,2] != [0,2]",
        "TensorShape set on OutputSlot[0] does not match the inferred shape. : [1,2,3] != [3,2]",
        "TensorShape set on OutputSlot[0] does not match the inferred shape at dimension index [1]",
    ],
    "npu-runtime-mismatch": ["Internal: Unsupported data type in custom op handler: 0Node number"],
    "gpu-out-of-resources": ["clEnqueueNDRangeKernel: CL_OUT_OF_RESOURCES"],
    "npu-fault": ["[  605.267268] RKNPU: job timeout, flags: 0x0"],
    "workload-failed": ["Error: An error occurred attempting to execute a workload: x"],
    "delegate-not-created": ["ValueError: Failed to load delegate from libvx_delegate.so"],
    "delegate-not-applied": ["Failed to apply EXTERNAL delegate."],
    "no-opencl": [
        "Could not initialize the CL runtime.\nRequested unknown backend GpuAcc",
        "Couldn't find any OpenCL library.\nINFO: Requested unknown backend GpuAcc\n"
        "No known backend specified.",
    ],
    "backend-missing": ["TfLiteArmnnDelegate: No known backend specified."],
    "xnnpack-first": ["ERROR: ModifyGraphWithDelegate is disallowed when graph is immutable."],
    "model-rejected": ["INFO: x\nERROR: subgraph.cc:1850 required_bytes != bytes (12 != 0)"],
    "tflite-too-old": ["Op builtin_code out of range: 150. Are you using old TFLite binary?"],
    "custom-operator": ["Encountered unresolved custom op: Foo.\nNode number 3 (Foo) failed"],
    "operator-without-options": [
        "ERROR: ./tensorflow/lite/kernels/add.cc:92 params was not true.\n"
        "ERROR: Node number 0 (ADD) failed to prepare."
    ],
    "tflite-kernel-failed": [
        "Operator DELEGATE [51] is not supported by armnn_delegate.\n"
        "ERROR: Unsupported quantized data type: 1",
        "ERROR: Node number 4 (CONV_2D) failed to prepare.",
    ],
    "expanded-dims": [
        "TensorShape set on OutputSlot[0] does not match the inferred shape. : [1,4] != [4]"
    ],
    "backend-refused-late": [
        "Operator SIN [66] is not supported by armnn_delegate.\n"
        "(PadQueueDescriptor:  Tensor type is not supported.) caught from LoadNetwork.",
        "TfLiteArmnnDelegate: Exception (Failed to assign a backend) caught from optimize.",
    ],
    "fallback-disabled": [
        "ERROR: SIN: not supported by armnn\n"
        "Not falling back to TfLite Runtime as fallback is disabled."
    ],
    "weights-not-constant": ["TfLiteArmnnDelegate: Not constant allocation type: 3"],
    "gpu-fault": ["[ 812.1] mali ff9a0000.gpu: GPU Fault 0x00000088"],
    "heap-corruption": [
        "double free or corruption (!prev)",
        "free(): invalid pointer",
        "Scudo ERROR: corrupted chunk header at address 0x7b6a4c1230",
    ],
    "delegate-bypassed": ["ERROR: Operator DELEGATE [51] is not supported by armnn_delegate."],
    "tflite-wrong-values": [
        "a.hpp:1: ERROR: CHECK( expectedOutput[i] == armnnDelegateOutputData[i] ) is NOT correct!\n"
        "a.hpp:2: ERROR: CHECK( tfLiteDelegateOutputData[i] == expectedOutput[i] ) is NOT correct!",
        "ERROR: Operator DELEGATE [51] is not supported by armnn_delegate.\n"
        "a.hpp:2: ERROR: CHECK( expectedValues[i] == tfLiteOutputData[i] ) is NOT correct!",
    ],
    "operator-refused": ["ERROR: CONV2D: not supported by any specified backend"],
    "wrong-values": [
        "a.hpp:1: ERROR: CHECK( expectedOutput[i] == armnnDelegateOutputData[i] ) is NOT correct!"
    ],
    "outputs-differ": [
        "u.cpp:3: ERROR: CHECK( tensor1[i] == doctest::Approx( tensor2[i] ) ) is NOT correct!",
        "u.cpp:4: ERROR: CHECK( compareBool(tensor1[i], tensor2[i]) ) is NOT correct!",
    ],
}
HARMLESS = """Can't load libOpenCL.so: libOpenCL.so: cannot open shared object file: No such file
Can't load libGLES_mali.so: libGLES_mali.so: cannot open shared object file: No such file
Can't load libmali.so: dlopen failed: library "libmali.so" not found
Warning: Timed out waiting on profiling service activation for 3000 ms
ERROR: ld.so: object 'libmem.so' cannot be preloaded (cannot open shared object file): ignored.
WARNING: linker: /data/t: cannot locate symbol "x"
Exception ignored in: <function Delegate.__del__ at 0x7f00>
Traceback (most recent call last):
  File "interpreter.py", line 125, in __del__
AttributeError: libx.so: undefined symbol: tflite_plugin_destroy_delegate
"""
MODEL = Case.named(Kind.MODEL, "net")


def diagnosed(output="", outcome=Outcome.FAILED, case="Add", criteria=NO_CRITERIA, **fields):
    return diagnose(a_result(case, outcome, output=output, **fields), criteria)


def test_every_row_has_a_sample_and_says_what_to_do():
    assert set(SAMPLES) == {cause.id for cause in (*SPECIFIC, *GENERAL)}
    assert len({cause.id for cause in BUILT_IN}) == len(BUILT_IN)
    assert all(cause.explanation and cause.remedy for cause in BUILT_IN)


def test_the_manual_lists_every_cause_as_it_is():
    manual = (Path(__file__).parents[2] / "docs/causes.md").read_text()
    assert [line for line in manual.splitlines() if line.startswith("| `")] == [
        f"| `{cause.id}` | {cause.blame or 'unknown'} | {cause.explanation} | {cause.remedy} |"
        for cause in BUILT_IN
    ]


def test_a_graph_that_xnnpack_took_is_no_refused_operator():
    found = Causes().in_text(SAMPLES["delegate-bypassed"][0])
    assert [each.cause.id for each in found] == ["delegate-bypassed"]


@pytest.mark.parametrize(
    ("cause", "text"), [(cause, text) for cause, texts in SAMPLES.items() for text in texts]
)
def test_a_cause_is_found_anywhere_in_the_output(cause, text):
    result = diagnosed(f"{HARMLESS}before\n{text}\nafter")
    assert (result.cause, result.blame) == (cause, Causes().get(cause).blame)
    assert result.details["evidence"] in text.splitlines()


def test_harmless_lines_are_no_cause_even_for_a_users_pattern():
    criteria = Criteria(
        causes=(Cause("mine", None, "Mine.", patterns=("OpenCL|linker|Traceback",)),)
    )
    assert diagnosed(HARMLESS, criteria=criteria).cause is None


def test_a_failure_inside_a_delegate_is_not_put_down_to_a_tflite_kernel():
    for name in ("TfLiteArmNnDelegate", "DELEGATE"):
        assert diagnosed(f"ERROR: Node number 1 ({name}) failed to invoke.").cause is None


@pytest.mark.parametrize(
    ("outcome", "details", "cause"),
    [
        (Outcome.CRASHED, {"signal": "SIGSEGV"}, "segfault"),
        (Outcome.CRASHED, {"signal": "SIGILL"}, "illegal-instruction"),
        (Outcome.CRASHED, {"signal": "SIGABRT"}, "abort"),
        (Outcome.CRASHED, {"signal": "SIGKILL"}, "killed"),
        (Outcome.CRASHED, {"signal": "SIGUSR1"}, None),
        (Outcome.CRASHED, {"exit_status": 0}, "exit-in-case"),
        (Outcome.TIMEOUT, {"timeout": 3}, "hang"),
    ],
)
def test_an_ending_is_the_cause_only_where_nothing_specific_came_before(outcome, details, cause):
    assert diagnosed(SAMPLES["operator-refused"][0], outcome, details=details).cause == cause
    rejected = diagnosed(SAMPLES["model-rejected"][0], outcome, details=details)
    assert rejected.cause == "model-rejected"


def test_a_crash_at_exit_is_no_cases_fault():
    process = Case.named(Kind.PROCESS, "DelegateUnitTests")
    assert diagnosed("double free or corruption", Outcome.CRASHED, process).cause == "crash-at-exit"


def test_a_users_cause_comes_first_and_may_reword_one_of_farms():
    own = Cause("segfault", Blame.DEVICE, "Bad RAM.", patterns=("^ERROR: Modify",))
    result = diagnosed("x\n" + SAMPLES["xnnpack-first"][0], criteria=Criteria(causes=(own,)))
    assert (result.cause, result.blame) == ("segfault", Blame.DEVICE)
    assert Causes([own]).get("segfault") == own


def test_a_model_keeps_its_contracted_cause_and_gains_what_lies_behind_it():
    text = SAMPLES["tflite-too-old"][0]
    result = diagnosed(text, case=MODEL, cause="reference-failed", blame=Blame.TFLITE)
    assert (result.cause, result.details["because"]) == ("reference-failed", "tflite-too-old")


@pytest.mark.parametrize("because", ["select-tf-operator", "custom-operator"])
def test_an_operator_that_no_plain_tflite_has_is_the_models_fault(because):
    fields = {"case": MODEL, "cause": "reference-failed", "blame": Blame.TFLITE}
    result = diagnosed(SAMPLES[because][0], **fields)
    assert (result.cause, result.details["because"]) == ("reference-failed", because)
    assert result.blame is Blame.TEST


def test_a_delegates_refusal_of_a_model_gives_way_to_its_reason():
    fields = {"case": MODEL, "cause": "delegate-refused", "blame": Blame.DELEGATE}
    missing = diagnosed(SAMPLES["backend-missing"][0], **fields)
    assert (missing.cause, missing.blame) == ("backend-missing", Blame.BUNDLE)
    assert diagnosed("no reason", **fields).cause == "delegate-refused"


@pytest.mark.parametrize("cause", ["delegate-bypassed", "operator-refused", "xnnpack-first"])
def test_a_pass_that_avoided_the_delegate_is_flagged_and_has_no_cause(cause):
    result = diagnosed(SAMPLES[cause][0], Outcome.PASSED)
    assert (result.flags, result.cause) == ((Flag.FALLBACK,), None)
    assert diagnosed(HARMLESS, Outcome.PASSED).flags == ()


@pytest.mark.parametrize("operator", ["REDUCE_PROD", "ADD"])
def test_a_remedy_speaks_of_no_other_operator_than_the_one_that_failed(operator):
    failure = diagnosed(f"ERROR: Node number 0 ({operator}) failed to invoke.")
    [group] = group_failures([failure], Causes())
    assert group.cause.id == "tflite-kernel-failed"
    assert ("REDUCE_PROD" in group.cause.remedy) == (operator == "REDUCE_PROD")


@pytest.mark.parametrize(
    ("unknown", "flags", "usability"),
    [("CpuAcc", (Flag.FALLBACK,), Usability.UNPROVEN), ("GpuAcc", (), Usability.USABLE)],
)
def test_a_pass_without_the_cell_s_own_backend_proves_nothing(unknown, flags, usability):
    output = f"INFO: TfLiteArmnnDelegate: Requested unknown backend {unknown}"
    run = a_run(diagnosed(output, Outcome.PASSED), a_result("Sound"))
    assert run.results[0].flags == flags
    assert answer_for(run.cells[0], run).usability is usability

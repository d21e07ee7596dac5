"""The causes that follow from how a case ended, and those that farm gives by itself."""

from farm.core.cells import Kind
from farm.core.criteria import Cause
from farm.core.results import NOTHING_COMPARED, Blame, Outcome, Result

_REPRO = "`farm repro` writes the smallest model that shows it, to debug or to send upstream."

ENDINGS = (
    Cause(
        "crash-at-exit",
        None,
        "The binary failed after its last case, so no one case is at fault.",
        "Look at static destructors, and at what the delegate frees when it is unloaded.",
    ),
    Cause(
        "illegal-instruction",
        Blame.BUNDLE,
        "The code uses an instruction that this CPU lacks, so it was built for a newer core.",
        "Build for the device's core, with a lower -march or -mcpu.",
    ),
    Cause(
        "segfault",
        None,
        "The process touched memory that is not its own, and printed nothing that says why.",
        "Run the case alone under gdb or AddressSanitizer.",
    ),
    Cause(
        "abort",
        None,
        "The process aborted, as it does on a failed assert or an exception that nothing catches.",
        "Read its last lines, and run the case alone under gdb.",
    ),
    Cause(
        "killed",
        None,
        "Something other than farm killed the process. On a small board that is often the kernel, "
        "short of memory.",
        "Look at the device's dmesg, and lower `slots`.",
    ),
    Cause(
        "out-of-memory",
        Blame.DEVICE,
        "The device ran out of memory, and its kernel killed the process.",
        "Lower `slots`, add swap, or skip the case on this target.",
    ),
    Cause(
        "takes-device-down",
        Blame.TEST,
        "The device was lost twice in this case, the second time with nothing else running on it.",
        "Watch the device's console while the case runs alone, and skip it until that is mended.",
    ),
    Cause(
        "exit-in-case",
        None,
        "The process called exit in the middle of the case.",
        "Run the case alone under gdb, with a breakpoint on exit.",
    ),
    Cause(
        "hang",
        None,
        "The case was still running at its time limit.",
        "If it is only slow, raise `timeout` in an override. Else look for a GPU fault in dmesg.",
    ),
)

COMPILED_FOR_ANOTHER = Cause(
    "compiled-for-another-delegate",
    Blame.TEST,
    "The model is compiled for an accelerator, and this delegate does not take it.",
    "Use that accelerator's delegate, or the model that it was compiled from.",
    (r"The model is compiled for .{1,400}, and the delegate did not take",),
)

MODELS = (
    Cause(
        "reference-failed",
        Blame.TFLITE,
        "TFLite cannot run this model on its own, so there is nothing to compare with.",
        "Use another TFLite version, or list the model in known.yaml for this one.",
    ),
    Cause(
        "not-delegated",
        Blame.DELEGATE,
        "Too little of the model ran in the delegate for the run to prove anything.",
        "See which operators fell back. Change them in the model, or use another backend.",
        (
            r"the model graph will not be executed by the delegate",
            r": 0 nodes delegated out of [1-9]",
            r"Replacing 0 (?:out of \d+ )?node",
        ),
    ),
    Cause(
        "wrong-output",
        Blame.DELEGATE,
        "The model's output is outside its tolerance.",
        _REPRO,
    ),
    Cause(
        "delegate-refused",
        Blame.DELEGATE,
        "The delegate gave up on the model.",
        _REPRO,
        (r"Node number \d+ \([\w ]{0,80}(?i:delegate)\w{0,80}\) failed to (?:invoke|prepare)",),
    ),
    Cause("delegate-crashed", Blame.DELEGATE, "The delegate crashed on the model.", _REPRO),
    Cause("delegate-hung", Blame.DELEGATE, "The delegate hung on the model.", _REPRO),
    Cause(
        NOTHING_COMPARED,
        Blame.TEST,
        "The model runs only in its delegate and has no expected outputs, so its results were not "
        "checked.",
        "Give it expected outputs in model.yaml, such as those of the model that it was compiled "
        "from.",
    ),
    COMPILED_FOR_ANOTHER,
)
"""Their patterns are for a log, in which farm did not see the model run."""

_SIGNALS = {
    "SIGILL": "illegal-instruction",
    "SIGSEGV": "segfault",
    "SIGBUS": "segfault",
    "SIGABRT": "abort",
    "SIGKILL": "killed",
}
_BY_ID = {cause.id: cause for cause in ENDINGS}


def cause_of_ending(result: Result) -> Cause | None:
    if result.case.kind is Kind.PROCESS:
        return _BY_ID["crash-at-exit"]
    if result.outcome is Outcome.TIMEOUT:
        return _BY_ID["hang"]
    if result.outcome is Outcome.CRASHED and "exit_status" in result.details:
        return _BY_ID["exit-in-case"]
    return cause_of_signal(result.details.get("signal"))


def cause_of_signal(name: str | None) -> Cause | None:
    return _BY_ID.get(_SIGNALS.get(name or "", ""))

"""A sanitizer's report as a cause. It shows where a fault is, and not whose it is."""

from farm.core.criteria import Cause
from farm.suites.sanitizers import first_report

_MEMORY = Cause(
    "sanitizer-memory",
    None,
    "A sanitizer caught the program using memory wrongly.",
    "Read the report in the output. Its first stack is the access, and later ones show where the "
    "memory was allocated or freed.",
)
_LEAK = Cause(
    "sanitizer-leak",
    None,
    "LeakSanitizer found memory that was never freed.",
    "The report's stacks show where it was allocated. For a leak in a driver, name a file of "
    "suppressions in LSAN_OPTIONS, in the target's `env`.",
)
_UNDEFINED = Cause(
    "sanitizer-undefined",
    None,
    "UndefinedBehaviorSanitizer caught an operation whose result C++ does not define.",
    "Mend the line that it names. UBSAN_OPTIONS=print_stacktrace=1 in the target's `env` shows "
    "how it was reached.",
)
_THREAD = Cause(
    "sanitizer-thread",
    None,
    "ThreadSanitizer caught a data race, or another misuse of threads or locks.",
    "Read the report in the output, which has a stack for each thread involved.",
)
_BY_TOOL = {"Leak": _LEAK, "UndefinedBehavior": _UNDEFINED, "Thread": _THREAD}

SANITIZERS = (_MEMORY, _LEAK, _UNDEFINED, _THREAD)


def sanitizer_cause(output: str) -> tuple[Cause, str] | None:
    """The cause of the first report, and its kind and place as evidence."""
    report = first_report(output)
    if report is None:
        return None
    # Each of them reports a deadly signal.
    cause = _MEMORY if report.kind in ("SEGV", "BUS") else _BY_TOOL.get(report.tool, _MEMORY)
    return cause, str(report)


def is_sanitizer(cause_id: str | None) -> bool:
    """Failures with such a cause are alike only if their evidence is too."""
    return any(cause.id == cause_id for cause in SANITIZERS)

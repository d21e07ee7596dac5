"""What it shows when one device has a problem, and its siblings do the work without it."""

from farm.core.results import Blame, Problem, blame_for
from farm.core.runs import Run

_MISFITS = (
    *("cannot-start", "runner-cannot-start", "wrong-cpu", "glibc-too-old", "page-size"),
    *("missing-loader", "missing-library", "missing-symbol", "library-shadowed", "library-refused"),
)
"""Some files do not work on some device. Until they have worked on another, they get the blame."""
_OF_ONE_BACKEND = ("no-opencl", "no-accelerator", "backend-missing")


def blame_in(run: Run, problem: Problem) -> Blame | None:
    return Blame.DEVICE if siblings_that_fit(run, problem) else blame_for(problem.cause)


def siblings_that_fit(run: Run, problem: Problem) -> list[str]:
    """Those that ran the very files which do not work on the problem's device."""
    return _siblings_that_took_over(run, problem) if problem.cause in _MISFITS else []


def cost_its_device(run: Run, problem: Problem) -> bool:
    """Whether the run had to do without the whole device."""
    if not (problem.device and problem.tflite):
        return bool(problem.device)
    if problem.cause in _OF_ONE_BACKEND or not _siblings_that_took_over(run, problem):
        return False
    results = (each for each in run.results if each.cell.target == problem.target)
    return not any(each.device == problem.device for it in results for each in it.attempts)


def _siblings_that_took_over(run: Run, problem: Problem) -> list[str]:
    """None do if anything was left undone, since they may have had the same problem."""
    records = [each for each in run.cells if problem.concerns(each.cell)]
    if not problem.device or any(each.status.is_unfinished for each in records):
        return []
    attempts = (each for record in records for it in record.results for each in it.attempts)
    return sorted({each.device for each in attempts} - {problem.device})

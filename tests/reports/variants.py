"""A night of 3 targets, 3 versions, 3 backends and two further axes."""

from itertools import product

from msgspec.structs import replace

from farm.analysis.diagnosis import diagnose
from farm.core.cells import Cell
from farm.core.criteria import Cause, Criteria
from farm.core.results import Blame, Outcome, Problem
from farm.core.runs import CellRecord
from tests.builders import a_result, a_run
from tests.reports.nights import IMMUTABLE, REFUSED

_CRITERIA = Criteria(
    causes=(
        Cause("xnnpack-first", Blame.BUNDLE, "XNNPACK came first.", "", ("immutable",)),
        Cause("overflow", Blame.DELEGATE, "A sum overflowed.", "", ("inf",)),
    )
)


def a_cell(target="rpi4", tflite="2.7", backend="CpuAcc", **variant):
    return Cell(target, tflite, backend, tuple(sorted(variant.items())))


def a_night_with_axes():
    """22.05 fails with TFLite 2.10, fp16 overflows on GpuAcc, and the phone lacks one bundle."""
    results, unlisted, problems = [], [], []
    for target, tflite, release, precision, backend in product(
        ("desktop", "rpi4", "phone"),
        ("2.5", "2.7", "2.10"),
        ("22.05", "23.08"),
        ("fp32", "fp16"),
        ("CpuRef", "CpuAcc", "GpuAcc"),
    ):
        cell = a_cell(target, tflite, backend, release=release, precision=precision)
        if (target, tflite, release) == ("phone", "2.5", "23.08"):
            unlisted.append(CellRecord(cell, listed=False))
            problems.append(
                Problem(target, tflite, "bundle-missing", "No such folder.", None, cell.variant)
            )
            continue
        faults = {
            "Add": IMMUTABLE * ((release, tflite) == ("22.05", "2.10")),
            "Sum": "ERROR: got inf\n" * ((precision, backend) == ("fp16", "GpuAcc")),
        }
        results += [
            a_result(name, Outcome.FAILED if output else Outcome.PASSED, cell, output=output)
            for name, output in faults.items()
        ]
        results.append(a_result("Pad", cell=cell, output=REFUSED * (release == "22.05")))
    results = [diagnose(result, _CRITERIA) for result in results]
    run = a_run(*results, cells=unlisted, problems=[*dict.fromkeys(problems)])
    return replace(run, criteria=_CRITERIA)

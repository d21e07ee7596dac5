"""Runs that have been through diagnosis, as stored ones have."""

from msgspec.structs import replace

from farm.analysis.diagnosis import diagnose
from farm.core.cells import Case, Cell, Kind
from farm.core.criteria import NO_CRITERIA, Cause, Criteria, Expectation
from farm.core.results import Attempt, Blame, Flag, Outcome
from tests.builders import CELL, a_result, a_run

IMMUTABLE = "ERROR: ModifyGraphWithDelegate is disallowed when graph is immutable.\n"
TOO_OLD = "ERROR: Op builtin_code out of range: 150.\n"
REFUSED = "WARNING: PAD: not supported by armnn\n"


def a_failure(case, output, cell=CELL):
    return diagnose(a_result(case, Outcome.FAILED, cell, output=output), NO_CRITERIA)


def a_rich_night():
    """A run with something in every part of the report."""
    old, mid, new = (Cell("rpi4", version, "CpuAcc") for version in ("2.5", "2.7", "2.9"))
    criteria = Criteria(
        # Its own words, so that the snapshots do not follow each edit of farm's table.
        causes=(
            Cause(
                "xnnpack-first",
                Blame.BUNDLE,
                "XNNPACK came first.",
                "Set XNNPACK=OFF.",
                ("immutable",),
            ),
            Cause("tflite-too-old", Blame.TFLITE, "An operator is missing.", "", ("out of range",)),
            Cause(
                "wrong-output", Blame.DELEGATE, "It is outside its tolerance.", "Try `farm repro`."
            ),
        ),
        expectations=(
            Expectation("No GELU yet.", "known.yaml:1", name=("Gelu",)),
            Expectation("Gone.", "known.yaml:4", name=("Lstm",)),
        ),
        fail_on=(Flag.UNEXPECTED_PASS,),
    )
    model = Case.named(Kind.MODEL, "mobilenet")
    figures = {"delegated_ops": 31, "total_ops": 31, "latency": 0.012, "reference_latency": 0.03}
    results = [
        a_result("Add", cell=old, attempts=(Attempt("rpi4-a.lab", Outcome.PASSED, 0.1),)),
        a_result("Pad", cell=old, output=REFUSED),
        a_result("Gelu", Outcome.FAILED, old, output=TOO_OLD),
        a_result(model, cell=old, details=figures | {"max_error": 1e-6}),
        a_result("Add", Outcome.FAILED, mid, output=IMMUTABLE),
        a_result("Pad", Outcome.FAILED, mid, output=IMMUTABLE),
        a_result("Gelu", Outcome.FAILED, mid, output=TOO_OLD),
        a_result(
            model,
            Outcome.FAILED,
            mid,
            output="Output 0 is off by 0.5.\n",
            cause="wrong-output",
            blame=Blame.DELEGATE,
            details=figures | {"max_error": 0.5, "first_bad_op": {"index": 25, "name": "TANH"}},
        ),
        a_result("Add", cell=new, flags=(Flag.FLAKY,)),
        a_result("Pad", cell=new),
        a_result("Gelu", cell=new),
        a_result(model, cell=new, details=figures | {"max_error": 1e-6}),
    ]
    run = a_run(*(diagnose(result, criteria) for result in results))
    cells = [
        replace(each, bundle="9f2c" * 16, observed={"tflite": f"{each.cell.tflite}.0"})
        for each in run.cells
    ]
    return replace(run, cells=cells, criteria=criteria, label="nightly")

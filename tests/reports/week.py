"""Stored nights of a lab with two boards, each night unlike the one before."""

from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.criteria import NO_CRITERIA
from farm.core.events import CaseFinished, CellListed, ProblemFound
from farm.core.results import SIBLING_TRIES, Attempt, Blame, Outcome, Problem
from farm.core.selection import Selection
from farm.reports import render
from tests.builders import a_case, a_result
from tests.nights import Nights
from tests.reports.nights import IMMUTABLE, a_failure

VERSIONS = ("2.5", "2.7", "2.9", "2.10", "2.11", "2.12")
CELLS = [Cell(target, version, "CpuAcc") for target in ("odroid", "rpi4") for version in VERSIONS]
DEAD = Problem(
    "odroid", None, "unreachable", "Cannot reach odroid. Check that `host` and `port` are right."
)
LOST = Problem("rpi4", "2.12", "device-lost", "The link dropped. Check its power.")


def reports_of_a_week(folder):
    """The last night's report and an imported log's. Each board has 12 failures in TFLite 2.7.

    odroid is dead on the second night, and on the last. Then Prod_Fp32 breaks on rpi4 too, and
    rpi4 is lost before its last case.
    """
    nights = Nights(folder)
    with nights.store as store:
        for dead, last in [(False, False), (True, False), (False, False), (True, True)]:
            recorder = store.begin(Selection(), CELLS, NO_CRITERIA, "nightly")
            for cell in CELLS:
                if not (dead and cell.target == "odroid"):
                    recorder(CellListed(cell))
                    for result in _results(cell, last):
                        recorder(CaseFinished(result))
            for problem in [DEAD] * dead + [LOST] * last:
                recorder(ProblemFound(problem))
            recorder.finish()
            nights.next_day()
        night = render(store.load(), "html", store)
        return night, render(nights.log(a_result("Add", Outcome.FAILED)), "html", store)


def _results(cell, last):
    for number in range(12):
        case = a_case("Add", f"Suite{number:02}")
        yield (
            a_failure(case, IMMUTABLE, cell) if cell.tflite == "2.7" else a_result(case, cell=cell)
        )
    prod = a_result(a_case("Prod_Fp32", "Reduce"), cell=cell)
    if last and cell.tflite == "2.9":
        prod = a_failure(prod.case, "a.cpp:1: ERROR: CHECK( 6 == 0 ) is NOT correct!", cell)
        tries = {SIBLING_TRIES: [{"device": "rpi4-b", "outcome": "passed"}]}
        prod = replace(prod, attempts=(Attempt("rpi4-a", Outcome.FAILED, 1),), details=tries)
    yield prod
    other = a_result(a_case("Sum, not Prod_Fp32", "Reduce"), cell=cell, output="as Suite03 does")
    lost = last and cell.tflite == "2.12"
    yield replace(other, outcome=Outcome.NOT_RUN, cause=LOST.cause) if lost else other
    if cell.tflite == "2.10":
        details = {"max_error": 0.00104, "allowed_error": 0.001, "latency": 0.012}
        details |= {"reference_latency": 0.03, "delegated_ops": 31, "total_ops": 31}
        model = a_result(Case.named(Kind.MODEL, "mobilenet"), cell=cell, details=details)
        yield replace(model, details=details | {"max_error": 1e-6})
        wrong = {"outcome": Outcome.FAILED, "cause": "wrong-output", "blame": Blame.DELEGATE}
        yield replace(model, case=Case.named(Kind.MODEL, "yolo"), **wrong)

import os
from collections.abc import Callable
from pathlib import Path

import pytest

from farm.core.cells import Cell
from farm.core.results import Attempt, Flag, Outcome, Problem
from farm.core.runs import CellRecord, Run
from tests.builders import a_case, a_result, a_run
from tests.reports.nights import a_rich_night

SNAPSHOTS = Path(__file__).parent / "snapshots"

PROD_OUTPUT = """\
INFO: TfLiteArmnnDelegate: Created TfLite ArmNN delegate.
ReduceTest.cpp:12: ERROR: CHECK( actual[i] == expected[i] ) is NOT correct!
  values: CHECK( 6 == 0 )
INFO: Shutdown time: 0.02 ms.
"""


@pytest.fixture
def snapshot() -> Callable[[str, str], None]:
    """Compares text with a file in snapshots/. UPDATE_SNAPSHOTS=1 rewrites the file first."""

    def compare(name: str, text: str) -> None:
        if os.environ.get("UPDATE_SNAPSHOTS"):
            (SNAPSHOTS / name).write_text(text, encoding="utf-8")
        assert text == (SNAPSHOTS / name).read_text(encoding="utf-8")

    return compare


@pytest.fixture
def rich_night() -> Run:
    return a_rich_night()


@pytest.fixture
def bad_night() -> Run:
    """A run with every outcome and every cell status."""
    rpi4 = {version: Cell("rpi4", version, "CpuAcc") for version in ("2.5", "2.7", "2.10")}
    desktop = Cell("desktop", "2.7", "CpuRef")
    prod = a_case("Prod_Fp32_Test", "ProdTests")
    attempts = (Attempt("rpi4-a.lab", Outcome.FAILED, 0.01),)
    return a_run(
        a_result("Add", cell=desktop, seconds=0.25, output="INFO: fine\n"),
        a_result(prod, Outcome.FAILED, desktop, output=PROD_OUTPUT),
        a_result("Gelu", Outcome.SKIPPED, desktop),
        a_result(prod, Outcome.FAILED, rpi4["2.5"], output=PROD_OUTPUT, attempts=attempts),
        a_result("Gelu", Outcome.FAILED, rpi4["2.5"], flags=(Flag.EXPECTED,), output="no GELU"),
        a_result("Pad", Outcome.CRASHED, rpi4["2.5"], details={"exit_status": 0}),
        a_result(prod, Outcome.FAILED, rpi4["2.7"], output=PROD_OUTPUT),
        a_result("Pad", Outcome.CRASHED, rpi4["2.7"], details={"signal": "SIGSEGV"}, output="pad"),
        a_result("Lstm", Outcome.TIMEOUT, rpi4["2.7"], seconds=120.0, details={"timeout": 120}),
        a_result("Add", cell=rpi4["2.10"]),
        a_result("Pad", Outcome.NOT_RUN, rpi4["2.10"], cause="device-lost"),
        cells=[
            CellRecord(Cell("rpi4", "2.7", "common"), True, (), "9f2c", {"tflite": "2.7.0"}),
            CellRecord(Cell("phone", "2.7", "GpuAcc"), listed=False),
        ],
        problems=[
            Problem("rpi4", "2.10", "device-lost", "The link dropped.", "rpi4-a.lab"),
            Problem(
                "phone",
                None,
                "unauthorised",
                "R58M123ABC has not authorised this computer. Unlock the phone, and accept "
                "the prompt that asks to allow USB debugging.",
            ),
        ],
    )

import pytest

from farm.analysis.warnings import cell_warnings
from farm.core.cells import Cell
from farm.core.runs import CellRecord


@pytest.mark.parametrize(
    ("label", "observed", "warns"),
    [
        ("2.7", "2.7.0", False),
        ("2.9.1", "2.9.1-rc0", False),
        ("main", "2.19.0", False),
        ("2.7", "", False),
        ("2.1", "2.10.0", True),
        ("2.7", "2.7.0, 2.9.1", True),
    ],
)
def test_a_runtime_that_contradicts_its_label(label, observed, warns):
    record = CellRecord(Cell("rpi4", label, "CpuRef"), True, observed={"tflite": observed})
    assert len(cell_warnings(record)) == warns

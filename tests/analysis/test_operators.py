from farm.analysis.diagnosis import diagnose
from farm.analysis.operators import UNNAMED, Refusal, refusals, refused_operators
from farm.core.cells import Case, Cell, Kind
from farm.core.criteria import NO_CRITERIA
from farm.core.runs import CellRecord
from tests.builders import a_result, a_run


def test_old_and_new_wordings_name_their_operators():
    output = """ERROR: Operator SIN [66] is not supported by armnn_delegate.
ERROR: Operator DELEGATE [51] is not supported by armnn_delegate.
WARNING: CONV2D: not supported by armnn: in validate: F16 is not supported
ERROR: CONV2D: not supported by any specified backend
ERROR: VisitStridedSliceOperator: not supported by armnn
ERROR: operator(): not supported by any specified backend
ERROR: PAD: backend not registered: GpuAcc"""
    assert refused_operators(output) == ["SIN", "CONV2D", "STRIDED_SLICE", UNNAMED, "PAD"]


def test_the_table_joins_spellings_and_counts_a_case_once_across_targets():
    def ran(name, target, output):
        return diagnose(
            a_result(name, cell=Cell(target, "2.7", "CpuAcc"), output=output), NO_CRITERIA
        )

    model = a_result(Case.named(Kind.MODEL, "net"), details={"fallback_ops": {"CONV_2D": 3}})
    log = CellRecord(Cell("pc", "2.5", "CpuRef"), True, loose_output="PAD: not supported by armnn")
    run = a_run(
        ran("A", "rpi4", "CONV2D: not supported by armnn"),
        ran("A", "phone", "VisitConv2dOperator: not supported by armnn"),
        model,
        cells=[log],
    )
    assert refusals(run) == [
        Refusal("CONV_2D", {("CpuAcc", "2.7", ()): 2}),
        Refusal("PAD", {("CpuRef", "2.5", ()): 0}),
    ]

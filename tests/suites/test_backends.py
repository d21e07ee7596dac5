"""Which backend a test case belongs to."""

import pytest

from farm.core.cells import ARMNN_BACKENDS, Case, Kind, backend_of


@pytest.mark.parametrize(
    ("suite", "name", "backend"),
    [
        ("Prod_CpuAccTests", "Prod_CpuRef", "CpuAcc"),
        ("", "FooCpuRefTest", "CpuRef"),
        ("", "add_cpuref_test", "CpuRef"),
        ("", "ADD_CPUREF_TEST", "CpuRef"),
        ("", "Fp32GpuAcc2", "GpuAcc"),
        ("", "LSTMNpuTest", "Npu"),
        ("", "NPUTests", "Npu"),
        ("", "on the gpu, then CpuRef", "Gpu"),
        ("DelegateOptions", "DynamicInputShape", "common"),
        ("INPUT", "input", "common"),
        ("", "CpuReferences", "common"),
        ("Input", "Input_Npu", "Npu"),
    ],
)
def test_a_backend_is_named_by_whole_words(suite, name, backend):
    case = Case.named(Kind.TEST, name, suite=suite)
    assert backend_of(case, [*ARMNN_BACKENDS, "Npu", "Gpu"]) == backend

from collections import Counter

import pytest

from farm.analysis.causes import Causes
from farm.analysis.warnings import cell_warnings
from tests.recordings import recording


def test_two_versions_of_tflite_make_one_matrix(desk):
    for version in ("2.5", "2.7"):
        log = recording(f"x86_64-cpuref-tflite-{version}.log").read_bytes()
        run = desk.take(log, "--run", "both", tflite=version)
    old, new = run.cells
    assert old.counts == {"passed": 85, "failed": 143}
    assert new.counts == {"passed": 226, "failed": 6}

    assert Counter(each.cause for each in old.results) == {"xnnpack-first": 143}
    assert "-DTFLITE_ENABLE_XNNPACK=OFF" in Causes().get("xnnpack-first").remedy
    assert len({str(each.case) for each in old.results}) == 142
    assert [(e.cause, e.blame) for e in new.results if e.case.name.startswith("Prod")] == [
        ("tflite-kernel-failed", "tflite")
    ] * 2
    assert "passes may have bypassed the delegate" in cell_warnings(new)[0]


@pytest.mark.parametrize("name", ["armnn-cpuref-crash.xml", "armnn-cpuref-crash.log"])
def test_the_crash_is_put_down_to_the_rejected_model(desk, name):
    [record] = desk.take(recording(name).read_bytes()).cells
    assert (record.status, record.counts) == ("incomplete", {"passed": 6, "crashed": 1})
    assert record.results[-1].cause == "model-rejected"


def test_a_missing_backend_spares_the_cases_that_need_none(desk):
    run = desk.take(recording("armnn-missing-backend.xml").read_bytes())
    assert {record.cell.backend: record.counts for record in run.cells} == {
        "CpuAcc": {"failed": 6},
        "common": {"passed": 5, "failed": 2},
    }
    assert {each.cause for each in run.cells[0].results} == {"backend-missing"}


def test_the_android_log_is_explained(desk):
    text = desk.explain(recording("android-armv7-cpuacc-model-abort.log").read_bytes())
    assert text.startswith("backend-refused-late (blame: delegate)")
    assert "StridedSlice" in text
    assert "SIN, LOG, SQUARED_DIFFERENCE, COS" in text
    assert "121 nodes to TfLiteArmNnDelegate, which leaves 19 partitions" in text

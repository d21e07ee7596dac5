"""Stacks on the emulated boards. They take too long for CI: `scripts/dev.py armnn` runs them."""

import shutil

import pytest

from farm.demo.armnn import building
from farm.demo.armnn.building import ArmnnBuild
from farm.demo.armnn.packages import armnn_source
from tests.armnn.real_lab import BUNDLE, real_lab
from tests.runs.crashing import check_each_kind, in_library, lay_out

pytestmark = pytest.mark.timeout(1200)


def test_a_null_read_in_the_real_delegate_is_shown_with_its_function_and_line(
    tmp_path_factory, monkeypatch
):
    with real_lab(tmp_path_factory.mktemp("lab"), ["Reduce", "StridedSlice"]) as lab:
        source = shutil.copytree(armnn_source(), tmp_path_factory.mktemp("armnn") / "source")
        header = source / "delegate/classic/src/Reduce.hpp"
        before, check, after = header.read_text().partition("    TF_LITE_ENSURE_STATUS(")
        null_read = "    nodeIndex = *static_cast<volatile int*>(nullptr);\n"
        header.write_text(before + null_read + check + after)
        monkeypatch.setattr(building, "_FLAGS", (*building._FLAGS, "-g1"))
        shutil.copy(ArmnnBuild(source=source).delegate(), lab.folder / BUNDLE)

        run = lab.run("--target", "rpi4", "--case", "ReduceMax_Fp32_CpuAcc*", "--backtraces", "1")

    [result] = run.results
    assert result["details"]["backtrace"][0] == {
        "function": "armnnDelegate::VisitReduceOperator",
        "file": "delegate/classic/src/Reduce.hpp",
        "line": before.count("\n") + 1,
        "library": "libarmnnDelegate.so",
    }
    assert (result["outcome"], result["blame"]) == ("crashed", "delegate")


def test_on_armv7(project, armhf_board):
    lay_out(project, armhf_board, "linux-armv7")
    check_each_kind(project)


@pytest.fixture
def as_root(arm64_board):
    yield lambda script: arm64_board.run(script, "root")
    arm64_board.run("echo core >/proc/sys/kernel/core_pattern", "root")


def test_each_kind_of_core_pattern(project, arm64_board, as_root):
    def result_with(pattern):
        as_root(f"echo '{pattern}' >/proc/sys/kernel/core_pattern")
        [result] = project.run("--case", "null read").results
        assert result["outcome"] == "crashed"
        return result

    lay_out(project, arm64_board, "linux-aarch64")
    as_root("mkdir -m 777 /tmp/dumps /tmp/small; mount -t tmpfs -o size=1m none /tmp/small")
    arm64_board.run("echo theirs >/tmp/dumps/core.other.1")

    for pattern in ("dump.%p", "/tmp/dumps/core.%e.%p"):
        assert in_library(result_with(pattern)) == ("kernels::read", 7)
    for pattern, why in {
        "|/bin/false %p": "pipes its cores elsewhere, to /bin/false",
        "/tmp/small/core": "no room",
        "/nowhere/core": "no core appeared",
    }.items():
        assert why in result_with(pattern)["details"]["no_backtrace"]
    left = as_root("find /tmp/dumps /var/tmp -name 'core*' -o -name 'dump.*'")
    assert left.split() == ["/tmp/dumps/core.other.1"]

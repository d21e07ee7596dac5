"""These fetch the real runtimes into the user's cache, where the demo's tests find them too."""

import os
import shutil
import socket
import subprocess

import pytest

from farm.build.compilers import host_platform
from farm.core.errors import RuntimeFault
from farm.core.platforms import Platform
from farm.models.builder import Operator, Tensor, build_model, constant
from farm.models.runtimes import provide_runtime

SCRIPT = """
import sys
import numpy as np
import tflite_runtime
from tflite_runtime.interpreter import Interpreter

interpreter = Interpreter(model_path=sys.argv[1])
interpreter.allocate_tensors()
interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.float32([-3, 4]))
interpreter.invoke()
output = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
print(tflite_runtime.__version__, output.tolist())
"""


def test_a_runtime_runs_a_model_from_any_folder(tmp_path):
    runtime = provide_runtime("2.5", Platform.LINUX_X86_64, print)
    device = tmp_path / "a device"
    python = shutil.copytree(runtime.python, device / "python", symlinks=True)
    packages = shutil.copytree(runtime.packages, device / "packages", symlinks=True)
    deployed = set(device.rglob("*"))

    total = Tensor((2,))
    add = Operator("ADD", [Tensor((2,)), constant([1, 2])], total, "AddOptions")
    (tmp_path / "m.tflite").write_bytes(build_model([add, Operator("RELU", [total], Tensor((2,)))]))
    (tmp_path / "script.py").write_text(SCRIPT)
    command = runtime.command(python=python, packages=packages, bytecode=tmp_path / "bytecode")
    printed = subprocess.check_output(
        [*command, "script.py", "m.tflite"],
        cwd=tmp_path,
        env={"PYTHONHOME": "/a/python/of/the/device"},
        text=True,
        timeout=300,
    )

    assert printed == "2.5.3 [0.0, 6.0]\n"
    assert set(device.rglob("*")) == deployed
    assert not (tmp_path / "bytecode").exists()  # It had nothing to compile.
    assert not any(path.is_symlink() for path in deployed)
    shutil.rmtree(device)


def test_versions_share_a_python_and_are_fetched_once():
    first = provide_runtime("2.7", host_platform(), print)
    assert provide_runtime("2.9", host_platform(), print).python == first.python
    said = []
    assert provide_runtime("2.7", host_platform(), said.append) == first
    assert said == []


@pytest.mark.parametrize(
    ("label", "platform", "advice"),
    [
        ("2.5", Platform.LINUX_AARCH64, "no wheel of tflite-runtime==2.5"),
        ("2.5", Platform.LINUX_ARMV7, "2.7 to 2.12, and 2.14"),
        ("2.9", Platform.ANDROID_AARCH64, "skip: no TFLite 2.9 for android-aarch64"),
        ("own", Platform.ANDROID_ARMV7, "Put libtensorflowlite_c.so in the bundle"),
        ("../nightly", Platform.LINUX_X86_64, "Use a label such as"),
    ],
)
def test_a_runtime_that_does_not_exist_says_why(label, platform, advice):
    with pytest.raises(RuntimeFault, match=advice) as caught:
        provide_runtime(label, platform, print)
    assert caught.value.cause == "no-runtime"


def test_a_failed_download_is_not_a_missing_runtime(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setenv("FARM_CACHE", str(tmp_path))
        with pytest.raises(RuntimeFault, match="Check the network") as caught:
            provide_runtime("2.9", Platform.LINUX_X86_64, print)
    assert caught.value.cause == "download-failed"
    assert list(tmp_path.rglob("tflite-2.9")) == []

"""`farm bisect` on Arm NN's delegate, on the emulated board. `scripts/dev.py armnn` runs it."""

import json
import shlex
import shutil
import sys

import pytest
import yaml

from farm.demo.armnn.packages import armnn_source
from tests.armnn.real_lab import real_lab
from tests.bisecting.commits import Source

pytestmark = pytest.mark.timeout(1800)

COMMITS, BREAKING = 32, 21
DELEGATE = "delegate/classic/src/armnn_external_delegate.cpp"
SOFTMAX = "delegate/classic/src/Softmax.hpp"
BUILD = """
import os, pathlib, shutil
from farm.demo.armnn.building import ArmnnBuild
build = ArmnnBuild(source=pathlib.Path.cwd())
for file in (build.delegate(), build.tflite_library(), build.model_runner()):
    shutil.copy(file, os.environ["FARM_OUT"])
"""


def write_history(folder):
    """Each commit changes the delegate's code, and one gives SOFTMAX the wrong beta."""
    source = Source(shutil.copytree(armnn_source(), folder))
    commits = [source.commit("Import Arm NN")]
    for number in range(1, COMMITS):
        if number == BREAKING:
            old, beta = (folder / SOFTMAX).read_text(), "m_Beta = params->beta"
            assert beta in old
            change = {SOFTMAX: old.replace(beta, f"{beta} * 2")}
        else:
            change = {DELEGATE: f"{(folder / DELEGATE).read_text()}\nint change{number};\n"}
        commits.append(source.commit(f"Make change {number}", change))
    return commits


def test_the_commit_that_breaks_a_model_is_found_in_seven_builds(tmp_path):
    with real_lab(tmp_path / "lab", ["Reduce", "StridedSlice"]) as lab:
        commits = write_history(lab.folder / "armnn")
        config = yaml.safe_load((lab.folder / "farm.yaml").read_text())
        config["bundle"]["tests"] = []
        config["build"] = {"source": "armnn", "command": shlex.join([sys.executable, "-c", BUILD])}
        (lab.folder / "farm.yaml").write_text(yaml.safe_dump(config))

        done = lab.farm(
            *("bisect", "--model", "classifier", "--tflite", "2.14", "--backend", "CpuAcc"),
            *("--good", commits[0], "--bad", commits[-1], "--no-docker", "--format", "json"),
        )

    print(done.stderr, done.stdout)
    answer = json.loads(done.stdout)
    assert (done.status, answer["first_bad"]) == (0, commits[BREAKING])
    assert answer["commit"]["files"] == [SOFTMAX]
    assert answer["builds"] <= 7

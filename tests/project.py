"""A user's folder with a farm.yaml in it, and the real `farm` command run there."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.forked import run_farm, run_pytest
from tests.lab.compilers import build_doctest, build_gtest

FIXTURES = Path(__file__).parent / "fixtures"
NATIVE = "linux-x86_64"


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str
    report: dict

    @property
    def results(self):
        return self.report["results"]

    @property
    def outcomes(self):
        return {result["name"]: result["outcome"] for result in self.results}

    @property
    def causes(self):
        return [problem["cause"] for problem in self.report["problems"]]

    def result(self, name):
        [found] = [result for result in self.results if result["name"] == name]
        return found


class Project:
    def __init__(self, folder):
        self.folder = folder

    def bundle(self, fixture, platform=NATIVE, tflite="2.7", doctest="2.4.9"):
        """Lay a fixture's binary out as Arm's build tool does, and give the bundle's folder."""
        bundle = self.folder / f"builds/{platform}/{tflite}"
        (bundle / "delegate").mkdir(parents=True)
        binary = build_doctest([FIXTURES / f"{fixture}.cpp"], platform, doctest)
        shutil.copy(binary, bundle / "delegate")
        return bundle

    def gtest_bundle(self):
        """Gives the config's `bundle` for it."""
        (self.folder / "gtest").mkdir()
        shutil.copy(build_gtest(FIXTURES / "gtest_endings.cpp"), self.folder / "gtest")
        return {"path": "gtest", "tests": ["nnapi_delegate_test"]}

    def configure(self, targets, **keys):
        defaults = {"tflite": ["2.7"], "bundle": {"path": "builds/{platform}/{tflite}"}}
        if "models" in keys:
            defaults["timing"] = 0  # It costs two processes a model. None gives farm's default.
        config = {**defaults, "targets": targets, **keys}
        config = {key: value for key, value in config.items() if value is not None}
        (self.folder / "farm.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    def start(self, *arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "farm", *map(str, arguments)],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def pytest(self, *arguments):
        options = ["--junitxml=junit.xml", "-pno:hypothesispytest"]
        return Finished(*run_pytest([*options, *arguments], self.folder), {})

    def farm(self, *arguments):
        status, stdout, stderr = run_farm([*map(str, arguments)], self.folder)
        assert "fault in farm itself" not in stderr, stderr
        return Finished(status, stdout, stderr, {})

    def run(self, *arguments):
        file = self.folder / "results.json"
        file.unlink(missing_ok=True)
        finished = self.farm("run", "--json", file, *arguments)
        assert file.exists(), finished.stderr
        finished.report = json.loads(file.read_text())
        assert finished.report["exit_code"] == finished.status
        return finished

    def read(self, name):
        return Finished(0, "", "", json.loads((self.folder / name).read_text()))

    def peak_megabytes(self, *arguments):
        with self.start(*arguments) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0
        return usage.ru_maxrss / 1024

    def stored(self):
        finished = self.farm("report", "--format", "json")
        finished.report = json.loads(finished.stdout)
        return finished


def target(machine=None, platform=NATIVE, **keys):
    """A target's keys for a machine of the lab, or by default for this one."""
    reach = {"transport": "local"}
    if machine:
        reach = {**machine.settings, "workdir": machine.new_workdir()}
        if launcher := machine.launcher(platform):
            reach["launcher"] = launcher
    return {**reach, "platform": platform, "backends": ["CpuRef", "CpuAcc"], **keys}


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value

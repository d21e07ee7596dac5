"""A lab whose delegate can be rebuilt to do more work, as a change that slows it down would."""

import shutil
from itertools import count, pairwise

import numpy as np

from farm.models.builder import Operator, Tensor, build_model, constant
from tests.demo.delegates import example_delegate
from tests.lab.tflite_library import LIBRARY, launcher, tflite_library
from tests.project import target

WIDTH = 96
"""Enough for the kernels to take nearly all of an invocation's time."""


class SlowingLab:
    """It runs one model in a real TFLite, through the runner in C, which starts soonest."""

    def __init__(self, project):
        self.project = project
        self.bundle = project.folder / "bundle"
        self.work = project.folder / "work"
        self._builds = count()
        for folder in ("bundle", "models"):
            (project.folder / folder).mkdir()
        shutil.copy(example_delegate(fault="works-harder"), self.bundle)
        shutil.copy(tflite_library() / LIBRARY, self.bundle)
        self.write_model(layers=8)
        self.configure()

    def write_model(self, layers):
        """They are all alike, so the work is in proportion to how many run."""
        weights = [constant(np.eye(WIDTH)), constant(np.zeros(WIDTH))]
        operators = [
            Operator("FULLY_CONNECTED", [source, *weights], result, "FullyConnectedOptions")
            for source, result in pairwise(Tensor((1, WIDTH)) for _ in range(layers + 1))
        ]
        (self.project.folder / "models/net.tflite").write_bytes(build_model(operators))

    def configure(self, device="board-a", **keys):
        board = target(
            backends=["CpuRef"],
            launcher=launcher(tflite_library()),
            preflight=False,
            devices=[{"name": device, "workdir": str(self.work / device)}],
        )
        bundle = {"path": "bundle", "tests": []}
        keys.setdefault("timing", None)
        self.project.configure(
            {"board": board}, bundle=bundle, delegate="libexample.so", models=["models/*"], **keys
        )

    def build(self, work=1):
        """Over the last one. No two have the same hash, as no two real builds do."""
        (self.bundle / "work").write_text(f"{work}\nbuild {next(self._builds)}\n")

    def run(self, work, *arguments):
        self.build(work)
        return self.project.run(*arguments)

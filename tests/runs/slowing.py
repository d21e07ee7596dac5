"""A lab whose delegate can be rebuilt to do more work, as a change that slows it down would."""

import shutil
from itertools import count

from tests.demo.delegates import example_delegate
from tests.lab.tflite_library import LIBRARY, launcher, tflite_library
from tests.models.networks import network
from tests.project import target


class SlowingLab:
    """It runs one model in a real TFLite, through the runner in C, which starts soonest."""

    def __init__(self, project, operators=200):
        self.project = project
        self.bundle = project.folder / "bundle"
        self.work = project.folder / "work"
        self._builds = count()
        for folder in ("bundle", "models"):
            (project.folder / folder).mkdir()
        shutil.copy(example_delegate(fault="works-harder"), self.bundle)
        shutil.copy(tflite_library() / LIBRARY, self.bundle)
        self.write_model(operators)
        self.configure()

    def write_model(self, operators):
        """They are all alike, so the work is in proportion to how many run."""
        model = network(*["FULLY_CONNECTED"] * operators)
        (self.project.folder / "models/net.tflite").write_bytes(model)

    def configure(self, device="board-a", **keys):
        board = target(
            backends=["CpuRef"],
            launcher=launcher(tflite_library()),
            preflight=False,
            devices=[{"name": device, "workdir": str(self.work / device)}],
        )
        bundle = {"path": "bundle", "tests": []}
        self.project.configure(
            {"board": board}, bundle=bundle, delegate="libexample.so", models=["models/*"], **keys
        )

    def build(self, work=1):
        """Over the last one. No two have the same hash, as no two real builds do."""
        (self.bundle / "work").write_text(f"{work}\nbuild {next(self._builds)}\n")

    def run(self, work, *arguments):
        self.build(work)
        return self.project.run(*arguments)

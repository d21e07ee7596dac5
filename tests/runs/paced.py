"""A run of a case that does what a test's script says, on a device behind a link of its own."""

import shutil

from tests.demo.delegates import example_delegate
from tests.lab.compilers import build_doctest, build_gtest, compile_cxx
from tests.models.networks import chain
from tests.project import FIXTURES, eventually, target


class Paced:
    def __init__(self, project, server, link):
        self.project, self.server, self.link = project, server, link
        self._workdir = server.new_workdir()
        self._marks = project.folder / "marks"
        self._marks.mkdir()
        self.farm = None

    def lay_out(self, kind, timeout, env, **keys):
        """`kind` is doctest, gtest or model. The scripts in `env` can leave marks in $MARKS."""
        bundle, source = self.project.folder / "bundle", FIXTURES / "paced.cpp"
        bundle.mkdir(exist_ok=True)
        env = {"MARKS": str(self._marks), **env}
        if kind == "model":
            wrapper = FIXTURES / "paced_delegate.cpp"
            shutil.copy(compile_cxx([wrapper], flags=["-shared", "-fPIC"], name="lib.so"), bundle)
            (self.project.folder / "paced.tflite").write_bytes(chain(3))
            env["REAL_DELEGATE"] = str(example_delegate())
            tests, config = [], {"delegate": "lib.so", "models": ["paced.tflite"]}
        else:
            built = (
                build_gtest(source, "-DGOOGLETEST") if kind == "gtest" else build_doctest([source])
            )
            shutil.copy(built, bundle)
            tests, config = [built.name], {}
        keys |= {"workdir": self._workdir, "backends": ["CpuRef"], "env": env, **self.link.settings}
        self.project.configure(
            {"board": target(self.server, **keys)},
            tflite=["2.9"],
            bundle={"path": "bundle", "tests": tests},
            timeout=timeout,
            **config,
        )

    def start_until(self, mark):
        self.farm = self.project.start("run", "--label", "paced")
        self.await_mark(mark)

    def await_mark(self, name):
        eventually(lambda: (self._marks / name).exists() or self.farm.poll() is not None, 200)
        assert (self._marks / name).exists(), self.farm.communicate()

    def mark(self, name):
        (self._marks / name).touch()

    def finish(self):
        """The stored run, with farm's exit status."""
        self.farm.communicate(timeout=300)
        run = self.project.stored()
        run.status = self.farm.returncode
        return run

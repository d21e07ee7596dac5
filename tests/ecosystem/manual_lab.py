"""A small lab that has the names which the manual's examples use. Its devices are all local."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import pytest

from tests.bisecting.commits import Source
from tests.demo.delegates import example_delegate
from tests.ecosystem.manual_pages import ROOT
from tests.lab.compilers import build_doctest
from tests.models.networks import chain
from tests.project import FIXTURES, Finished, target

BOARD, SERIAL, SERVER = "pi@rpi4.lab", "R58M123ABC", "http://127.0.0.1:8470"
_KERNELS = ROOT / "farm/demo/example/src/cpu_acc.cpp"
_NEEDS_A_SHELL = re.compile(r"[|&;<>()$`*?\[~]")
# It stands in for the demo's compiler: any change to the kernels breaks a case.
_BUILD = 'cp "$BINARY" "$FARM_OUT"; cmp -s src/cpu_acc.cpp "$KERNELS" || touch "$FARM_OUT/broken"'


class ManualLab(ExitStack):
    def __init__(self, project, fixture):
        """`fixture` gives a pytest fixture by its name, so that only those in use are started."""
        super().__init__()
        self.project, self.folder, self._fixture = project, project.folder, fixture
        self._binary = build_doctest([FIXTURES / "manual.cpp"])
        self._keys = {"tflite": ["2.7", "2.9"], "expectations": "known.yaml"}
        (self.folder / "known.yaml").touch()
        (self.folder / "bundle").mkdir()
        shutil.copy(self._binary, self.folder / "bundle")
        self.configure(bundle={"path": "bundle"})

    def configure(self, **keys):
        self._keys |= keys
        self.project.configure({"rpi4": target(), "phone": target()}, **self._keys)

    def a_night(self, *options):
        assert self.project.farm("run", "--label", "nightly", *options).status in (0, 1)

    def a_failing_case(self):
        (self.folder / "bundle/broken").touch()

    def axes(self):
        self.configure(axes={"release": ["22.05", "23.08"], "precision": ["fp32", "fp16"]})

    def logs(self):
        log = subprocess.check_output([self._binary], cwd=self.folder)
        for version in ("2.5", "2.7"):
            (self.folder / f"tflite-{version}.log").write_bytes(log)

    def nights_reports(self):
        self.a_night("--state", "elsewhere", "--json", "nights/1.json")

    def source(self):
        """The repository `example`, with the tag v1.0."""
        self._source = Source(self.folder / "example")
        self._source.commit("Begin", {"src/cpu_acc.cpp": _KERNELS.read_text()})
        self._source.git("tag", "v1.0")
        env = {"BINARY": str(self._binary), "KERNELS": str(_KERNELS)}
        build = {"source": "example", "command": _BUILD, "env": env}
        self.configure(bundle={"path": "builds/{tflite}"}, build=build)
        assert self.project.farm("build", "--no-docker").status == 0

    def a_bad_commit(self):
        self._source.commit("Break SUB", {"src/cpu_acc.cpp": "broken"})

    def a_built_night(self):
        self.a_night("--build", "--no-docker")

    def releases(self):
        self._archive("22.05")
        self._archive("23.02")
        self.a_failing_case()
        self._archive("23.08")

    def models(self):
        """As in the demo with Arm NN, `classifier` passes and `boxes` is a known failure."""
        (self.folder / "models").mkdir()
        (self.folder / "models/classifier.tflite").write_bytes(chain(2))
        (self.folder / "models/boxes.tflite").write_bytes(chain(2, odd_one="TANH", at=1))
        (self.folder / "known.yaml").write_text("- {when: {name: boxes}, reason: TANH is wrong.}")
        shutil.copy(example_delegate(fault="wrong-tanh"), self.folder / "bundle")
        self._archive("ArmNN-linux-aarch64")
        one_cell = {"target": "rpi4", "tflite": "2.9", "backend": "CpuRef"}
        overrides = [
            {"when": {"kind": "model"}, "skip": "one cell is enough"},
            {"when": one_cell, "skip": False},
        ]
        self.configure(models=["models/*"], delegate="libexample.so", overrides=overrides)

    def run(self, line):
        """The manual's hosts are replaced with servers on loopback, or with this machine."""
        with pytest.MonkeyPatch.context() as patch:
            if "adb " in line:
                phone = self._fixture("adbd")
                patch.setenv("ADB_SERVER_SOCKET", f"tcp:{phone.settings['adb_server']}")
                line = line.replace(SERIAL, phone.serial)
            if line.startswith("curl "):
                line = line.replace("curl", "curl --fail").replace(SERVER, self._served)
            if line.startswith("farm init"):
                return self._init(line, patch)
            # A model's runtime stays deployed on this machine, and is slow to send to another.
            return self._run(line.replace(f"--ssh {BOARD}", "--local --tflite 2.9"))

    def _init(self, line, patch):
        board = self._fixture("sshd")
        (self.folder / ".ssh").mkdir(exist_ok=True)
        (self.folder / ".ssh/config").write_text(
            f'IdentityFile "{board.identity_file}"\nUserKnownHostsFile "{board.known_hosts}"\n'
        )
        patch.setenv("HOME", str(self.folder))
        (self.folder / "farm.yaml").unlink()
        done = self._run(line.replace(BOARD, "{user}@{host}:{port}".format(**board.settings)))
        self.configure()  # As the reader would, who now says where the builds are.
        return done

    def _run(self, line):
        """By a shell, unless it would only split the line into words: forking is much quicker."""
        assert not re.search(rf"\w\.(lab|example)\b|{SERIAL}|:8470", line), f"a real host: {line}"
        program, *arguments = shlex.split(line, comments=True)
        unquoted = re.sub(r"'[^']*'| #.*|\w~", "", line)
        if program in ("farm", "pytest") and not _NEEDS_A_SHELL.search(unquoted):
            return getattr(self.project, program)(*arguments)
        env = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
        env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
        done = subprocess.run(
            line, shell=True, cwd=self.folder, env=env, input="", capture_output=True, text=True
        )
        return Finished(done.returncode, done.stdout, done.stderr, {})

    @cached_property
    def _served(self):
        server = self.enter_context(self.project.start("serve", "--port", "0"))
        self.callback(server.terminate)
        return server.stdout.readline().strip()

    def _archive(self, name):
        shutil.make_archive(self.folder / name, "gztar", self.folder / "bundle")

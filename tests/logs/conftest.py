import functools
import subprocess

import pytest

from farm.cli import main
from farm.store import Store
from tests.lab.compilers import build_doctest
from tests.project import FIXTURES


@pytest.fixture(scope="session")
def talkative():
    """What the real binary prints with these arguments, its two streams merged."""
    built = functools.cache(lambda v: build_doctest([FIXTURES / "talkative.cpp"], doctest=v))

    @functools.cache
    def output(*arguments, buffered=False, doctest="2.4.9"):
        return subprocess.run(
            [built(doctest), *arguments],
            env={} if buffered else {"UNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ).stdout

    return output


class Desk:
    """An empty folder, and farm's command line run there in this process."""

    def __init__(self, folder, capsys):
        self.folder = folder
        self._capsys = capsys
        self.out = self.err = ""

    def farm(self, *arguments):
        status = main(list(map(str, arguments)))
        self.out, self.err = self._capsys.readouterr()
        return status

    def save(self, log):
        file = self.folder / "saved.log"
        file.write_bytes(log.encode() if isinstance(log, str) else log)
        return file

    def attempt(self, log, *options, tflite="2.7"):
        return self.farm("import", self.save(log), "--target", "pc", "--tflite", tflite, *options)

    def take(self, log, *options, tflite="2.7"):
        assert self.attempt(log, *options, tflite=tflite) == 0, self.err
        with Store(self.folder / ".farm") as store:
            return store.load()

    def explain(self, log):
        assert self.farm("explain", self.save(log)) == 0, self.err
        return " ".join(self.out.split())


@pytest.fixture
def desk(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Desk(tmp_path, capsys)

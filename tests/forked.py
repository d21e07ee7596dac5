"""`farm` and pytest, forked from a process that has imported them: that is most of a short run."""

import multiprocessing
import os
import runpy
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload(
    [
        *("farm.cli", "farm.cli.running", "farm.build", "farm.targets.ssh.device"),
        *("farm.reports.terminal", "farm.reports.json", "farm.engine.workloads.models"),
        *("farm.reports.live", "elftools.elf.elffile", "numpy.random", "farm.plugin.lab"),
    ]
)


def run_farm(arguments: list[str], folder: Path) -> tuple[int, str, str]:
    """Its exit status, standard output and standard error."""
    return _run("farm", arguments, folder, dict(os.environ))


def run_pytest(arguments: list[str], folder: Path) -> tuple[int, str, str]:
    """Likewise. It would warn that it cannot rewrite the assertions in farm, which is imported."""
    env = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    return _run("pytest", ["-Wignore::pytest.PytestAssertRewriteWarning", *arguments], folder, env)


def _run(
    program: str, arguments: list[str], folder: Path, env: dict[str, str]
) -> tuple[int, str, str]:
    with TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = _server.Process(target=_main, args=([program, *arguments], folder, env, files))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return process.exitcode, *(file.read_text() for file in files)


def _main(command: list[str], folder: Path, env: dict[str, str], files: list[Path]) -> None:
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, file in enumerate(files, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = command
    runpy.run_module(command[0], run_name="__main__")

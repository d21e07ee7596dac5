"""The `farm` program, forked from a process that has imported it: that is most of a short run."""

import multiprocessing
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload(
    [
        *("farm.cli", "farm.cli.running", "farm.build", "farm.targets.ssh.device"),
        *("farm.reports.terminal", "farm.reports.json", "farm.engine.workloads.models"),
        *("farm.reports.live", "elftools.elf.elffile", "numpy.random"),
    ]
)


def run_farm(arguments: list[str], folder: Path) -> tuple[int, str, str]:
    """Its exit status, standard output and standard error."""
    with TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = _server.Process(target=_main, args=(arguments, folder, dict(os.environ), files))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return process.exitcode, *(file.read_text() for file in files)


def _main(arguments: list[str], folder: Path, env: dict[str, str], files: list[Path]) -> None:
    from farm.__main__ import run

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, file in enumerate(files, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["farm", *arguments]
    run()

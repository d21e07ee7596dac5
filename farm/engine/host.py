"""Running a command of the user's on this machine."""

import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile

from farm.core.output import Ending

_LIMIT = 300.0
_BYTES_QUOTED = 500


def run_on_host(command: str, folder: Path, env: Mapping[str, str], stdin: str = "") -> str | None:
    """What went wrong, if anything did. What the command starts in the background lives on."""
    try:
        return _run(command, folder, env, stdin)
    except OSError as error:
        return f"could not start: {error.strerror}"


def _run(command: str, folder: Path, env: Mapping[str, str], stdin: str) -> str | None:
    # Files, since a pipe would stay open for as long as such a child does.
    with TemporaryFile() as source, TemporaryFile() as output:
        source.write(stdin.encode())
        source.seek(0)
        process = subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=folder,
            env=os.environ | dict(env),
            stdin=source,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = process.wait(_LIMIT)
            ending = Ending(status if status >= 0 else 128 - status)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            ending = Ending(process.wait(), timeout=_LIMIT)
        if not ending.status:
            return None
        output.seek(max(0, output.tell() - _BYTES_QUOTED))
        said = " ".join(output.read().decode(errors="replace").split())
    return f"{ending}: {said}" if said else str(ending)

"""Running a program on the host, with a deadline."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from farm.core.errors import RuntimeFault

_LINES_SHOWN = 30


class ToolFailed(RuntimeFault):
    """A program did not start, finish or succeed. `output` is all that it printed."""

    def __init__(self, cause: str, message: str, output: str = "") -> None:
        super().__init__(cause, "\n".join([message, *output.splitlines()[-_LINES_SHOWN:]]))
        self.output = output


def run_tool(
    command: Sequence[str | Path],
    *,
    purpose: str,
    cause: str,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    only_stdout: bool = False,
) -> str:
    """What the program printed, on either stream. `purpose` completes "could not ...".

    With `only_stdout`, a warning cannot get into what is to be parsed.
    """
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if only_stdout else subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=timeout,
            cwd=cwd,
            env=env,
        )
    except subprocess.TimeoutExpired as error:
        raise ToolFailed(cause, f"could not {purpose}: {name} took over {timeout:g} s") from error
    except OSError as error:
        raise ToolFailed(cause, f"could not {purpose}: {name}: {error.strerror}") from error
    if done.returncode:
        message = f"could not {purpose}: {name} ended with status {done.returncode}"
        raise ToolFailed(cause, message, done.stdout + (done.stderr or ""))
    return done.stdout

"""What the lab asks of the computer it runs on: programs, namespaces and a cache."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

CACHE = user_cache_path("farm-lab")
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

Command = Sequence[str | Path]


class Unavailable(Exception):
    """This computer lacks something. The message says how to get it."""


def program(name: str, package: str) -> Path:
    found = shutil.which(name, path=SYSTEM_PATH) or shutil.which(name)
    if not found:
        raise Unavailable(f"{name} is missing: apt-get install {package}")
    return Path(found)


def run(
    *command: str | Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = 300,
) -> str:
    """A command's standard output. If it fails, the error carries all that it printed."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=env,
        timeout=timeout,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{_quoted(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def cached(key: str, fill: Callable[[Path], object]) -> Path:
    """A folder that `fill` fills once for all runs and workers. None sees it half full."""
    folder = CACHE / key
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{key}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                draft = Path(scratch, "draft")
                draft.mkdir()
                fill(draft)
                draft.rename(folder)
    return folder


def with_private_mounts(preparations: Sequence[Command], command: Command) -> Command:
    """A command line that runs both in a mount namespace, so that the host sees no mount."""
    unshare: list[str | Path] = [program("unshare", "util-linux"), "--mount"]
    if os.geteuid() != 0:
        unshare += ["--map-current-user", "--keep-caps"]
    try:
        run(*unshare, "true")
    except RuntimeError as error:
        raise Unavailable(f"the lab needs root or user namespaces: {error}") from error
    script = [*map(_quoted, preparations), f"exec {_quoted(command)}"]
    return [*unshare, "sh", "-ec", "\n".join(script)]


def _quoted(command: Command) -> str:
    return shlex.join(map(str, command))

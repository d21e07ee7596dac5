"""Starting a deployed program, and watching it against a time limit."""

import posixpath
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from farm.core.output import Ending
from farm.core.platforms import Platform
from farm.targets.jobs import PATIENCE, Job

Environment = Iterable[tuple[str, str]]

_TIME_TO_ANSWER = 0.5


def driver_folder(platform: Platform) -> str:
    """Where Android keeps Mali's OpenCL, and where its linker does not look."""
    return "/vendor/lib/egl" if platform.arch == "armv7" else "/vendor/lib64/egl"


class Site(Struct, frozen=True):
    """Where a bundle lies on a device, and how programs are started there."""

    root: str
    library_dirs: tuple[str, ...]
    launcher: tuple[str, ...]
    drivers: str | None = None
    """A `driver_folder`. It is searched last, and only if the device has Mali's library there."""

    def path(self, relative: str) -> str:
        return posixpath.normpath(posixpath.join(self.root, relative))

    def script(self, command: Sequence[str], folder: str, env: Environment) -> str:
        """The bundle's libraries reach this command alone: they could break `sh` or `cat`."""
        variables = {name: shlex.quote(self.expand(value)) for name, value in env}
        if self.library_dirs:
            ours = shlex.quote(":".join(map(self.path, self.library_dirs)))
            theirs = variables.get("LD_LIBRARY_PATH")
            inherited = '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"'
            # An empty entry would stand for the current folder.
            rest = inherited if theirs is None else "" if theirs == "''" else f":{theirs}"
            variables["LD_LIBRARY_PATH"] = ours + rest
        return "\n".join(
            [
                f"cd {shlex.quote(folder)} || exit 126",
                "ulimit -c 0",
                *(f"export {name}={value}" for name, value in variables.items()),
                *self._adding_drivers(),
                f"exec {shlex.join([*map(self.expand, self.launcher), *command])}",
            ]
        )

    def expand(self, text: str) -> str:
        return text.replace("{bundle}", self.root)

    def _adding_drivers(self) -> Iterator[str]:
        if self.drivers:
            yield (
                f"[ ! -e {self.drivers}/libGLES_mali.so ] || "
                f'export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{self.drivers}"'
            )


def watch(
    job: Job,
    consume: Callable[[bytes], object],
    limit: Callable[[], float],
    step: Callable[[], int] = lambda: 0,
    ask_first: Callable[[], bool] = lambda: False,
) -> Ending | None:
    """Pass on a job's output to its end, and kill it if one step outlasts `limit()` seconds.

    None means that it was killed just as it went on to another step, which is not to blame.
    If `ask_first()` says so when the time is up, it gets signals that it can answer before that.
    """
    current, since = step(), time.monotonic()
    try:
        while data := job.read(_time_left(since + limit())):
            consume(data)
            if step() != current:
                current, since = step(), time.monotonic()
    except TimeoutError:
        seconds, timeout = time.monotonic() - since, limit()
        if asked := ask_first():
            _ask_to_end(job, consume)
        job.stop()
        for data in job.read_to_end(PATIENCE):
            consume(data)
        assert job.status is not None
        if step() != current:
            return None
        killed = Ending(job.status, seconds, timeout)
        return killed if asked or killed.signal == "SIGKILL" else Ending(job.status, seconds)
    job.stop()  # For the children that it left.
    assert job.status is not None
    return Ending(job.status, time.monotonic() - since)


def _ask_to_end(job: Job, consume: Callable[[bytes], object]) -> None:
    for name in ("TERM", "INT"):
        job.signal(name)
        deadline = time.monotonic() + _TIME_TO_ANSWER
        with suppress(TimeoutError):
            while data := job.read(_time_left(deadline)):
                consume(data)
            return


def _time_left(deadline: float) -> float:
    """Raises TimeoutError itself, since reading never times out on a case that keeps printing."""
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left

"""Where words go: reports to standard output or a file, everything else to standard error."""

import errno
import logging
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TextIO, cast

from msgspec.structs import replace

from farm.cli.files import discard, version_of, write_whole
from farm.cli.places import commands_here
from farm.core.errors import UsageError
from farm.core.events import Event, IncidentNoted, Listener, ProblemFound

if TYPE_CHECKING:
    from rich.console import Console

    from farm.reports.page import Page


class _Outlet:
    """A stream whose reader may leave, as `head` does, without ending a run or changing its status.

    Progress is not worth a run either, so standard error may also be full.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with _forgiving(self._stream):
            self._stream.write(text)
            self._stream.flush()
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _forgiving(stream: TextIO) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and error.errno != errno.EPIPE:
            raise UsageError(f"Cannot write to standard output: {error.strerror}.") from error


def stdout() -> "Console":
    return _console(sys.stdout)


def stderr() -> "Console":
    return _console(sys.stderr)


def stdout_page() -> "Page":
    return _page(stdout())


def _console(stream: TextIO) -> "Console":
    from rich.console import Console

    return Console(file=cast(IO[str], _Outlet(stream)), highlight=False)


def _page(console: "Console") -> "Page":
    from farm.reports.page import Page

    return Page(console)


def tell(message: str, style: str = "") -> None:
    page = _page(stderr())
    for line in message.splitlines():
        page.line(line, style)


def warn(message: str) -> None:
    tell(f"warning: {_completed(message)}", "yellow")


def complain(message: str) -> None:
    tell(f"error: {_completed(message)}", "red")


def _completed(message: str) -> str:
    return commands_here().completed(message) if "`farm " in message else message


def completing_problems(listener: Listener) -> Listener:
    """Gives it each problem with commands that can be pasted."""
    commands = commands_here()

    def listen(event: Event) -> None:
        if isinstance(event, ProblemFound | IncidentNoted):
            event = replace(event, problem=commands.in_problem(event.problem))
        listener(event)

    return listen


def notices() -> Listener:
    """Tells of problems and of waiting, for a command that shows no progress."""
    from farm.reports.live import LogDisplay

    return completing_problems(LogDisplay(stderr(), ()))


def show_warnings() -> None:
    logging.getLogger("farm").handlers = [_Telling()]


def show_commands() -> None:
    logging.getLogger("farm").setLevel(logging.DEBUG)
    show_warnings()


class _Telling(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            tell(record.getMessage(), "dim")


def check_writable(file: Path) -> None:
    """Before a night's run, rather than after it."""
    try:
        folder = next(parent for parent in file.absolute().parents if parent.exists())
        writable = folder.is_dir() and os.access(file if file.exists() else folder, os.W_OK)
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.") from error
    if not writable:
        raise UsageError(f"Cannot write {file}. Choose a folder that you may write in.")


def write_bytes(data: bytes) -> None:
    with _forgiving(sys.stdout):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def write_text(text: str, file: Path | None) -> None:
    """In UTF-8 whatever the locale, and to standard output where there is no file."""
    if file is None or _is_stdout(file):
        with _undone_on_failure():
            write_bytes(text.encode())
    else:
        write_file(text.encode(), file)


def write_file(data: bytes, file: Path) -> None:
    try:
        write_whole(file, data)
    except BrokenPipeError:
        pass  # Its reader has seen enough.
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}. Choose another file.") from error


@contextmanager
def leaving_no_stale(reports: Iterable[Path]) -> Iterator[None]:
    """However the block ends, a file that it did not write is gone."""
    before = {file: version_of(file) for file in reports if not _is_stdout(file)}
    try:
        yield
    finally:
        for file, version in before.items():
            if version and version == version_of(file) and os.access(file, os.W_OK):
                with suppress(OSError):
                    discard(file)
                    warn(f"Discarded {file}, which is not this run's report.")


def _is_stdout(file: Path) -> bool:
    try:
        return os.path.samestat(file.stat(), os.fstat(sys.stdout.fileno()))
    except OSError:
        return False


@contextmanager
def _undone_on_failure() -> Iterator[None]:
    """Half an entry from `farm expect >> known.yaml` would excuse more than the whole one."""
    descriptor = os.dup(1)
    before = os.fstat(descriptor)
    try:
        yield
    except UsageError:
        if stat.S_ISREG(before.st_mode):
            with suppress(OSError):
                os.ftruncate(descriptor, before.st_size)
        raise
    finally:
        os.close(descriptor)

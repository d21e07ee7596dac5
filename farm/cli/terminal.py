"""Where words go: reports to standard output or a file, everything else to standard error."""

import os
from pathlib import Path

from rich.console import Console

from farm.core.errors import UsageError
from farm.reports.page import Page


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that leaves, as `head` does, must not end a run or change its exit status."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def stdout() -> Console:
    return _Console(highlight=False)


def stderr() -> Console:
    return _Console(stderr=True, highlight=False)


def tell(message: str, style: str = "") -> None:
    page = Page(stderr())
    for line in message.splitlines():
        page.line(line, style)


def warn(message: str) -> None:
    tell(f"warning: {message}", "yellow")


def complain(message: str) -> None:
    tell(f"error: {message}", "red")


def check_writable(file: Path) -> None:
    """Before a night's run, rather than after it."""
    folder = next(parent for parent in file.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(file if file.exists() else folder, os.W_OK):
        raise UsageError(f"Cannot write {file}. Choose a folder that you may write in.")


def write_file(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(
            f"Cannot write {file}: {error.strerror}. `farm report` can write it elsewhere."
        ) from error

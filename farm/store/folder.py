"""The state folder, which holds the store and stays out of git."""

import os
from pathlib import Path

from farm.core.runs import Run

FILE_NAME = "runs.sqlite"


def prepare_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    gitignore = folder / ".gitignore"
    if not gitignore.exists():
        # `--state .` must not hide the user's own files from git.
        shared = any(not entry.name.startswith(FILE_NAME) for entry in folder.iterdir())
        gitignore.write_text(f"/.gitignore\n/{FILE_NAME}*\n" if shared else "*\n")


def config_file_of(run: Run, folder: Path) -> Path | None:
    """None if it is no longer where it was, as seen from the state folder."""
    # An older run has only its config's name, which by default is the same path.
    stored = run.criteria.config_file or run.config
    if stored and os.path.isfile(folder / stored):  # noqa: PTH113
        return Path(os.path.normpath(folder / stored))
    return None

"""Paths and globs on this machine."""

import os
from glob import glob
from pathlib import Path

USUAL_CONFIGS = (Path("farm.yaml"), Path("configs/farm.yaml"))


def usual_state(config: Path) -> Path:
    return config.parent / ".farm"


def absolute(path: Path) -> Path:
    """Free of `..`, but a file that is a symlink keeps its own folder for relative paths."""
    # Unlike Path's methods, these do not raise for an unknown user or a symlink loop.
    folder, name = os.path.split(os.path.expanduser(path))  # noqa: PTH111
    return Path(os.path.realpath(folder), name)


def matching(pattern: str, folder: Path) -> list[Path]:
    # Path.glob takes no absolute pattern, and would match the hidden files that editors leave.
    names = glob(pattern.replace("[", "[[]"), root_dir=folder, recursive=True)  # noqa: PTH207
    return [absolute(folder / name) for name in sorted(names)]

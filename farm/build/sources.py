"""Telling one state of a source folder from another."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct

from farm.bundles.content import Signature
from farm.bundles.hashing import hash_files
from farm.core.builds import CONTENTS, WITH_CHANGES
from farm.core.errors import UsageError
from farm.tools import ToolFailed, run_tool


class Source(Struct, frozen=True):
    digest: str
    """Of every file, those that git ignores too: a build may read them."""
    revision: str
    """For people."""


def read_source(folder: Path, left_out: Collection[Path]) -> Source:
    """`left_out` is what farm itself writes, which may lie in the folder."""
    if not folder.is_dir():
        raise UsageError(f"The source {folder} is no folder. Correct `build.source`.")
    folder = folder.resolve()
    try:
        found = dict(_walk(folder, {path.resolve() for path in left_out}))
        links = {
            path: path.readlink() for path, each in found.items() if stat.S_ISLNK(each.st_mode)
        }
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from error
    contents = hash_files({path: Signature.of(found[path]) for path in found.keys() - links})
    digest = hashlib.sha256()
    for path, status in sorted(found.items()):
        what = links.get(path) or f"{contents[path].digest} {status.st_mode & 0o100}"
        digest.update(os.fsencode(f"{path.relative_to(folder)}\0{what}\0"))
    return Source(digest.hexdigest(), _revision(folder) or CONTENTS + digest.hexdigest()[:12])


def _walk(folder: Path, left_out: Collection[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    for path in folder.iterdir():
        if path.name == ".git" or path.name.startswith(".farm") or path in left_out:
            continue
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(path, left_out)
        elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield path, status


def _revision(folder: Path) -> str | None:
    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return run_tool(command, purpose="ask git", cause="git", timeout=120, cwd=folder).strip()

    try:
        if not git("ls-files"):
            return None
        changed = git("status", "--porcelain", "--untracked-files=no", ".")
        commit = git("rev-parse", "--short=12", "HEAD")
        return commit + WITH_CHANGES if changed else commit
    except ToolFailed:
        return None

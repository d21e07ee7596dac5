"""Reading files and folders on the host into entries, and deciding what becomes of each link."""

import os
import posixpath
import stat
from collections.abc import Mapping
from itertools import dropwhile
from pathlib import Path

from farm.bundles.content import Signature, unreadable
from farm.bundles.entries import Entry, File, Folder, Symlink, file_mode, folder_mode
from farm.bundles.hashing import hash_files
from farm.bundles.rules import Rules

_Trees = tuple[tuple[Path, str], ...]
"""The host folders that a walk came through, innermost first, each with its path in the bundle."""


def scan(sources: Mapping[str, Path], rules: Rules) -> list[Entry]:
    """Entries for each host file or folder, placed at its key. The key "" is the bundle's top."""
    walk = _Walk(rules)
    for path, source in sources.items():
        walk.take(rules.path_of(path), real_path(source))
    contents = hash_files({source: Signature.of(status) for _, source, status in walk.files})
    files = [File(path, file_mode(st.st_mode), contents[source]) for path, source, st in walk.files]
    return [*walk.others, *files]


class _Walk:
    def __init__(self, rules: Rules) -> None:
        self.files: list[tuple[str, Path, os.stat_result]] = []
        self.others: list[Folder | Symlink] = []
        self._rules = rules
        self._pending: list[tuple[str, Path, _Trees]] = []

    def take(self, path: str, source: Path) -> None:
        self._pending.append((path, source, ((source, path),)))
        while self._pending:
            path, source, trees = self._pending.pop()
            try:
                self._visit(self._rules.path_of(path), source, trees)
            except OSError as error:
                raise unreadable(source, error) from error

    def _visit(self, path: str, source: Path, trees: _Trees) -> None:
        status = source.lstat()
        if stat.S_ISREG(status.st_mode):
            if not path:
                raise self._rules.nameless(str(source))
            self._rules.count(path, status.st_size)
            self.files.append((path, source, status))
        elif stat.S_ISDIR(status.st_mode):
            if path:
                self._rules.count(path)
                self.others.append(Folder(path, folder_mode(status.st_mode)))
            for child in source.iterdir():
                self._pending.append((posixpath.join(path, child.name), child, trees))
        elif stat.S_ISLNK(status.st_mode):
            self._visit_link(path, source, trees)
        else:
            raise self._rules.special_file(path)

    def _visit_link(self, path: str, source: Path, trees: _Trees) -> None:
        written = os.readlink(source)  # noqa: PTH115 - Path would tidy the text
        target = _target_within(path, source, written, trees)
        if target is None and source.exists():
            outside = real_path(source)
            if any(tree.is_relative_to(outside) for tree, _ in trees):
                raise self._rules.refusal(
                    path, f"links to {outside}, which holds the link itself. Remove the link."
                )
            self._pending.append((path, outside, ((outside, path), *trees)))
        else:
            link = Symlink(path, target or written)
            self._rules.check_link(path, link.target)
            self._rules.count(path)
            self.others.append(link)


def _target_within(path: str, source: Path, written: str, trees: _Trees) -> str | None:
    """A target that leads to the same entry wherever the bundle is put. None if it leads out."""
    parts = Path(written).parts
    descent = list(dropwhile(lambda part: part == "..", parts))
    depth = len(source.parent.relative_to(trees[0][0]).parts)
    if not written.startswith("/") and ".." not in descent and len(parts) - len(descent) <= depth:
        return written

    # Try one step first, so that a chain such as .so -> .so.33 -> .so.33.0 keeps its links.
    step = source.parent / written
    for place in (Path(os.path.normpath(real_path(step.parent) / step.name)), real_path(step)):
        for tree, top in trees:
            if place.is_relative_to(tree):
                inside = Path("/", top, place.relative_to(tree))
                return posixpath.relpath(inside, Path("/", path).parent)
    return None


def real_path(path: Path) -> Path:
    """With every link followed. `Path.resolve` would raise on a loop of them."""
    return Path(os.path.realpath(path))

"""A bundle as a value: what it holds, and questions about that. Nothing here reads a file."""

import hashlib
import os
import posixpath
import re
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from farm.bundles.content import Content
from farm.bundles.entries import Entry, File, Folder, Symlink
from farm.core.errors import BundleFault

_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_MAX_LINK_HOPS = 40


class Bundle(Struct, frozen=True, eq=False, dict=True):
    entries: tuple[Entry, ...]
    """Sorted by path, so a folder comes before what it holds."""
    origin: str
    """Where it came from, for messages."""

    @cached_property
    def hash(self) -> str:
        """Of contents, modes, links and layout. Neither times nor the bundle's place count."""
        digest = hashlib.sha256()
        for entry in self.entries:
            digest.update(os.fsencode(f"{entry.path}\0{_identity(entry)}\0"))
        return digest.hexdigest()[:32]

    @cached_property
    def libraries(self) -> dict[str, File]:
        """By each path that is named as a shared library, the file that it leads to."""
        named = (entry.path for entry in self.entries if _LIBRARY.search(entry.path))
        return {path: file for path in named if (file := self._file_at(path))}

    @cached_property
    def library_dirs(self) -> tuple[str, ...]:
        """The folders that hold shared libraries, shallowest first. The top is "."."""
        folders = {Path(path).parent for path in self.libraries}
        return tuple(map(str, sorted(folders, key=lambda folder: (len(folder.parts), folder))))

    @cached_property
    def programs(self) -> dict[str, str]:
        """By each name that means one program, its path."""
        files = (e for e in self.entries if e.path not in self.libraries)
        runnable = (e for e in files if (file := self._file_at(e.path)) and _is_program(file))
        found = {}
        for name in dict.fromkeys(posixpath.basename(each.path) for each in runnable):
            with suppress(BundleFault):
                found[name] = self.find_test(name)
        return found

    @property
    def foreign_libraries(self) -> list[Symlink]:
        """Links that are named as libraries and lead out of the bundle."""
        return [
            entry
            for entry in self.entries
            if isinstance(entry, Symlink)
            and _LIBRARY.search(entry.path)
            and self._resolve(entry.path) is None
        ]

    def find_test(self, name: str) -> str:
        """The relative path of a program, given that path or only its name."""
        found = self._named(name)
        if not found:
            raise self._fault(
                f"has no test binary {name!r}.{self._suggestion(name)} Build it, or list the"
                " bundle's own binaries under `bundle.tests`."
            )
        programs = {path: file for path, file in found.items() if _is_program(file)}
        if not programs:
            raise self._fault(
                f"has {next(iter(found))!r}, but it is not executable. Run `chmod +x` on it."
            )
        if len({file.path for file in programs.values()}) > 1:
            choices = ", ".join(f"./{path}" for path in programs)
            raise self._fault(
                f"has several binaries named {name!r}: {choices}. Put the path of one under"
                " `bundle.tests`."
            )
        # A binary runs in its own folder, where its data is, so prefer it to a link to it.
        return min(programs, key=lambda path: programs[path].path != path)

    def find_library(self, name: str) -> str:
        """Likewise for the delegate."""
        found = self._named(name)
        if not found:
            libraries = [e.path for e in self.entries if e.path.endswith(".so")][:8]
            raise self._fault(
                f"has no library {name!r}. Set `delegate` to the one to test. "
                f"It has: {', '.join(libraries) or 'none'}."
            )
        if len({file.content.digest for file in found.values()}) > 1:
            choices = ", ".join(f"./{path}" for path in found)
            raise self._fault(f"has several libraries {name!r}: {choices}. Set `delegate` to one.")
        return next(iter(found))

    def holds(self, name: str) -> bool:
        return bool(self._named(name))

    def content_of(self, relative: str) -> Content:
        return self._file(relative).content

    def source_of(self, relative: str) -> Path:
        """A host file with the content of `relative`. Its name and mode may differ."""
        return self._file(relative).content.source

    def digest_of(self, relative: str) -> str:
        return self._file(relative).content.digest

    @cached_property
    def _by_path(self) -> dict[str, Entry]:
        return {entry.path: entry for entry in self.entries}

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for entry in self.entries:
            paths.setdefault(posixpath.basename(entry.path), []).append(entry.path)
        return paths

    def _named(self, name: str) -> dict[str, File]:
        paths = [posixpath.normpath(name)] if "/" in name else self._paths_by_name.get(name, [])
        return {path: file for path in paths if (file := self._file_at(path))}

    def _file(self, relative: str) -> File:
        if file := self._file_at(relative):
            return file
        raise self._fault(f"has no file {relative!r}. Add it to the bundle.")

    def _file_at(self, relative: str) -> File | None:
        entry = self._by_path.get(self._resolve(relative) or "")
        return entry if isinstance(entry, File) else None

    def _resolve(self, relative: str) -> str | None:
        """Follow links as a device would. None where they lead out of the bundle, or in circles."""
        if relative.startswith("/"):
            return None
        ahead = relative.split("/")[::-1]
        here = ""
        hops = 0
        while ahead:
            part = ahead.pop()
            if part == "..":
                if not here:
                    return None
                here = posixpath.dirname(here)
            elif isinstance(link := self._by_path.get(posixpath.join(here, part)), Symlink):
                hops += 1
                if link.target.startswith("/") or hops > _MAX_LINK_HOPS:
                    return None
                ahead += link.target.split("/")[::-1]
            elif part not in ("", "."):
                here = posixpath.join(here, part)
        return here

    def _suggestion(self, name: str) -> str:
        programs = {
            posixpath.basename(entry.path): entry.path
            for entry in self.entries
            if isinstance(entry, File) and _is_program(entry) and not _LIBRARY.search(entry.path)
        }
        nearest = get_close_matches(posixpath.basename(name), programs, n=1)
        return f" The nearest is {programs[nearest[0]]!r}." if nearest else ""

    def _fault(self, complaint: str) -> BundleFault:
        return BundleFault("bundle-invalid", f"{self.origin} {complaint}")


def _is_program(file: File) -> bool:
    return bool(file.mode & 0o100)


def _identity(entry: Entry) -> str:
    match entry:
        case File():
            return f"file {entry.mode:o} {entry.content.digest}"
        case Folder():
            return f"folder {entry.mode:o}"
        case Symlink():
            return f"link {entry.target}"

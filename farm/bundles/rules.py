"""What every bundle must satisfy, whether it comes from a folder, an archive or loose files."""

import os
import posixpath
from pathlib import Path

from farm.bundles.entries import Entry, Folder, Symlink
from farm.core.errors import BundleFault

MAX_ENTRIES = 100_000
MAX_BYTES = 16 << 30
MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255


class Rules:
    """Judges one bundle's entries as they are found, before their content is read."""

    def __init__(self, origin: Path | str) -> None:
        self.origin = origin
        self._entries = 0
        self._bytes = 0

    def refusal(self, name: str, reason: str) -> BundleFault:
        return BundleFault("bundle-invalid", f"{self.origin}: {name[:200]!r} {reason}")

    def path_of(self, name: str) -> str:
        """`name` without `.` and doubled slashes; "" for the top itself."""
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if name.startswith("/") or ".." in parts:
            raise self.refusal(
                name, "would land outside the bundle. Use relative names without `..`."
            )
        self._check_text(name, name, "name")
        if any(len(os.fsencode(part)) > MAX_NAME_BYTES for part in parts):
            raise self.refusal(name, f"has a name of over {MAX_NAME_BYTES} bytes. Shorten it.")
        return "/".join(parts)

    def check_link(self, path: str, target: str) -> None:
        if not target:
            raise self.refusal(path, "is a link to nothing. Remove it.")
        self._check_text(path, target, "link target")

    def count(self, path: str, size: int = 0) -> None:
        self._entries += 1
        if self._entries > MAX_ENTRIES:
            raise self._past_limit(path, f"{MAX_ENTRIES:,} entries")
        self.count_bytes(path, size)

    def count_bytes(self, path: str, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_BYTES:
            raise self._past_limit(path, f"{MAX_BYTES >> 30} GiB")

    def nameless(self, name: str) -> BundleFault:
        return self.refusal(name, "would be the bundle's top, but is no folder. Give it a name.")

    def special_file(self, path: str) -> BundleFault:
        return self.refusal(path, "is a device node, a pipe or a socket. Remove it.")

    def _check_text(self, path: str, text: str, what: str) -> None:
        if "\n" in text or "\0" in text:
            raise self.refusal(path, f"has a newline or a NUL in its {what}. Rename it.")
        if len(os.fsencode(text)) > MAX_PATH_BYTES:
            raise self.refusal(path, f"has a {what} of over {MAX_PATH_BYTES} bytes. Shorten it.")

    def _past_limit(self, path: str, limit: str) -> BundleFault:
        return self.refusal(
            path, f"is past the limit of {limit}. Keep only the libraries, tests and their data."
        )


class Layout:
    """Puts named entries together into one tree, in which only folders have children."""

    def __init__(self, rules: Rules) -> None:
        self.entries: dict[str, Entry] = {}
        self._rules = rules

    def add(self, entry: Entry) -> None:
        """Makes missing parents. As in tar, a later entry replaces an earlier one of its name."""
        earlier = self.entries.get(entry.path)
        if earlier and isinstance(earlier, Folder) != isinstance(entry, Folder):
            raise self._rules.refusal(entry.path, "is both a folder and not one. Keep only one.")

        parent = posixpath.dirname(entry.path)
        while parent and parent not in self.entries:
            self._rules.count(parent)
            self.entries[parent] = Folder(parent, 0o755)
            parent = posixpath.dirname(parent)
        if parent and not isinstance(self.entries[parent], Folder):
            kind = "link" if isinstance(self.entries[parent], Symlink) else "file"
            raise self._rules.refusal(
                entry.path,
                f"would be written through the {kind} {parent!r}. Pack it under its real path.",
            )
        self.entries[entry.path] = entry

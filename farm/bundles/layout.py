"""Putting named entries together into one tree, in which only folders have children."""

import posixpath

from farm.bundles.entries import Entry, Folder, Symlink
from farm.bundles.rules import Rules


class Layout:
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

"""Finding out what a device holds, without reading any file's content."""

import os
import re
import stat
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles import Folder, Link
from farm.targets.deploy.home import Home, batches
from farm.targets.deploy.image import Item, mtime_of

# A test may leave a name with a newline in it, but no path has two slashes in a row.
_STAT = "stat -c '%f %s %Y %n//'"
_RECORD = re.compile(rb"^([0-9a-f]+) (\d+) (-?\d+) (.+?)//\n", re.MULTILINE | re.DOTALL)
_TARGETS = "//targets//"

# stat's %N quotes differently everywhere, hence readlink, of which busybox's takes only one name.
_SURVEY = f"""
    find . -type d ! -perm -700 -exec chmod u+rwx {{}} ';'
    find . -exec {_STAT} {{}} +
    if readlink -f . . >/dev/null 2>&1; then end=+; else end=';'; fi
    echo {_TARGETS}
    find . -type l -exec readlink {{}} "$end"
"""


class Found(Struct, frozen=True):
    """One thing on a device."""

    st_mode: int
    size: int
    mtime: int
    target: str | None = None

    @property
    def mode(self) -> int:
        # A folder inherits setgid from its parent, and chmod does not clear that.
        return self.st_mode & (0o777 if stat.S_ISDIR(self.st_mode) else 0o7777)

    def holds(self, item: Item) -> bool:
        """Whether this is the item, leaving its mode aside."""
        if isinstance(item, Folder):
            return stat.S_ISDIR(self.st_mode)
        if isinstance(item, Link):
            return self.target == item.target
        return (
            stat.S_ISREG(self.st_mode)
            and self.size == item.content.size
            and self.mtime == mtime_of(item.content)
        )


def survey(home: Home) -> dict[str, Found]:
    """Everything in a bundle's home, by relative path, in one round trip."""
    records, _, rest = home.read(_SURVEY).rpartition(f"{_TARGETS}\n".encode())
    found = {path.removeprefix("./"): one for path, one in _parse(records).items() if path != "."}

    # Both walks meet the links in the same order. If a target has a newline, they cannot be
    # paired, and every link counts as wrong.
    links = [path for path, one in found.items() if stat.S_ISLNK(one.st_mode)]
    targets = os.fsdecode(rest).split("\n")[:-1]
    if len(links) == len(targets):
        for path, target in zip(links, targets, strict=True):
            found[path] = replace(found[path], target=target)
    return found


def look_up(home: Home, paths: Iterable[str]) -> dict[str, Found]:
    """Those of the paths that exist."""
    script = "\n".join(f"{_STAT} {batch} 2>/dev/null || :" for batch in batches(paths))
    return _parse(home.read(script)) if script else {}


def _parse(records: bytes) -> dict[str, Found]:
    return {
        os.fsdecode(path): Found(int(mode, 16), int(size), int(mtime))
        for mode, size, mtime, path in _RECORD.findall(records)
    }

"""Files' types, modes, sizes and times, from `stat` or, as on Buildroot, from `ls`."""

import os
import re
import stat
from datetime import datetime

from msgspec import Struct

from farm.bundles import Folder, Symlink
from farm.targets.deploy.image import Item, mtime_of

_BY_LS = b"//ls//\n"

# A test may leave a name with a newline in it, but no path has two slashes in a row. ls garbles
# odd names, so each of those goes before a line of its own. In parentheses, busybox's `find`
# would never run `-exec +`.
DESCRIBE = f"""
    if stat -c %f . >/dev/null 2>&1; then
      describe() {{ find "$@" -exec stat -c '%f %s %Y %n//' {{}} +; }}
    else
      echo {_BY_LS.decode().strip()}
      describe() {{
        find "$@" -path '*[!A-Za-z0-9_./+-]*' -exec printf //%s// {{}} ';' \\
          -exec ls -lnd --full-time {{}} ';' -o -exec ls -lnd --full-time {{}} +
      }}
    fi
"""
"""Defines `describe`, which takes the paths and options of `find`. It must start the script."""

_STAT_RECORD = re.compile(
    rb"^([0-9a-f]{1,8}) (\d{1,20}) (-?\d{1,20}) (.+?)//\n", re.MULTILINE | re.DOTALL
)
_LS_RECORD = re.compile(
    rb"^(?://(?P<odd_name>(?s:.+?))//)?(?P<mode>[-a-z][-rwxsStT]{9})\S* [ \d,]* (?P<size>\d{1,20}) "
    rb"(?P<time>\d{4}-\d\d-\d\d \S+ [-+]\d{4}) (?P<name>\S*)",
    re.MULTILINE,
)
_LS_TYPES = {"-": stat.S_IFREG, "d": stat.S_IFDIR, "l": stat.S_IFLNK}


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
        if isinstance(item, Symlink):
            return self.target == item.target
        return (
            stat.S_ISREG(self.st_mode)
            and self.size == item.content.size
            and self.mtime == mtime_of(item.content)
        )


def read_descriptions(output: bytes) -> dict[str, Found]:
    """By path, what `describe` has printed."""
    if output.startswith(_BY_LS):
        return {
            os.fsdecode(record["odd_name"] or record["name"]): Found(
                _mode_from_ls(record["mode"].decode()),
                int(record["size"]),
                int(datetime.fromisoformat(record["time"].decode()).timestamp()),
            )
            for record in _LS_RECORD.finditer(output.removeprefix(_BY_LS))
        }
    return {
        os.fsdecode(path): Found(int(mode, 16), int(size), int(mtime))
        for mode, size, mtime, path in _STAT_RECORD.findall(output)
    }


def _mode_from_ls(letters: str) -> int:
    """Reads `-rwsr-xr-x`. A pipe, a socket or a device node gets no type."""
    mode = _LS_TYPES.get(letters[0], 0)
    for position, letter in enumerate(letters[1:]):
        if letter not in "-ST":
            mode |= stat.S_IRUSR >> position
        if letter in "sStT":
            mode |= stat.S_ISUID >> (position // 3)
    return mode

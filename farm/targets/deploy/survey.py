"""Finding out what a device holds, without reading any file's content."""

import os
from collections.abc import Iterable

from msgspec.structs import replace

from farm.targets.deploy.describing import DESCRIBE, Found, read_descriptions
from farm.targets.deploy.home import Home, batches

_LINKS = "//links//"

# stat's %N quotes differently everywhere, hence readlink. busybox's takes only one name, as does
# Android's up to 10.
SURVEY = f"""
    {DESCRIBE}
    find . -type d ! -perm -700 -exec chmod u+rwx {{}} ';'
    describe .
    if readlink -f . . >/dev/null 2>&1; then end=+; else end=';'; fi
    echo {_LINKS}
    find . -type l -print0
    find . -type l -exec readlink {{}} "$end"
"""


def survey(home: Home) -> dict[str, Found]:
    """Everything in a bundle's home, by relative path, in one round trip."""
    return read_survey(home.read(SURVEY))


def read_survey(output: bytes) -> dict[str, Found]:
    records, _, rest = output.rpartition(f"{_LINKS}\n".encode())
    found = read_descriptions(records)

    # Both walks meet the links in the same order. If a target has a newline, they cannot be
    # paired, and every link counts as wrong.
    *links, lines = os.fsdecode(rest).split("\0")
    targets = lines.split("\n")[:-1]
    if len(links) == len(targets):
        for path, target in zip(links, targets, strict=True):
            if path in found:
                found[path] = replace(found[path], target=target)
    return {path.removeprefix("./"): one for path, one in found.items() if path != "."}


def look_up(home: Home, paths: Iterable[str]) -> dict[str, Found]:
    """Those of the paths that exist."""
    script = "\n".join(f"describe {batch} -maxdepth 0 || :" for batch in batches(paths))
    return read_descriptions(home.read(DESCRIBE + script)) if script else {}

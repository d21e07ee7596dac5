"""Getting a file from a donor, another file on the device that has the same content.

Always as a copy and never as a hard link, since a test may write to its files.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from shlex import quote
from typing import NamedTuple

from farm.bundles import File
from farm.targets.deploy.home import Home, batches
from farm.targets.deploy.image import MANIFEST, Item, parse_manifests
from farm.targets.deploy.survey import look_up

# The `cp -p` of Android 7 and 8 loses times. Comparing them takes no process.
_COPY = """
copy_to() {
  to=$1; shift
  cp -p "$@" "$to" || :
  for donor do
    if [ -d "$to" ]; then new=$to/${donor##*/}; else new=$to; fi
    if [ "$new" -nt "$donor" ] || [ "$new" -ot "$donor" ]; then touch -c -r "$donor" "$new" || :; fi
  done
}
"""


class Copy(NamedTuple):
    donor: str
    file: File


def plan_copies(home: Home, missing: Iterable[Item]) -> dict[str, Copy]:
    """By path, the files that can be copied once the other missing items have been sent."""
    files = [item for item in missing if isinstance(item, File)]
    donors = _find_donors(home, files)
    copies = {}
    for file in files:
        if file.content.digest in donors:
            copies[file.path] = Copy(donors[file.content.digest], file)
        elif _is_readable(file.mode):
            donors[file.content.digest] = file.path
    return copies


def copy(home: Home, copies: Collection[Copy]) -> None:
    """Leaves failed copies, and the donors' modes, for the next survey to find."""
    if not copies:
        return
    home.change([_COPY, *_copy_commands(copies)])

    # A test may have written to a donor meanwhile, and cp gives the mtime from before that.
    found = look_up(home, {donor for donor, _ in copies})
    spoilt = (f.path for donor, f in copies if donor not in found or not found[donor].holds(f))
    home.change(f"rm -f {batch}" for batch in batches(spoilt))


def _find_donors(home: Home, files: Iterable[File]) -> dict[str, str]:
    """By digest, the path of an intact and readable file in any deployed bundle."""
    wanted = {file.content.digest: file for file in files}
    if not wanted:
        return {}
    manifests = home.read(
        f'for m in ../*/{MANIFEST}; do [ ! -f "$m" ] || cat "$m" 2>/dev/null || :; echo; done'
    )
    candidates: dict[str, list[str]] = defaultdict(list)
    for digest, path in parse_manifests(manifests):
        if digest in wanted:
            candidates[digest].append(path)

    found = look_up(home, (path for paths in candidates.values() for path in paths))
    return {
        digest: path
        for digest, paths in candidates.items()
        for path in paths
        if path in found and found[path].holds(wanted[digest]) and _is_readable(found[path].mode)
    }


def _is_readable(mode: int) -> bool:
    return bool(mode & 0o400)


def _copy_commands(copies: Iterable[Copy]) -> Iterator[str]:
    """Files that keep their names share a process with the others of their folder."""
    by_folder = defaultdict(list)
    for donor, file in copies:
        folder, name = posixpath.split(file.path)
        if posixpath.basename(donor) == name:
            by_folder[folder].append(donor)
        else:
            yield f"copy_to {quote(file.path)} {quote(donor)}"
    for folder, donors in by_folder.items():
        for batch in batches(donors):
            yield f"copy_to {quote(folder)} {batch}"

"""Removing from a workdir what farm made and no longer needs, and nothing else.

A symlink `used/<hash>` says when a bundle was last wanted, by the controller's clock. It is made
before the bundle's folder and removed after it, so a folder without one is not farm's.
"""

import re
import time
from collections.abc import Collection, Iterable
from shlex import quote

from farm.targets.deploy.home import home_path
from farm.targets.deploy.image import BUNDLES
from farm.targets.shell import SLOW_DISK, Shell

_DAY = 86_400
_MARK = re.compile(r"^([0-9a-f]{32}) (\d{1,20})$", re.MULTILINE)


def scratch_of(workdir: str, token: str) -> str:
    return f"{workdir}/tmp/farm-{token}"


def renew_scratch(workdir: str, token: str) -> str:
    """A script for a lease's holder. It removes what earlier holders left.

    `workdir` is a word of sh here.
    """
    return (
        f"ours={scratch_of(workdir, token)}\n"
        f"for old in {scratch_of(workdir, '')}{'[0-9a-f]' * len(token)}; do\n"
        '[ "$old" = "$ours" ] || rm -rf "$old"; done; mkdir -p "$ours"'
    )


def mark_used(shell: Shell, workdir: str, bundle_hash: str) -> None:
    shell.run(_marking(workdir, bundle_hash))


def marking_if_there(workdir: str, hashes: Iterable[str]) -> str:
    """A script that does `mark_used` for those that have a folder."""
    return "\n".join(
        f"if [ -d {quote(home_path(workdir, each))} ]; then {_marking(workdir, each)}; fi"
        for each in hashes
    )


def _marking(workdir: str, bundle_hash: str) -> str:
    folder = quote(f"{workdir}/used")
    return f"[ -d {folder} ] || mkdir {folder}; ln -sf {int(time.time())} {folder}/{bundle_hash}"


def keep_longer(shell: Shell, workdir: str, hashes: Collection[str]) -> None:
    """Count those that are still there as wanted now."""
    if hashes:
        shell.run(
            f"cd {quote(f'{workdir}/used')} || exit\n"
            f"for mark in {' '.join(map(quote, sorted(hashes)))}; do\n"
            f'[ ! -L "$mark" ] || ln -sf {int(time.time())} "$mark"; done'
        )


def unused_bundles(shell: Shell, workdir: str, days: int, spared: Collection[str]) -> list[str]:
    """The hashes of those that no run has wanted for `days`."""
    done = shell.run(
        f"cd {quote(f'{workdir}/used')} || exit\n"
        'for mark in *; do [ -L "$mark" ] && echo "$mark $(readlink "$mark")"; done'
    )
    limit = time.time() - days * _DAY
    marks = _MARK.findall(done.text)
    return [name for name, used in marks if int(used) <= limit and name not in spared]


def remove_bundles(shell: Shell, workdir: str, hashes: Iterable[str]) -> None:
    for name in hashes:
        home = f"{BUNDLES}/{name}"
        shell.run(
            f"cd {quote(workdir)} || exit\n"
            f"rm -rf {home} || {{ chmod -R u+rwx {home}; rm -rf {home}; }} && rm -f used/{name}",
            SLOW_DISK,
        )

"""The symbols that a delegate lacks. Wherever one might yet be found, nothing is reported."""

import posixpath
from collections.abc import Collection, Iterable, Sequence
from io import BytesIO
from shlex import quote

from farm.bundles import Bundle
from farm.bundles.delegates import CLASSIC_ENTRY, OPAQUE_ENTRY
from farm.bundles.elf import Symbols, parse_elf, read_symbols
from farm.bundles.linkage import loaded_by
from farm.config import Target
from farm.core.errors import BundleFault
from farm.core.words import first_few
from farm.targets.launch import Environment
from farm.targets.preflight.fit import brings_a_loader, own_folders
from farm.targets.preflight.system import System, find_libraries
from farm.targets.shell import SLOW_DISK, Shell

_ENTRIES = frozenset({CLASSIC_ENTRY, OPAQUE_ENTRY})
_IN_ANY_RUNNER = (
    *("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"),
    *("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"),
)
"""A runner may have loaded these, and a delegate then need not be linked to them."""
_OF_PYTHON = ("Py", "_Py")


def symbol_faults(
    shell: Shell,
    target: Target,
    bundle: Bundle,
    delegate: str,
    env: Environment,
    loaded_first: Sequence[str] | None,
) -> list[BundleFault]:
    """For a delegate that has no `misfits`. It may read libraries from the device.

    `loaded_first` are the files of the bundle that the runner has open, or None if the runner is
    unknown and may define anything.
    """
    own = loaded_by(bundle, delegate)
    files = dict(own)
    for path in loaded_first or ():
        files |= loaded_by(bundle, path)
    tables = {path: table for path in files if (table := _symbols_in(bundle, path))}
    if tables.keys() != files.keys():
        return []
    defined = {name for table in tables.values() for name in table.defined}
    needers = {
        name: path
        for path in own
        for name in tables[path].required - defined
        if loaded_first is not None and not name.startswith(_OF_PYTHON)
    }
    wanted = {*needers, *(_ENTRIES if _ENTRIES.isdisjoint(defined) else ())}
    if not wanted or _may_load_more(shell, target, env):
        return []

    folders = own_folders(env)
    folders += (f for elf in files.values() for f in (*elf.rpath, *elf.runpath) if f[:1] == "/")
    needed = [name for elf in files.values() for name in elf.needed]
    lacking = _not_on_device(shell, target, bundle, wanted, needed, folders)
    if lacking >= _ENTRIES:
        message = (
            f"{delegate} is no external delegate: it has no {CLASSIC_ENTRY}. "
            "Set `delegate` to the library that has."
        )
        return [BundleFault("missing-symbol", message)]
    if names := sorted(lacking - _ENTRIES):
        needer = posixpath.basename(needers[names[0]])
        message = (
            f"{needer} needs the symbol {first_few(names, 1)}, which "
            f"none of its libraries has, in the bundle or on {shell.device.name}. Take them all "
            "from one build, and link it with -Wl,--no-undefined."
        )
        return [BundleFault("missing-symbol", message)]
    return []


def _symbols_in(bundle: Bundle, path: str) -> Symbols | None:
    with bundle.source_of(path).open("rb") as stream:
        return read_symbols(stream)


def _may_load_more(shell: Shell, target: Target, env: Environment) -> bool:
    """Whether its process may have libraries that farm cannot name."""
    if brings_a_loader(target) or "LD_PRELOAD" in dict(env):
        return True
    if System.of(shell, target.platform.arch, ()).emulates:
        return True
    return shell.run('[ -s /etc/ld.so.preload ] || [ -n "${LD_PRELOAD-}" ]').status == 0


def _not_on_device(
    shell: Shell,
    target: Target,
    bundle: Bundle,
    symbols: Collection[str],
    needed: Iterable[str],
    folders: Sequence[str],
) -> set[str]:
    """Those that no `needed` library of the device defines, nor any that those need in turn."""
    lacking, seen = set(symbols), set[str]()
    names = [name for name in needed if not bundle.holds(posixpath.basename(name))]
    names += _IN_ANY_RUNNER
    while names := [name for name in dict.fromkeys(names) if name not in seen]:
        seen.update(names)
        found = find_libraries(shell, target.platform.arch, names, folders)
        if any(name not in found and name not in _IN_ANY_RUNNER for name in names):
            return set()
        names = []
        for path in found.values():
            library = BytesIO(shell.run(f"cat {quote(path)}", SLOW_DISK).output)
            if not (table := read_symbols(library)):
                return set()
            lacking -= table.defined
            if not lacking:
                return set()
            names += parse_elf(library).needed
    return lacking

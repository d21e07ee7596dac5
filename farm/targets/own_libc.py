"""Letting a person use the device's programs beside a bundle that has its own C library.

A C library works only with its own loader, so on the search path it breaks `ls` and `sh`. Each
folder that has a part of it is replaced there by links to its other libraries, and small scripts
put the real folders back for the bundle's programs.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from shlex import join, quote

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles import Bundle
from farm.core.errors import DeviceFault
from farm.targets.launch import Environment, Site
from farm.targets.shell import SLOW_DISK, Shell

LAUNCH = "farm-launch"
"""A command on the device that starts its arguments as a run would."""

_PART_OF_LIBC = re.compile(
    r"(ld|ld-.+|libc\.musl-.+|libnss_.+|lib(c|m|mvec|dl|pthread|rt|util|resolv|anl|nsl|crypt"
    r"|thread_db|BrokenLocale|c_malloc_debug))(-[\d.]+)?\.so(\.\d+)*"
)


class WithoutLibc(Struct, frozen=True):
    site: Site
    stand_ins: Mapping[str, str]
    """By each folder that has a part of the C library, the one that has only the rest."""
    scripts: str
    """The folder of `LAUNCH`, and of a script for each of the bundle's programs."""

    def script(self, command: list[str], folder: str, env: Environment) -> str:
        """As `Site.script`, for a program of the device's."""
        variables = dict(env)
        if theirs := variables.get("LD_LIBRARY_PATH"):
            folders = self.site.expand(theirs).split(":")
            variables["LD_LIBRARY_PATH"] = ":".join(map(self._stand_in, folders))
        # They come last, so that a name which both have means the device's program.
        adding = f'export PATH="$PATH":{quote(self.scripts)}\n'
        if "PATH" in variables:
            variables["PATH"] += f":{self.scripts}"
        ours = tuple(self._stand_in(self.site.path(each)) for each in self.site.library_dirs)
        site = replace(self.site, library_dirs=ours, launcher=())
        return adding + site.script(command, folder, variables.items())

    def _stand_in(self, folder: str) -> str:
        return self.stand_ins.get(posixpath.normpath(folder), folder)


def set_libc_aside(shell: Shell, scratch: str, site: Site, bundle: Bundle) -> WithoutLibc | None:
    """None for a bundle that has no part of a C library."""
    parts = {path for path in bundle.libraries if _PART_OF_LIBC.fullmatch(posixpath.basename(path))}
    if not parts:
        return None
    home = f"{scratch}/without-libc-{bundle.hash}"
    folders = sorted({posixpath.dirname(site.path(path)) for path in parts})
    stand_ins = {folder: f"{home}/lib{number}" for number, folder in enumerate(folders)}
    scripts = f"{home}/bin"
    lines = ["set -e", join(["rm", "-rf", home]), join(["mkdir", "-p", scripts])]
    others = [site.path(path) for path in bundle.libraries if path not in parts]
    for folder, stand_in in stand_ins.items():
        lines.append(join(["mkdir", stand_in]))
        if its := [path for path in others if posixpath.dirname(path) == folder]:
            lines.append(join(["ln", "-s", *its, stand_in]))
    lines.append(f"cd {quote(scripts)}; sh=$(command -v sh)")  # Android has no /bin/sh.
    for name, text in _scripts(site, bundle):
        lines.append(f"printf '#!%s\\n%s\\n' \"$sh\" {quote(text)} >./{quote(name)}")
    lines.append("chmod -R u+x .")
    if (done := shell.run("\n".join(lines), SLOW_DISK)).status:
        raise DeviceFault("workdir-unusable", f"Cannot write {home}: {done.text}")
    return WithoutLibc(site, stand_ins, scripts)


def _scripts(site: Site, bundle: Bundle) -> Iterator[tuple[str, str]]:
    """They leave `env` and the limit for cores as the person has set them."""
    ours = quote(":".join(map(site.path, site.library_dirs)))
    launcher = join(map(site.expand, site.launcher))
    start = f'export LD_LIBRARY_PATH={ours}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"\n'
    start += f"exec {launcher}"
    for name, path in bundle.programs.items():
        program = site.path(path)
        folder = quote(posixpath.dirname(program))
        yield name, f'cd {folder} || exit 126\n{start} {quote(program)} "$@"'
    yield LAUNCH, f'{start} "$@"'

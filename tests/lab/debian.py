"""Debian packages, unpacked into the cache: installing a server would also enable its service."""

import platform
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tests.lab.host import Unavailable, cached, program, run

MULTIARCH = "x86_64-linux-gnu"

# These must match the host's dynamic loader, so they are never unpacked.
_HOST_RUNTIME = {"libc6", "libgcc-s1", "libstdc++6"}
_BACKPORTED = {"bookworm": {"adbd"}}


def unpacked(*packages: str) -> Path:
    """A folder laid out like `/` that holds these packages and the libraries they depend on."""
    release = platform.freedesktop_os_release().get("VERSION_CODENAME", "unknown")
    try:
        return cached(
            f"debian/{release}-{'-'.join(packages)}",
            lambda folder: _unpack(packages, release, folder),
        )
    except RuntimeError as error:
        raise Unavailable(f"cannot download {', '.join(packages)}: {error}") from error


def mirror(release: str) -> str:
    """The one that apt is set to use."""
    with tempfile.TemporaryDirectory() as state:
        return _PrivateApt(Path(state)).mirror(release)


def library_path(root: Path) -> str:
    """The LD_LIBRARY_PATH for programs unpacked at `root`."""
    folders = (f"usr/lib/{MULTIARCH}/android", f"usr/lib/{MULTIARCH}", f"lib/{MULTIARCH}")
    return ":".join(str(root / folder) for folder in folders)


def _unpack(packages: Sequence[str], release: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as state:
        apt = _PrivateApt(Path(state))
        if _BACKPORTED.get(release, set()).intersection(packages):
            apt.prefer_backports(release)
        for archive in apt.download(apt.with_libraries(packages)):
            run("dpkg", "-x", archive, folder)


class _PrivateApt:
    """apt with the host's sources but its own state, so it needs no root and changes nothing."""

    def __init__(self, state: Path) -> None:
        program("apt-get", "apt, on Debian or a relative of it")
        (state / "lists/partial").mkdir(parents=True)
        self._state = state
        self._options = [f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}"]
        self._run("apt-get", "update")

    def mirror(self, release: str) -> str:
        for found in self._mirrors("Origin: Debian", f"Codename: {release}"):
            return found
        raise RuntimeError(f"apt has no working source for Debian {release}")

    def prefer_backports(self, release: str) -> None:
        backports = f"{release}-backports"
        if not self._mirrors(f"Codename: {backports}"):
            host_list = Path("/etc/apt/sources.list")
            host_sources = host_list.read_text() if host_list.exists() else ""
            sources = self._state / "sources.list"
            sources.write_text(f"{host_sources}\ndeb {self.mirror(release)} {backports} main\n")
            self._options.append(f"-oDir::Etc::SourceList={sources}")
            self._run("apt-get", "update")
        self._options.append(f"-oAPT::Default-Release={backports}")

    def with_libraries(self, packages: Sequence[str]) -> set[str]:
        found: set[str] = set()
        new = set(packages)
        while new:
            found |= new
            listing = self._run("apt-cache", "depends", "--important", *new)
            libraries = re.findall(r"Depends: ((?:android-)?z?lib\S+)", listing)
            new = set(libraries) - found - _HOST_RUNTIME
        return found

    def download(self, packages: set[str]) -> list[Path]:
        self._run("apt-get", "download", *packages)
        return sorted(self._state.glob("*.deb"))

    def _mirrors(self, *filters: str) -> list[str]:
        return self._run("apt-get", "indextargets", "--format", "$(REPO_URI)", *filters).split()

    def _run(self, tool: str, *arguments: str) -> str:
        # LC_ALL keeps "Depends" in English.
        return run("env", "LC_ALL=C", tool, *self._options, *arguments, cwd=self._state)

"""Debian's packages for any suite and architecture, with no root and no change to the host.

with Apt("trixie", "arm64") as apt:
    unpack(apt.download_closure(["libarmnn33t64"]), root)
"""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Self

from farm.core.errors import RuntimeFault
from farm.tools import ToolFailed, run_tool

Progress = Callable[[str], None]

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_SUITES = {"bullseye", "bookworm", "trixie", "forky", "sid"}
_SUITES |= {"oldstable", "stable", "testing", "unstable"}
_TIMEOUT = 1800

# It is read after the host's settings, so their proxies hold, and their hooks and pins do not.
_SETTINGS = """\
#clear APT;
#clear DPkg;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::Contents-deb;
#clear Acquire::IndexTargets::deb::CNF;
APT::Architecture "{architecture}";
APT::Architectures {{ "{architecture}"; }};
APT::Install-Recommends "false";
APT::Sandbox::User "root";
APT::Update::Error-Mode "any";
Acquire::AllowInsecureRepositories "false";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::State "{state}";
Dir::State::lists "{state}/lists";
Dir::State::status "{state}/status";
Dir::Cache "{state}";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "srcpkgcache.bin";
Dir::Log "{state}";
Dir::Etc::sourcelist "{state}/sources.list";
Dir::Etc::sourceparts "{state}/empty";
Dir::Etc::preferences "{state}/empty/none";
Dir::Etc::preferencesparts "{state}/empty";
"""


def no_progress(message: str) -> None:
    """The `Progress` of a caller that shows none."""


class Apt:
    """apt with a state of its own. What it downloads is deleted when the `with` block ends.

    Entering it downloads the list of packages, which takes seconds, so use it to fill a cache.
    `architecture` is Debian's word, such as `arm64` or `armhf`. With `sources`, source packages
    are known too. With `backports`, a backported package is taken where there is one.
    """

    def __init__(
        self,
        suite: str,
        architecture: str,
        progress: Progress = no_progress,
        *,
        sources: bool = False,
        backports: bool = False,
    ) -> None:
        self._suite = suite
        self._architecture = architecture
        self._progress = progress
        self._kinds = ["deb", "deb-src"] if sources else ["deb"]
        self._suites = [suite, f"{suite}-backports"] if backports else [suite]
        self._name = f"Debian {suite} for {architecture}"

    def __enter__(self) -> Self:
        candidates = _mirrors()
        self._state = Path(tempfile.mkdtemp(prefix="farm-apt-"))
        try:
            self._write_settings()
            self.mirror = self._update_from(candidates)
        except BaseException:
            shutil.rmtree(self._state)
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        shutil.rmtree(self._state)

    def download(self, packages: Sequence[str]) -> list[Path]:
        """The .deb files of just these packages."""
        return self._download(packages, "download")

    def download_closure(self, packages: Sequence[str]) -> list[Path]:
        """The .deb files of these packages, and of all that they depend on."""
        return self._download(packages, "install", "--download-only", "--yes")

    def download_source(self, package: str) -> Path:
        """The upstream tarball of a source package. It needs `sources`."""
        self._progress(f"Downloading the source of {package} from Debian {self._suite}")
        listing = self._run("apt-cache", "showsrc", "--only-source", package)
        if f"Package: {package}" not in listing.splitlines():
            raise self._missing(f"source package {package}")
        folder = self._new_folder()
        options = ["--download-only", "--tar-only", "--only-source"]
        self._run("apt-get", "source", *options, package, cwd=folder)
        return min(folder.glob("*.tar.*"), key=lambda file: ".orig.tar." not in file.name)

    def dependencies(self, packages: Iterable[str]) -> list[str]:
        """The packages that these depend on directly."""
        listing = self._run("apt-cache", "depends", "--important", *packages)
        return re.findall(r"Depends: ([^<\s]\S*)", listing)

    def _download(self, packages: Sequence[str], *action: str) -> list[Path]:
        # apt would take an unknown name for a pattern.
        known = set(self._run("apt-cache", "pkgnames").split())
        for package in packages:
            if package not in known:
                raise self._missing(f"package {package}")
        folder = self._new_folder()
        command = ["apt-get", f"-oDir::Cache::archives={folder}", "-qq", *action, *packages]
        listing = self._run(*command, "--print-uris", cwd=folder)
        sizes = [int(size) for size in re.findall(r"^'\S+' \S+ (\d+)", listing, re.MULTILINE)]
        what = packages[0] if len(sizes) == 1 else f"{len(sizes)} packages"
        self._progress(f"Downloading {what} ({sum(sizes) / 1e6:.1f} MB) from {self._name}")
        self._run(*command, cwd=folder)
        return sorted(folder.glob("*.deb"))

    def _write_settings(self) -> None:
        (self._state / "lists/partial").mkdir(parents=True)
        (self._state / "empty").mkdir()
        (self._state / "status").touch()
        settings = _SETTINGS.format(state=self._state, architecture=self._architecture)
        if len(self._suites) > 1:
            settings += f'APT::Default-Release "{self._suites[-1]}";\n'
        (self._state / "apt.conf").write_text(settings)

    def _update_from(self, mirrors: Sequence[str]) -> str:
        """The first mirror that has the suite under Debian's signature."""
        self._progress(f"Reading the list of packages of {self._name}")
        complaints = []
        for mirror in mirrors:
            lines = [
                f"{kind} [signed-by={_KEYRING}] {mirror} {suite} main\n"
                for kind in self._kinds
                for suite in self._suites
            ]
            (self._state / "sources.list").write_text("".join(lines))
            try:
                self._run("apt-get", "update", "-qq")
            except ToolFailed as error:
                complaints.append(error.output or str(error))
            else:
                return mirror
        raise ToolFailed(
            "debian-unavailable",
            f"cannot read the list of packages of {self._name}. The mirror is out of reach, "
            f"{self._suite} has left it, or this computer's debian-archive-keyring is too old. "
            "FARM_DEBIAN_MIRROR can name another mirror, such as Debian's archive. apt said:",
            "".join(complaints),
        )

    def _new_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._state))
        (folder / "partial").mkdir()
        return folder

    def _missing(self, what: str) -> RuntimeFault:
        return RuntimeFault(
            "debian-unavailable",
            f"{self._name} has no {what}. It may have left Debian, or have a new name. "
            "FARM_DEBIAN_MIRROR can name a snapshot of Debian that still has it.",
        )

    def _run(self, program: str, *arguments: str, cwd: Path | None = None) -> str:
        command = [program, "-c", str(self._state / "apt.conf"), *arguments]
        return _run(command, f"get packages from {self._name}", cwd)


def unpack(archives: Iterable[Path], root: Path) -> None:
    """Unpacks .deb files into a folder laid out like `/`. None of their scripts runs."""
    root.mkdir(parents=True, exist_ok=True)
    for archive in archives:
        _run(["dpkg-deb", "--extract", str(archive), str(root)], f"unpack {archive.name}")


def link_to_usr(root: Path) -> None:
    """Adds /bin, /sbin and /lib, which packages from trixie on expect to be links into /usr."""
    for name in ("bin", "sbin", "lib"):
        if not os.path.lexists(root / name):
            (root / name).symlink_to(f"usr/{name}")


def host_architecture() -> str:
    _require_apt()
    return _run(["dpkg", "--print-architecture"], "ask for this computer's architecture").strip()


def _require_apt() -> None:
    for program in ("apt-get", "dpkg-deb"):
        if not shutil.which(program):
            raise RuntimeFault(
                "debian-unavailable",
                f"this needs Debian's packages, and this computer has no {program} to get them "
                "with. Use Debian or Ubuntu, in a container if need be.",
            )
    if not _KEYRING.exists():
        raise RuntimeFault(
            "debian-unavailable",
            "this needs Debian's packages, and this computer has no keys to check them with. "
            "Install the package debian-archive-keyring.",
        )


def _mirrors() -> list[str]:
    """The host's sources that may be Debian. Only a signature tells, as others use its names."""
    _require_apt()
    if chosen := os.environ.get("FARM_DEBIAN_MIRROR"):
        return [chosen]
    fields = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    command = ["apt-get", "indextargets", "--no-release-info", "--format", fields]
    mirrors = []
    for line in _run(command, "read apt's sources").splitlines():
        match line.split():
            case [address, suite, "main"] if suite in _SUITES:
                mirrors.append(address.rstrip("/"))
    if not mirrors:
        raise RuntimeFault(
            "debian-unavailable",
            "this needs Debian's packages, and none of apt's sources is Debian. "
            "Set FARM_DEBIAN_MIRROR to the address of a Debian mirror.",
        )
    return list(dict.fromkeys(mirrors))


def _run(command: Sequence[str], purpose: str, cwd: Path | None = None) -> str:
    return run_tool(
        command,
        purpose=purpose,
        cause="debian-unavailable",
        timeout=_TIMEOUT,
        cwd=cwd,
        env={**os.environ, "LC_ALL": "C"},
    )

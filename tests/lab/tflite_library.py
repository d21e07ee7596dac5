"""A real library with TFLite's C API. No wheel exports that, but Debian unstable packages it."""

import re
import shutil
import tempfile
from pathlib import Path, PurePath

from tests.lab.debian import MULTIARCH
from tests.lab.host import Unavailable, cached, program, run

LIBRARY = "libtensorflow-lite.so"

_LOADER = "ld-linux-x86-64.so.2"
# glibc 2.34 merged these into libc. What was built with an older one still asks for them.
_MERGED_INTO_LIBC = ("libdl.so.2", "libpthread.so.0", "librt.so.1")


def tflite_library() -> Path:
    """A flat folder with LIBRARY and all that it loads, which includes a newer glibc.

    So programs must start through `launcher`, and the folder must stay off LD_LIBRARY_PATH.
    """
    try:
        return cached("tflite-library", _fill)
    except RuntimeError as error:
        raise Unavailable(f"cannot download TFLite from Debian unstable: {error}") from error


def launcher(folder: str | PurePath) -> list[str]:
    """What goes before a program that loads the library from `folder`, or from a copy of it."""
    return [f"{folder}/{_LOADER}", "--library-path", str(folder)]


def _fill(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as state:
        root = Path(state, "root")
        for archive in _download(Path(state)):
            run("dpkg", "-x", archive, root)
        libraries = root / "usr/lib" / MULTIARCH
        tflite = min(libraries.glob(f"{LIBRARY}.*"))
        loaded = re.findall(r"(\S+) => /", run(*launcher(libraries), "--list", tflite))
        for name in {_LOADER, *_MERGED_INTO_LIBC, *(Path(path).name for path in loaded)}:
            shutil.copy(libraries / name, folder)
        shutil.copy(tflite, folder)
        (folder / LIBRARY).symlink_to(tflite.name)


def _download(state: Path) -> list[Path]:
    program("apt-get", "apt, on Debian")
    (state / "lists/partial").mkdir(parents=True)
    (state / "status").touch()
    options = [f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}"]

    def apt(tool: str, *arguments: str) -> str:
        return run("env", "LC_ALL=C", tool, *options, *arguments, cwd=state)

    # This reads the host's sources, and needs no `update`.
    sources = apt("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
    mirror = next((uri for uri in sources if uri.rstrip("/").endswith("/debian")), None)
    if not mirror:
        raise RuntimeError("apt has no source for Debian")
    (state / "sources.list").write_text(f"deb {mirror} unstable main\n")
    options += [
        f"-oDir::Etc::SourceList={state}/sources.list",
        "-oDir::Etc::SourceParts=-",
        f"-oDir::State::Status={state}/status",
        "-oAcquire::Check-Valid-Until=false",  # A mirror may be a snapshot.
    ]
    apt("apt-get", "update", "--error-on=any")

    # The package's name holds its version, which unstable may change.
    listed = apt("apt-cache", "pkgnames", "libtensorflow-lite").split()
    names = [name for name in listed if re.match(r"libtensorflow-lite\d", name)]
    if not names:
        raise RuntimeError("it has no libtensorflow-lite")
    tree = apt("apt-cache", "depends", "--recurse", "--important", max(names))
    apt("apt-get", "download", *re.findall(r"^lib\S+", tree, re.MULTILINE))
    return sorted(state.glob("*.deb"))

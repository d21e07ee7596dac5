"""Checking what a build made, and putting it in place of the last bundle."""

import json
import stat
import tarfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from farm.build.jobs import BuildJob
from farm.bundles import File, load_bundle
from farm.bundles.elf import read_elf
from farm.bundles.folders import real_path
from farm.bundles.record import RECORD, build_record_of
from farm.core.errors import BundleFault
from farm.models.running.native_runner import RUNNER_NAME

_ARCHIVES = {".tar": "w", ".tar.gz": "w:gz", ".tgz": "w:gz", ".tar.xz": "w:xz", ".tar.bz2": "w:bz2"}


def beside(path: Path, purpose: str) -> Path:
    """On the same file system, so that it can be renamed into place."""
    path = real_path(path)
    return path.with_name(f".farm-{purpose}-{path.name}")


def refuse_to_swallow(job: BuildJob, precious: Iterable[Path], outputs: Iterable[Path]) -> None:
    """All that is at a bundle's path is deleted, and `--force` asks no questions."""
    place = real_path(job.path)
    inside = [each for each in outputs if place in real_path(each).parents]
    for path in (*precious, job.spec.source, *inside):
        if real_path(path).is_relative_to(place):
            raise BundleFault(
                "build-failed",
                f"A build replaces all of {job.path}, which would delete {path}. "
                "Give `bundle.path` a folder of its own.",
            )


def last_record(path: Path) -> Mapping[str, str] | None:
    """None where there is no bundle, and empty where there is one that farm did not build."""
    if not path.exists() and beside(path, "old").exists():
        beside(path, "old").rename(real_path(path))  # A build was killed between its two renames.
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return None
    try:
        return build_record_of(load_bundle(path))
    except BundleFault:
        return {}


def check_output(job: BuildJob, out: Path) -> None:
    if all(path.name == RUNNER_NAME for path in out.iterdir()):
        raise BundleFault("build-failed", f"The build for {job} left nothing in $FARM_OUT.")
    bundle = load_bundle(out)
    libraries = {file.path for file in bundle.libraries.values()}
    for file in bundle.entries:
        if isinstance(file, File) and (file.mode & stat.S_IXUSR or file.path in libraries):
            cpu = read_elf(file.content.source, file.content.digest).cpu
            if cpu not in ("", job.platform.arch):
                raise BundleFault(
                    "wrong-cpu",
                    f"The build for {job} made {file.path} for {cpu}. Have it use $CC, $CXX or "
                    "$CMAKE_TOOLCHAIN_FILE, and keep tools for this machine in $FARM_WORK.",
                )
    for test in job.tests:
        try:
            bundle.find_test(test)
        except BundleFault as fault:
            complaint = str(fault).removeprefix(bundle.origin)
            raise BundleFault("build-failed", f"The build for {job}{complaint}") from fault


def put_in_place(out: Path, record: Mapping[str, str], path: Path) -> None:
    """A symlink at `path` stays, and what it leads to is replaced."""
    _open_up(out)
    (out / RECORD).unlink(missing_ok=True)
    (out / RECORD).write_text(json.dumps(record, indent=2) + "\n")
    mode = next((m for ending, m in _ARCHIVES.items() if path.name.endswith(ending)), None)
    path = real_path(path)
    if mode:
        packed = beside(path, "packing")
        try:
            with tarfile.open(packed, mode) as archive:  # type: ignore[call-overload]
                archive.add(out, ".")
            packed.replace(path)
        finally:
            remove(packed)
        return
    old = beside(path, "old")
    remove(old)
    if path.exists():
        path.rename(old)
    out.rename(path)
    remove(old)


def remove(path: Path) -> None:
    """As far as it can. Bazel, for one, leaves folders that are read-only."""
    with suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
            return
        _open_up(path)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def _open_up(folder: Path) -> None:
    with suppress(PermissionError):
        folder.chmod(folder.stat().st_mode | stat.S_IRWXU)

"""Bringing each bundle up to date."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from farm.build import placing
from farm.build.command import end_of, run_build, write_support
from farm.build.jobs import BuildJob
from farm.build.sources import Source, read_source
from farm.build.toolchains import Folders, Toolchain, host_toolchain
from farm.config import Config
from farm.core.device import Device
from farm.core.errors import BundleFault, Fault
from farm.core.platforms import Platform
from farm.models.native_runner import source_digest
from farm.store.store import prepare_folder
from farm.targets.shell import Shell


@dataclass(frozen=True, slots=True)
class Built:
    job: BuildJob
    fresh: bool = False
    """Whether its command had to run."""
    fault: Fault | None = None


def build_all(
    config: Config,
    jobs: Sequence[BuildJob],
    state_dir: Path,
    progress: Callable[[str], None],
    *,
    docker: bool = True,
    force: bool = False,
    at_once: int = 1,
    heard: Callable[[bytes], object] = lambda data: None,
) -> list[Built]:
    """One failure stops no other build. `at_once` counts platforms, whose versions take turns."""
    if docker:
        from farm.targets.docker.engine import engine

        engine()
    builder = _Builder(config, state_dir.absolute(), progress, heard, docker, force)
    sources = {job.spec.source for job in jobs}
    read = {source: read_source(source, builder.outputs) for source in sources}

    def build_platform(platform: Platform) -> list[Built]:
        return [builder.build(j, read[j.spec.source]) for j in jobs if j.platform is platform]

    with ThreadPoolExecutor(at_once) as pool, closing(builder):
        platforms = dict.fromkeys(job.platform for job in jobs)
        return [built for its in pool.map(build_platform, platforms) for built in its]


class _Builder:
    def __init__(
        self,
        config: Config,
        state_dir: Path,
        progress: Callable[[str], None],
        heard: Callable[[bytes], object],
        docker: bool,
        force: bool,
    ) -> None:
        self._state_dir = state_dir
        self._progress = progress
        self._heard = heard
        self._docker = docker
        self._force = force
        self._devices: list[Device] = []
        self._stopped = threading.Event()
        self.outputs = [state_dir] + [
            target.bundle.path_for(target.platform, tflite)
            for target in config.targets
            for tflite in target.tflite
            if target.bundle
        ]

    def close(self) -> None:
        """Stop whatever is under way, as on Ctrl-C."""
        self._stopped.set()
        for device in self._devices:
            device.close()

    def build(self, job: BuildJob, source: Source) -> Built:
        if self._stopped.is_set():
            return Built(job)
        try:
            job.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(placing.beside(job.path, "lock")):
                return Built(job, self._update(job, source))
        except Fault as fault:
            failed = fault
        except OSError as error:
            where = error.filename or job.path
            failed = BundleFault("build-failed", f"Cannot write {where}: {error.strerror}.")
        self._progress(f"FAILED   {job}: {failed}")
        return Built(job, fault=failed)

    def _update(self, job: BuildJob, source: Source) -> bool:
        last, spec = placing.last_record(job.path), job.spec
        if last == {} and not self._force:
            raise BundleFault(
                "build-failed",
                f"{job.path} was not made by `farm build`. Move it aside, or replace it with "
                "`farm build --force`.",
            )
        toolchain = self._toolchain(job)
        inputs = (source.digest, spec.command, spec.env, spec.android_api, str(job))
        key = _digest(*inputs, toolchain.identity, source_digest())
        if last and last.get("key") == key and not self._force:
            self._progress(f"current  {job}")
            return False
        self._progress(f"building {job}")
        with self._folders(job, toolchain) as folders:
            self._run(job, toolchain, folders)
            record = {"source": source.revision, "image": toolchain.name, "command": spec.command}
            placing.put_in_place(folders.out, record | {"key": key}, job.path)
        self._progress(f"built    {job}: {job.path}")
        return True

    def _toolchain(self, job: BuildJob) -> Toolchain:
        if not self._docker:
            return host_toolchain(job)
        from farm.build.images import docker_toolchain

        return docker_toolchain(job, self._progress)

    @contextmanager
    def _folders(self, job: BuildJob, toolchain: Toolchain) -> Iterator[Folders]:
        """Each toolchain has its own, since CMake does not notice that a compiler has changed."""
        prepare_folder(self._state_dir)
        name = f"{job.platform}-{_digest(toolchain.identity, job.spec.source.name)[:8]}"
        home, out = self._state_dir / "build" / name, placing.beside(job.path, "building")
        placing.remove(out)
        work, shared = home / f"tflite-{job.tflite}", home / "shared"
        for folder in (out, work, shared):
            folder.mkdir(parents=True, exist_ok=True)
        support = home / "support"
        write_support(support)
        try:
            yield Folders(job.spec.source.resolve(), support, out.absolute(), work, shared)
        finally:
            placing.remove(out)

    def _run(self, job: BuildJob, toolchain: Toolchain, folders: Folders) -> None:
        log = self._state_dir / "build" / f"{job.platform}-{job.tflite}.log"
        log.write_bytes(b"")
        device, there = toolchain.enter(folders)
        self._devices.append(device)
        try:
            with closing(device), Shell(device) as shell:
                shell.run(":")
                if self._stopped.is_set():  # Before there was anything to close.
                    raise BundleFault("interrupted", "")
                run_build(shell, job, toolchain, there, log, self._heard)
            placing.check_output(job, folders.out)
        except Fault as fault:
            what = "It was interrupted." if self._stopped.is_set() else str(fault)
            raise BundleFault(fault.cause, f"{what} {end_of(log)}") from fault


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

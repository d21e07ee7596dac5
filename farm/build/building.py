"""Bringing each bundle up to date."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec import Struct

from farm.build import placing
from farm.build.command import end_of, run_build, write_support
from farm.build.jobs import BuildJob
from farm.build.sources import Source, read_source
from farm.build.toolchains import Folders, Toolchain, host_toolchain
from farm.config import Config
from farm.core.builds import is_committed
from farm.core.device import Device
from farm.core.errors import BundleFault, Fault
from farm.core.platforms import Platform
from farm.models.running.native_runner import source_digest
from farm.store.folder import prepare_folder
from farm.targets.background import in_background
from farm.targets.shell import Shell

_POLL = 0.1
_LONGEST_LOG_NAME = 200


class Built(Struct, frozen=True):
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
    for job in jobs:
        builder.source_of(job)  # A mistake in any of them is told before hours of building.

    def build_platform(platform: Platform) -> list[Built]:
        return [builder.build(job) for job in jobs if job.platform is platform]

    with ThreadPoolExecutor(at_once) as pool, closing(builder):
        platforms = dict.fromkeys(job.platform for job in jobs)
        return [built for its in pool.map(build_platform, platforms) for built in its]


def recipe_of(job: BuildJob, progress: Callable[[str], None], *, docker: bool) -> str:
    """A hash of all that decides what a build makes, apart from its source."""
    if not docker:
        return _digest(*_recipe(job, host_toolchain(job)))
    from farm.build.images import docker_toolchain

    return _digest(*_recipe(job, docker_toolchain(job, progress)))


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
        self._config_file = config.path
        self._state_dir = state_dir
        self._progress = progress
        self._heard = heard
        self._docker = docker
        self._force = force
        self._devices: list[Device] = []
        self._stopped = threading.Event()
        self._sources: dict[Path, Source] = {}
        self._outputs = [state_dir] + [
            path for target in config.targets for path in config.bundle_paths(target)
        ]

    def close(self) -> None:
        """Stop whatever is under way, as on Ctrl-C."""
        self._stopped.set()
        for device in self._devices:
            device.close()

    def source_of(self, job: BuildJob) -> Source:
        """It is read again after each build or wait, during which someone may have changed it."""
        folder, known = job.spec.source, self._sources
        if folder not in known:
            known[folder] = read_source(folder, self._outputs)
        return known[folder]

    def build(self, job: BuildJob) -> Built:
        if self._stopped.is_set():
            return Built(job)
        try:
            placing.refuse_to_swallow(job, [self._config_file, self._state_dir], self._outputs)
            with self._locked(placing.beside(job.path, "lock"), job):
                return Built(job, self._update(job))
        except Fault as fault:
            failed = fault
        except OSError as error:
            where = error.filename or job.path
            failed = BundleFault("build-failed", f"Cannot write {where}: {error.strerror}.")
        self._progress(f"FAILED   {job}: {failed}")
        return Built(job, fault=failed)

    @contextmanager
    def _locked(self, file: Path, job: BuildJob) -> Iterator[None]:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock, waited = FileLock(file), False
        while not lock.is_locked:
            self._require_running()
            with suppress(Timeout):
                lock.acquire(timeout=_POLL)
            if not (lock.is_locked or waited):
                self._progress(f"waiting  {job}: another `farm build` is at work on it")
                self._sources = {}
                waited = True
        try:
            yield
        finally:
            lock.release()

    def _require_running(self) -> None:
        if self._stopped.is_set():
            raise BundleFault("interrupted", "It was interrupted.")

    def _update(self, job: BuildJob) -> bool:
        last, spec = placing.last_record(job.path), job.spec
        if last == {} and not self._force:
            raise BundleFault(
                "build-failed",
                f"{job.path} was not made by `farm build`. Move it aside, or replace it with "
                "`farm build --force`.",
            )
        toolchain = self._toolchain(job)

        def key(source: Source) -> str:
            return _digest(source.digest, *_recipe(job, toolchain))

        def is_current(record: Mapping[str, str], source: Source) -> bool:
            # A run of a bundle that names no commit could not be bisected.
            lacks_commit = is_committed(source.revision) and not is_committed(record.get("source"))
            return record.get("key") == key(source) and not lacks_commit

        if last and not self._force and is_current(last, self.source_of(job)):
            self._progress(f"current  {job}")
            return False
        with self._folders(job, toolchain) as folders:
            self._progress(f"building {job}")
            source = self.source_of(job)
            self._sources = {}
            self._run(job, toolchain, folders)
            record = {"source": source.revision, "image": toolchain.name, "command": spec.command}
            placing.put_in_place(folders.out, record | {"key": key(source)}, job.path)
        self._progress(f"built    {job}: {job.path}")
        return True

    def _toolchain(self, job: BuildJob) -> Toolchain:
        if not self._docker:
            return host_toolchain(job)
        from farm.build.images import docker_toolchain

        # Pulling or making an image cannot be stopped from here. The engine stops when farm ends.
        made = in_background(lambda: docker_toolchain(job, self._progress))
        while not wait([made], _POLL).done:
            self._require_running()
        return made.result()

    @contextmanager
    def _folders(self, job: BuildJob, toolchain: Toolchain) -> Iterator[Folders]:
        """Each toolchain has its own, since CMake does not notice that a compiler has changed."""
        prepare_folder(self._state_dir)
        name = f"{job.platform}-{_digest(toolchain.identity, job.spec.source.name)[:8]}"
        home, out = self._state_dir / "build" / name, placing.beside(job.path, "building")
        # Two targets may build one platform and version, each with its own source or flags.
        places = (os.path.relpath(p, self._config_file.parent) for p in (job.spec.source, job.path))
        work = job.work or home / f"tflite-{job.tflite}-{_digest(*places)[:8]}"
        shared, support = home / "shared", home / "support"
        with self._locked(home / "lock", job):
            placing.remove(out)
            out.mkdir()
            try:
                work.mkdir(exist_ok=True)
                shared.mkdir(exist_ok=True)
                write_support(support)
                yield Folders(job.spec.source.resolve(), support, out, work, shared)
            finally:
                placing.remove(out)

    def _run(self, job: BuildJob, toolchain: Toolchain, folders: Folders) -> None:
        name = "-".join([job.platform, job.tflite, *dict(job.variant).values()])
        logs = job.work.parent if job.work else self._state_dir / "build"
        log = logs / f"{name[:_LONGEST_LOG_NAME]}.log"
        log.write_bytes(b"")
        device, there = toolchain.enter(folders)
        self._devices.append(device)
        try:
            with closing(device), Shell(device) as shell:
                shell.run(":")
                self._require_running()  # Till now, there was nothing to close.
                run_build(shell, job, toolchain, there, log, self._heard)
            placing.check_output(job, folders.out)
        except Fault as fault:
            what = "It was interrupted." if self._stopped.is_set() else str(fault)
            raise BundleFault(fault.cause, f"{what} {end_of(log)}") from fault


def _recipe(job: BuildJob, toolchain: Toolchain) -> tuple[object, ...]:
    spec = job.spec
    return spec.command, spec.env, spec.android_api, str(job), toolchain.identity, source_digest()


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

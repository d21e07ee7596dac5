"""The bundle of each commit, built in the state folder and kept there."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from farm.bisecting.repository import Checkout, Repository
from farm.build import BuildJob, build_all, recipe_of
from farm.build.placing import remove
from farm.config import Config
from farm.core.errors import Fault
from farm.core.selection import matches
from farm.store.folder import prepare_folder
from farm.tools import ToolFailed

_FOLDER = "bisect"
_DAY = 24 * 3600
# A build tree remembers what these said, as CMake does an option's default.
_BUILD_FILES = (
    *("CMake*", "*.cmake", "*Makefile*", "*.mk", "configure*", "meson*", "SCons*", "*.gradle"),
    *("BUILD", "*.bazel", "*.bzl", "*.sh", ".gitmodules"),
)


class NotBuilt(Fault):
    """A commit gave no bundle."""


class CommitBuilds:
    """Use it only within `commit_builds`, which keeps other searches out of its folder."""

    def __init__(
        self,
        config: Config,
        job: BuildJob,
        repository: Repository,
        state_dir: Path,
        progress: Callable[[str], None],
        docker: bool,
    ) -> None:
        self.count = 0
        """How often the build command has run."""
        self._config = config
        self._repository = repository
        self._state_dir = state_dir
        self._progress = progress
        self._docker = docker
        self._recipe = recipe_of(job, progress, docker=docker)
        self._home = home = _home_of(job, state_dir)
        self._checkout = Checkout(home / "source" / repository.folder.name, repository)
        source = self._checkout.folder / job.spec.source.resolve().relative_to(repository.folder)
        # The paths are the same for every commit, or no build could be incremental.
        self._work = home / "work"
        spec = replace(job.spec, source=source)
        self._job = replace(job, spec=spec, path=home / "new", work=self._work)
        self._last_built = home / "last-built"

    def bundle_of(self, commit: str) -> Path:
        """Raises NotBuilt."""
        kept = self._home / "builds" / f"{commit}-{self._recipe[:12]}"
        if kept.is_dir():
            self._progress("built already")
            os.utime(kept)
            return kept
        afresh = not self._can_go_on_to(commit)
        self._last_built.unlink(missing_ok=True)
        fault = self._build(commit, afresh)
        if fault and not afresh:
            self._progress("that failed, perhaps for what an earlier commit left in $FARM_WORK")
            fault = self._build(commit, afresh=True)
        if fault:
            raise NotBuilt(fault.cause, str(fault))
        kept.parent.mkdir(exist_ok=True)
        self._job.path.rename(kept)
        self._last_built.write_text(f"{self._recipe} {commit}")
        return kept

    def _can_go_on_to(self, commit: str) -> bool:
        """Whether $FARM_WORK is that of a finished build, which was set up in the same way."""
        with suppress(FileNotFoundError, ToolFailed):
            recipe, _, last = self._last_built.read_text().partition(" ")
            # A build tree misses a new file that a glob would find, and keeps what a gone one made.
            if recipe == self._recipe and self._repository.has_same_layout(commit, last):
                changed = self._repository.changed_files(commit, last)
                return not any(matches(_BUILD_FILES, Path(file).name) for file in changed)
        return False

    def _build(self, commit: str, afresh: bool) -> Fault | None:
        try:
            self._checkout.switch_to(commit)
        except (ToolFailed, OSError) as error:
            raise NotBuilt("checkout-failed", f"It cannot be checked out: {error}") from error
        if not self._job.spec.source.is_dir():
            raise NotBuilt("no-source", "It does not have the folder of `build.source`.")
        self._progress("building" if afresh else "building what has changed")
        self.count += 1
        remove(self._job.path)
        if afresh:
            remove(self._work)
        [built] = build_all(
            self._config,
            [self._job],
            self._state_dir,
            lambda news: self._progress(news) if news.startswith("waiting") else None,
            docker=self._docker,
        )
        return built.fault


@contextmanager
def commit_builds(
    config: Config,
    job: BuildJob,
    repository: Repository,
    state_dir: Path,
    progress: Callable[[str], None],
    *,
    docker: bool,
) -> Iterator[CommitBuilds]:
    state_dir = state_dir.resolve()
    prepare_folder(state_dir)
    home = _home_of(job, state_dir)
    lock = _lock_of(home)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress("waiting for another `farm bisect` of this bundle")
        lock.acquire()
    try:
        home.mkdir(exist_ok=True)
        (home.parent / ".gitignore").write_text("*\n")
        yield CommitBuilds(config, job, repository, state_dir, progress, docker)
    finally:
        lock.release()


def clear_builds(state_dir: Path, days: int, dry_run: bool) -> int:
    """Remove those that no search has used for so long, and count them.

    A checkout and its $FARM_WORK go with their last build.
    """
    count, oldest = 0, time.time() - days * _DAY
    for home in filter(Path.is_dir, (state_dir / _FOLDER).glob("*")):
        with suppress(Timeout), _lock_of(home).acquire(blocking=False):
            builds = list(home.glob("builds/*"))
            old = [each for each in builds if each.stat().st_mtime <= oldest]
            count += len(old)
            if not dry_run:
                for path in [home] if old == builds else old:
                    remove(path)
    return count


def _home_of(job: BuildJob, state_dir: Path) -> Path:
    digest = hashlib.sha256(os.fsencode(f"{job.spec.source.resolve()}\0{job.path}")).hexdigest()
    return state_dir / _FOLDER / f"{job.platform}-{digest[:8]}"


def _lock_of(home: Path) -> FileLock:
    home.parent.mkdir(exist_ok=True)
    return FileLock(home.with_name(f"{home.name}.lock"))

"""What a search goes through: commits, or builds that exist already."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from farm.bisecting.builds import CommitBuilds
from farm.bisecting.repository import Repository
from farm.core.errors import UsageError

_SHORT_ID = 12


class Candidate(Struct, frozen=True):
    name: str
    """A full commit id, or a path as it was typed."""
    subject: str | None = None
    """None for a path."""

    def __str__(self) -> str:
        return self.name if self.subject is None else f"{short(self.name)} {self.subject}"


class Culprit(Struct, frozen=True):
    """What git knows of the first bad commit."""

    author: str
    date: str
    parents: Sequence[str]
    files: Sequence[str]
    submodules: Sequence[str]
    """A line for each one that it moves."""


class Candidates(Protocol):
    noun: str
    good: str
    bad: str

    @property
    def builds(self) -> int:
        """How often the build command has run."""

    def forks(self) -> list[str]:
        """Where the ends parted, if the good end is not before the bad one."""

    def left(self, goods: Collection[str], bad: str) -> dict[str, int]:
        """Those that may be the first bad one, oldest first.

        Each has the number that a verdict on it is sure to rule out.
        """

    def just_before(self, name: str) -> Sequence[str]: ...

    def bundle_of(self, name: str) -> Path:
        """Raises NotBuilt."""

    def describe(self, name: str) -> Candidate: ...

    def culprit(self, name: str) -> Culprit | None: ...


class Bundles:
    noun = "bundle"
    builds = 0

    def __init__(self, paths: Sequence[Path]) -> None:
        if len(paths) < 2:
            raise UsageError("--bundles needs at least two paths: the good first, the bad last.")
        self._names = [str(path) for path in paths]
        for path in paths:
            if not path.exists():
                raise UsageError(f"--bundles: there is nothing at {path}.")
            if paths.count(path) > 1:
                raise UsageError(f"--bundles names {path} twice. Give each once, oldest first.")
        self.good, self.bad = self._names[0], self._names[-1]

    def forks(self) -> list[str]:
        return []

    def left(self, goods: Collection[str], bad: str) -> dict[str, int]:
        place = self._names.index
        names = self._names[max(map(place, goods)) + 1 : place(bad) + 1]
        return {name: min(n, len(names) - n) for n, name in enumerate(names, 1)}

    def just_before(self, name: str) -> Sequence[str]:
        return [self._names[self._names.index(name) - 1]]

    def bundle_of(self, name: str) -> Path:
        return Path(name).absolute()

    def describe(self, name: str) -> Candidate:
        return Candidate(name)

    def culprit(self, name: str) -> None:
        return None


class Commits:
    noun = "commit"

    def __init__(self, repository: Repository, good: str, bad: str, builds: CommitBuilds) -> None:
        self._repository = repository
        self._builds = builds
        self.good, self.bad = good, bad

    @property
    def builds(self) -> int:
        return self._builds.count

    def forks(self) -> list[str]:
        bases = self._repository.merge_bases(self.good, self.bad)
        return [base for base in bases if base != self.good]

    def left(self, goods: Collection[str], bad: str) -> dict[str, int]:
        git, span = self._repository.git, (bad, "--not", *goods, "--")
        # Each line is like "ID (tag: v1, dist=7)".
        lines = git("rev-list", "--bisect-all", *span).splitlines()
        worth = {line.split()[0]: int(line.rpartition("dist=")[2].rstrip(")")) for line in lines}
        oldest_first = git("rev-list", "--topo-order", "--reverse", *span).split()
        return {name: worth[name] for name in oldest_first}

    def just_before(self, name: str) -> Sequence[str]:
        return self._repository.commit(name).parents

    def bundle_of(self, name: str) -> Path:
        return self._builds.bundle_of(name)

    def describe(self, name: str) -> Candidate:
        return Candidate(name, self._repository.commit(name).subject)

    def culprit(self, name: str) -> Culprit:
        repository = self._repository
        commit = repository.commit(name)
        before = repository.submodules(commit.parents[0]) if commit.parents else {}
        moved = [
            f"{path} from {short(before[path])} to {short(now)}"
            for path, now in repository.submodules(name).items()
            if before.get(path, now) != now
        ]
        files = repository.changed_files(name)
        return Culprit(commit.author, commit.date, commit.parents, files, moved)


def short(commit: str) -> str:
    return commit[:_SHORT_ID]

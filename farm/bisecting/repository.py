"""Asking git about a repository, and checking its commits out somewhere else."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from farm.build.placing import remove
from farm.core.errors import UsageError
from farm.tools import ToolFailed, run_tool

_TIMEOUT = 3600
_QUIET_GIT = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=0")
_SUBMODULE_MODE = "160000"


class Commit(Struct, frozen=True):
    id: str
    subject: str
    author: str
    date: str
    parents: tuple[str, ...]


class Repository:
    """Nothing here writes to it."""

    def __init__(self, folder: Path, git_dir: Path | None = None) -> None:
        """With `git_dir`, git never looks for a repository in the folders above."""
        self.folder = folder
        self._place = [f"--git-dir={git_dir}", f"--work-tree={folder}"] if git_dir else []

    @classmethod
    def around(cls, source: Path) -> "Repository":
        try:
            return cls(Path(cls(source).git("rev-parse", "--show-toplevel")))
        except ToolFailed as error:
            raise UsageError(
                f"There are no commits to search in `build.source`, {source}. To search builds "
                f"that exist already, give --bundles.\n{error.output.strip() or error}"
            ) from error

    def git(self, *arguments: str | Path) -> str:
        settings = [word for setting in _QUIET_GIT for word in ("-c", setting)]
        return run_tool(
            ["git", "-C", self.folder, *self._place, "--no-optional-locks", *settings, *arguments],
            purpose=f"run `git {arguments[0]}` in {self.folder}",
            cause="git",
            timeout=_TIMEOUT,
            env=_environment(),
            only_stdout=True,
        ).removesuffix("\n")

    def resolve(self, revision: str) -> str | None:
        """The full id of the commit, if there is one."""
        with suppress(ToolFailed):
            found = self.git("rev-parse", "--verify", "--end-of-options", revision)
            return self.git("rev-parse", "--verify", f"{found}^{{commit}}")
        return None

    def commit(self, commit: str) -> Commit:
        form = "--format=%s%x00%an%x00%cs%x00%P"
        text = self.git("log", "-1", "--no-show-signature", "--encoding=UTF-8", form, commit, "--")
        subject, author, date, parents = text.split("\0")
        return Commit(commit, subject, author, date, tuple(parents.split()))

    def changed_files(self, new: str, old: str | None = None) -> list[str]:
        """By default since its first parent, which for a merge is all that it brought in."""
        before = [old] if old else self.commit(new).parents[:1]
        options = ("-r", "-z", "--root", "--name-only", "--no-commit-id")
        return _fields(self.git("diff-tree", *options, *before, new, "--"))

    def has_same_layout(self, one: str, other: str) -> bool:
        """Whether both have the same paths, and their submodules at the same commits."""
        come_or_gone = self.git("diff-tree", "-r", "--diff-filter=ADT", one, other, "--")
        return not come_or_gone and self.submodules(one) == self.submodules(other)

    def merge_bases(self, one: str, other: str) -> list[str]:
        with suppress(ToolFailed):
            return self.git("merge-base", "--all", one, other).split()
        return []

    def submodules(self, commit: str) -> dict[str, str]:
        """The commit of each, by its path."""
        entries = (each.split("\t", 1) for each in _fields(self.git("ls-tree", "-rz", commit)))
        return {path: what.split()[2] for what, path in entries if what.startswith(_SUBMODULE_MODE)}

    def settings(self, pattern: str, *where: str) -> list[tuple[str, str]]:
        with suppress(ToolFailed):  # As when none matches.
            found = _fields(self.git("config", *where, "-z", "--get-regexp", pattern))
            return [each.partition("\n")[::2] for each in found]
        return []

    def path_of(self, name: str) -> Path:
        """Of one of git's own files."""
        return self.folder / self.git("rev-parse", "--git-path", name)


class Checkout(Repository):
    """A repository of farm's own, with the objects of the user's. One process uses it at a time.

    `git worktree` would register itself in the user's repository, and stay there after a kill.
    """

    def __init__(self, folder: Path, original: Repository) -> None:
        super().__init__(folder, folder / ".git")
        self._original = original
        self._is_ready = False

    def switch_to(self, commit: str) -> None:
        """Files that differ get the present time, so that `make` sees them. Raises ToolFailed."""
        if not self._is_ready:
            self._prepare()
        wanted = self.submodules(commit)
        if present := self.resolve("HEAD"):
            for path in self.submodules(present).keys() - wanted:
                remove(self.folder / path)
        self.git("checkout", "--force", "--detach", "--no-recurse-submodules", commit)
        self.git("clean", "-ffdxq")
        for path, its_commit in wanted.items():
            self._switch_submodule(path, its_commit)

    def _switch_submodule(self, path: str, commit: str) -> None:
        for original in self._copies_of(path):
            if original.resolve(commit):
                Checkout(self.folder / path, original).switch_to(commit)
                return
        remove(self.folder / path)
        self.git("submodule", "update", "--init", "--checkout", "--recursive", "-f", "--", path)

    def _copies_of(self, path: str) -> Iterator[Repository]:
        """The user's own clones of a submodule, which spare the network."""
        places = [self._original.folder / path / ".git"]
        for key, value in self.settings(r"^submodule\..*\.path$", "--file", ".gitmodules"):
            name = key.removeprefix("submodule.").removesuffix(".path")
            if value == path and ".." not in Path(name).parts:
                places.append(self._original.path_of(f"modules/{name}"))
        for place in filter(Path.exists, places):
            yield Repository(place.parent, place)

    def _prepare(self) -> None:
        original, own = self._original, self.folder / ".git"
        if own.is_file():
            own.unlink()  # git fetched this submodule for another commit.
        self.folder.mkdir(parents=True, exist_ok=True)
        for left_over in (own / "config", *own.rglob("*.lock")):
            left_over.unlink(missing_ok=True)
        hashing = original.git("rev-parse", "--show-object-format")
        self.git("init", "--quiet", "--template=", f"--object-format={hashing}")
        # Not borrowed through `alternates`, which a build in a container could not follow.
        counts = original.git("-c", "core.quotePath=false", "count-objects", "-v").splitlines()
        borrowed = [line.split(": ", 1)[1] for line in counts if line.startswith("alternate: ")]
        for objects in (original.path_of("objects"), *map(Path, borrowed)):
            _link_objects(objects, own / "objects")
        remove(own / "shallow")
        if (shallow := original.path_of("shallow")).exists():
            shutil.copyfile(shallow, own / "shallow")
        tags = original.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (own / "packed-refs").write_text(tags and f"{tags}\n", "utf-8")  # For `git describe`.
        # Fetching a submodule or the rest of a partial clone takes the user's settings. They may
        # hold secrets, so they are not copied.
        self.git("config", "include.path", original.path_of("config"))
        with (own / "config").open("a") as config:
            config.write("[core]\nbare = false\nsparseCheckout = false\n")
        if not original.settings(r"^remote\.origin\.url$"):
            # Then a submodule's relative address starts from the repository itself.
            self.git("config", "remote.origin.url", original.folder)
        self._is_ready = True


def _link_objects(source: Path, destination: Path) -> None:
    for file in (*source.glob("??/*"), *source.glob("pack/*")):
        copy = destination / file.relative_to(source)
        if copy.exists():
            continue
        copy.parent.mkdir(exist_ok=True)
        try:
            copy.hardlink_to(file)
        except OSError:  # Another file system, or another user's file.
            Path(shutil.copyfile(file, destination / "partial")).replace(copy)


def _fields(text: str) -> list[str]:
    return text.split("\0")[:-1]


def _environment() -> dict[str, str]:
    """Under a hook or an alias, variables such as GIT_DIR would lead to the user's repository."""
    kept = {name: value for name, value in os.environ.items() if name not in _local_variables()}
    return kept | {"GIT_TERMINAL_PROMPT": "0"}


@cache
def _local_variables() -> set[str]:
    command = ["git", "rev-parse", "--local-env-vars"]
    names = run_tool(command, purpose="ask git", cause="git", timeout=_TIMEOUT).split()
    return {name for name in names if not name.startswith("GIT_CONFIG_")}

"""What a run's results are judged by. It is stored with the run, so a report needs no config."""

from msgspec import Struct

from farm.core.cells import Case, Cell
from farm.core.gate import Baseline
from farm.core.results import Blame, Flag, Outcome
from farm.core.selection import cell_matches, matches


class Cause(Struct, frozen=True):
    id: str
    blame: Blame | None
    explanation: str
    remedy: str = ""
    patterns: tuple[str, ...] = ()
    """Regular expressions. A failure has this cause if one is found anywhere in its output."""


class Expectation(Struct, frozen=True):
    """An entry of known.yaml. An empty field narrows nothing."""

    reason: str
    place: str = ""
    """Its file and line."""
    target: tuple[str, ...] = ()
    tflite: tuple[str, ...] = ()
    backend: tuple[str, ...] = ()
    kind: tuple[str, ...] = ()
    suite: tuple[str, ...] = ()
    name: tuple[str, ...] = ()
    outcomes: tuple[Outcome, ...] = ()
    causes: tuple[str, ...] = ()
    axes: tuple[str, ...] = ()
    """Each is `NAME=GLOB`."""

    def reaches(self, cell: Cell) -> bool:
        return cell_matches(cell, self.target, self.tflite, self.backend, self.axes)

    def names(self, case: Case) -> bool:
        return (
            matches(self.kind, case.kind)
            and matches(self.suite, case.suite)
            and matches(self.name, case.name)
        )


class Criteria(Struct, frozen=True):
    causes: tuple[Cause, ...] = ()
    """The user's own. They come before farm's."""
    expectations: tuple[Expectation, ...] = ()
    fail_on: tuple[Flag, ...] = ()
    """A result with one of these flags fails the run."""
    binaries: tuple[tuple[str, str], ...] = ()
    """Each target with each test binary that it owes results for, which a resumed run must have."""
    bundle_path: tuple[str, str] | None = None
    """The folder that `--bundle` was given in, and its path, which a resumed run keeps."""
    baseline: Baseline | None = None
    """With one, the run is a gate: it is judged by what has changed since that run."""
    config_file: str | None = None
    """The config's path from the state folder, for the commands that reports print."""


NO_CRITERIA = Criteria()

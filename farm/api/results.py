"""A run's results. The fields are those of the JSON report."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, TypeVar

from farm.core import runs
from farm.reports import render

T = TypeVar("T", "Cell", "Result", "Problem")


@dataclass(frozen=True, kw_only=True)
class Cell:
    target: str
    tflite: str
    backend: str
    status: str
    counts: Mapping[str, int]
    bundle: str | None
    observed: Mapping[str, str]
    variant: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class Result:
    target: str
    tflite: str
    backend: str
    kind: str
    id: str
    binary: str
    suite: str
    name: str
    outcome: Literal["passed", "failed", "crashed", "timeout", "skipped", "not_run"]
    seconds: float
    flags: Sequence[str]
    cause: str | None
    blame: str | None
    output: str
    details: Mapping[str, Any]
    variant: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class Problem:
    target: str
    tflite: str | None
    cause: str
    message: str
    variant: Mapping[str, str] = field(default_factory=dict, hash=False)


class Run:
    """Get one from `run` or `load_run`."""

    def __init__(self, stored: runs.Run) -> None:
        self._stored = stored
        document = json.loads(render(stored, "json"))
        self.id: str = stored.id
        self.label: str | None = stored.label
        self.revision: str | None = stored.revision
        self.started: datetime = stored.started
        self.exit_code: int = int(stored.exit_code)
        self.cells: Sequence[Cell] = _each(Cell, document["cells"])
        self.results: Sequence[Result] = _each(Result, document["results"])
        self.problems: Sequence[Problem] = _each(Problem, document["problems"])

    def report(self, format: Literal["terminal", "markdown", "html", "junit", "json"]) -> str:
        return render(self._stored, format)

    def __repr__(self) -> str:
        return f"<farm.Run {self.id}: {len(self.results)} results, exit code {self.exit_code}>"


def _each(kind: type[T], records: Sequence[Mapping[str, Any]]) -> list[T]:
    names = [each.name for each in fields(kind)]
    return [kind(**{name: record[name] for name in names}) for record in records]

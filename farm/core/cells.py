"""The matrix: cells, and the cases in them."""

import hashlib
import re
from collections.abc import Sequence
from enum import StrEnum
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

COMMON = "common"
"""The backend of the cases that name none."""


ARMNN_BACKENDS = ("CpuRef", "CpuAcc", "GpuAcc")

# Words end at punctuation, between letters and digits, and where CamelCase starts another.
_WORD_EDGE = r"(?!(?<=[A-Za-z])[a-z]|(?<=[0-9])[0-9]|(?<=[A-Z])[A-Z](?![a-z]))"


Variant = tuple[tuple[str, str], ...]
"""Each axis with one of its values, sorted by name, so that reordering `axes` keeps a history."""


class Cell(Struct, frozen=True, cache_hash=True):
    target: str
    tflite: str
    backend: str
    variant: Variant = ()

    @property
    def names(self) -> dict[str, str]:
        """Its place along each dimension, as options and JSON name them."""
        return {"target": self.target, "tflite": self.tflite, "backend": self.backend}

    @property
    def common(self) -> "Cell":
        """It stands for all the cells that differ only by backend, and so share a bundle."""
        return self.with_backend(COMMON)

    @property
    def column(self) -> str:
        """What tells it from the target's cells with other bundles, such as `2.7 release=23.08`."""
        return " ".join([self.tflite, *spelled(self.variant)])

    def with_backend(self, backend: str) -> "Cell":
        return replace(self, backend=backend)

    def replaces(self, other: "Cell") -> bool:
        """Whether `other` may be this cell from before an axis was added, removed or renamed."""
        ours, theirs = dict(self.variant), dict(other.variant)
        if ours.keys() == theirs.keys() or self.names != other.names:
            return False
        return all(ours[axis] == theirs[axis] for axis in ours.keys() & theirs.keys())

    def __str__(self) -> str:
        return " ".join([*self.names.values(), *spelled(self.variant)])


def spelled(variant: Variant) -> list[str]:
    """As `--axis` takes them: `release=23.08`."""
    return [f"{axis}={value}" for axis, value in variant]


class Kind(StrEnum):
    TEST = "test"
    MODEL = "model"
    PROCESS = "process"
    """Not a case of the binary's but the binary itself, when it fails after its last case."""


class Case(Struct, frozen=True, cache_hash=True):
    """One test case or model. It is equal across cells, devices and runs."""

    kind: Kind
    id: str
    binary: str
    suite: str
    name: str

    @classmethod
    def named(
        cls, kind: Kind, name: str, *, binary: str = "", suite: str = "", repeat: int = 0
    ) -> "Case":
        """`repeat` counts the earlier cases that have the same name in the same suite."""
        identity = "\0".join([kind, binary, suite, name, str(repeat)])
        return cls(kind, hashlib.sha256(identity.encode()).hexdigest()[:16], binary, suite, name)

    @classmethod
    def process_of(cls, binary: str) -> "Case":
        """The one that stands for what a test binary does outside its cases, as in its exit."""
        return cls.named(Kind.PROCESS, binary, binary=binary)

    def __str__(self) -> str:
        return f"{self.suite} / {self.name}" if self.suite else self.name


def backend_of(case: Case, known: Sequence[str]) -> str:
    """The backend in a test's suite name, else the one in its own name, else `common`."""
    return first_named(case, tuple(known)) or COMMON


def first_named(case: Case, words: tuple[str, ...]) -> str | None:
    """The first of these that stands as whole words in a test's suite name, else in its own."""
    longest_first, pattern = _finder(words)
    for text in (case.suite, case.name):
        named = pattern.search(text)
        if named and named.lastindex:
            return longest_first[named.lastindex - 1]
    return None


@cache
def _finder(words: tuple[str, ...]) -> tuple[list[str], re.Pattern[str]]:
    longest_first = sorted(words, key=len, reverse=True)  # Of `Gpu` and `GpuAcc`, the longer.
    names = "|".join(f"({re.escape(word)})" for word in longest_first)
    return longest_first, re.compile(f"{_WORD_EDGE}(?i:{names}){_WORD_EDGE}")

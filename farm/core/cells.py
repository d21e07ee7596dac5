"""The matrix: cells, and the cases in them."""

import hashlib
import re
from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

COMMON = "common"
"""The backend of the cases that name none."""

ARMNN_BACKENDS = ("CpuRef", "CpuAcc", "GpuAcc")

# Words end at punctuation, between letters and digits, and where CamelCase starts another.
_WORD_EDGE = r"(?!(?<=[A-Za-z])[a-z]|(?<=[0-9])[0-9]|(?<=[A-Z])[A-Z](?![a-z]))"


class Cell(Struct, frozen=True):
    target: str
    tflite: str
    backend: str

    def __str__(self) -> str:
        return f"{self.target} {self.tflite} {self.backend}"


class Kind(StrEnum):
    TEST = "test"
    MODEL = "model"
    PROCESS = "process"
    """Not a case of the binary's but the binary itself, when it fails after its last case."""


class Case(Struct, frozen=True):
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

    def __str__(self) -> str:
        return f"{self.suite} / {self.name}" if self.suite else self.name


def backend_of(case: Case, known: Sequence[str]) -> str:
    """The backend in a test's suite name, else the one in its own name, else `common`."""
    # The first one named, and of `Gpu` and `GpuAcc` the longer.
    longest_first = sorted(known, key=len, reverse=True)
    names = "|".join(f"({re.escape(backend)})" for backend in longest_first)
    for text in (case.suite, case.name):
        named = re.search(f"{_WORD_EDGE}(?i:{names}){_WORD_EDGE}", text)
        if named and named.lastindex:
            return longest_first[named.lastindex - 1]
    return COMMON

"""The matrix: cells, and the cases in them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

COMMON = "common"
"""The backend of the cases that name none."""

ARMNN_BACKENDS = ("CpuRef", "CpuAcc", "GpuAcc")


@dataclass(frozen=True, slots=True)
class Cell:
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


@dataclass(frozen=True, slots=True)
class Case:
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
    for text in (case.suite.lower(), case.name.lower()):
        named = [backend for backend in known if backend.lower() in text]
        if named:
            # The first one named, and of `Gpu` and `GpuAcc` the longer.
            return min(named, key=lambda backend: (text.find(backend.lower()), -len(backend)))
    return COMMON

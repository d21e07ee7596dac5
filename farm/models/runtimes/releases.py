"""Which wheels hold the TFLite that a label names."""

import re

from msgspec import Struct

from farm.core.errors import RuntimeFault
from farm.core.platforms import Platform

_TFLITE_LABEL = re.compile(r"([0-9]+)\.([0-9]+)(\.[0-9]+)?")
# LiteRT began counting again at 1.0, so its numbers need a prefix to tell them from TFLite's.
_LITERT_LABEL = re.compile(r"litert(?:-([0-9]+\.[0-9]+(?:\.[0-9]+)?))?")

_LAST_TFLITE_RUNTIME = (2, 14)


class Wheel(Struct, frozen=True):
    project: str
    version: str | None
    """All of a version or its beginning. None is the latest."""

    @property
    def requirement(self) -> str:
        return f"{self.project}=={self.version}.*" if self.version else self.project

    @property
    def is_whole_tensorflow(self) -> bool:
        return self.project.startswith("tensorflow")


class Release(Struct, frozen=True):
    python: str
    numpy: str | None
    """None where the Python has it already."""
    package: str
    """The package that holds the `interpreter` module."""
    wheels: tuple[Wheel, ...]
    """Alternatives, the smallest first. Any of them may not exist."""


def find_release(tflite: str, platform: Platform) -> Release:
    is_armv7 = platform is Platform.LINUX_ARMV7
    if label := _LITERT_LABEL.fullmatch(tflite):
        numpy = None if is_armv7 else "numpy"
        return Release("3.11", numpy, "ai_edge_litert", (Wheel("ai-edge-litert", label[1]),))
    if not (label := _TFLITE_LABEL.fullmatch(tflite)):
        raise RuntimeFault(
            "no-runtime",
            f"{tflite!r} names no published TFLite. "
            "Use a label such as 2.9, 2.9.1, litert or litert-2.1.",
        )
    series = (int(label[1]), int(label[2]))
    if is_armv7:
        # From 2.13 the wheels need a later NumPy than comes with Debian's Python 3.9.
        python = "3.9" if series < (2, 13) else "3.11"
        return Release(python, None, "tflite_runtime", (Wheel("tflite-runtime", tflite),))
    wheels = [Wheel(_tensorflow_project(series, platform), tflite)]
    if series <= _LAST_TFLITE_RUNTIME:
        wheels.insert(0, Wheel("tflite-runtime", tflite))
    # Most were compiled against NumPy 1, and the later ones still accept it.
    return Release(_python_for(series), "numpy<2", "tflite_runtime", tuple(wheels))


def _python_for(series: tuple[int, int]) -> str:
    if series < (2, 5):
        return "3.8"
    return "3.9" if series <= _LAST_TFLITE_RUNTIME else "3.11"


def _tensorflow_project(series: tuple[int, int], platform: Platform) -> str:
    if platform is Platform.LINUX_X86_64:
        return "tensorflow-cpu"
    # Until 2.16, `tensorflow` for aarch64 was an empty wheel that required this one.
    return "tensorflow-cpu-aws" if series < (2, 16) else "tensorflow"

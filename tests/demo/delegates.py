"""The demo's example delegate, built as it is or with a fault made on purpose."""

from pathlib import Path

import farm.demo
from farm.build.compilers import full_gxx, host_platform
from farm.core.platforms import Platform
from farm.demo.folder import fingerprint
from tests.lab.host import Unavailable, cached, run

FAULTS = {
    "wrong-tanh": "TANH is 0.25 too high.",
    "wrong-after-mul": "The same, but only where a MUL in its own partition feeds it.",
    "refuses-logistic": "It takes LOGISTIC, and then fails to prepare it.",
    "leaves-tanh": "It leaves TANH to TFLite.",
    "crashes-softmax": "Running SOFTMAX raises SIGSEGV.",
    "hangs-softmax": "Running SOFTMAX never ends.",
    "works-harder": "It does its work as many times over as the file `work` beside it says: 1.25.",
    "off-by-one": "Quantized results round up: each within a step, and all the same way.",
}

_SOURCE = Path(farm.demo.__file__).parent / "example/src"
_SOUND = [_SOURCE / "partition.cpp", _SOURCE / "delegate.cpp"]
_FAULTY = Path(__file__).with_name("faults.cpp")
_LINKING = ["-shared", "-s", "-static-libstdc++", "-static-libgcc", "-Wl,--exclude-libs,ALL"]


def example_delegate(platform: str | None = None, fault: str | None = None) -> Path:
    """libexample.so, to read only. It is for the host unless a platform is named."""
    if fault and fault not in FAULTS:
        raise ValueError(f"there is no fault {fault!r}, only {', '.join(FAULTS)}")
    platform = Platform(platform or host_platform())
    if not (cxx := full_gxx(platform, print)):
        raise Unavailable(f"install a cross g++ for {platform}")
    compiler = [cxx, "-std=c++17", "-O1", "-fPIC", "-fvisibility=hidden", f"-I{_SOURCE}"]
    if platform is Platform.LINUX_ARMV7:
        compiler += ["-mfpu=neon", "-Wno-psabi"]
    key = f"example-delegate/{platform}-{fingerprint(_SOURCE, _FAULTY, Path(__file__))[:16]}"

    def compile_the_rest(folder: Path) -> None:
        run(*compiler, "-c", *sorted(set(_SOURCE.glob("*.cpp")) - set(_SOUND)), cwd=folder)

    def link(folder: Path) -> None:
        objects = sorted(cached(f"{key}/objects", compile_the_rest).iterdir())
        partition = [f'-DFAULT="{fault}"', _FAULTY] if fault else _SOUND
        run(*compiler, *partition, *objects, *_LINKING, "-o", folder / "libexample.so")

    return cached(f"{key}/{fault or 'sound'}", link) / "libexample.so"

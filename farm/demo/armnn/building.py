"""Building Arm NN's delegates and DelegateUnitTests for aarch64.

Each object is cached under a hash of what went into it. So an interrupted build goes on, a binary
with a few suites shares objects with the whole one, and a changed copy of the source compiles only
the part that has changed.
"""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from farm.build.compilers import ask, full_gxx
from farm.bundles.cache import cached_folder
from farm.core.errors import UsageError
from farm.core.platforms import Platform
from farm.debian import Progress, no_progress
from farm.demo.armnn.packages import LIBRARY_FOLDER, RELEASE, armnn_source, debian_root
from farm.demo.folder import fingerprint
from farm.models.running import native_runner
from farm.tools import run_tool

_MISSING_HEADERS = Path(__file__).parent / "include"
_MOST_COMPILERS = 8  # Each takes most of a gigabyte.
_TIMEOUT = 1800

# Nothing is optimised, since the arithmetic is all in Debian's libraries.
_FLAGS = ("-std=c++17", "-O0", "-w", "-fPIC", "-DFMT_HEADER_ONLY")
_SHARED_FOLDERS = (
    "delegate/common/include",
    "delegate/common/src",
    "src/armnnUtils",
    "third-party",
    "third-party/fmt/include",
    "third-party/half",
    "profiling/common/include",
)


class _Part(Struct, frozen=True):
    """Files that are compiled in the same way."""

    folders: tuple[str, ...]
    """Of its own headers."""
    precompiled: tuple[str, ...] = ()


_CLASSIC = _Part(("delegate/classic/include", "delegate/classic/src"))
_OPAQUE = _Part(("delegate/opaque/include", "delegate/opaque/src"))
_TEST_MAIN = _Part(("delegate/classic/include", "delegate/common/src/test", "delegate/test"))
_TESTS = _Part(
    _TEST_MAIN.folders,
    precompiled=(
        "armnn_delegate.hpp",
        "DelegateTestInterpreter.hpp",
        "TestUtils.hpp",
        "schema_generated.h",
        "tensorflow/lite/kernels/register.h",
        "tensorflow/lite/model.h",
    ),
)


class ArmnnBuild:
    """Each method builds one file unless the cache has it, and gives its path there.

    `source` is Debian's, or a changed copy of `armnn_source()`. Raises RuntimeFault where a
    download or a compiler fails.
    """

    def __init__(self, progress: Progress = no_progress, source: Path | None = None) -> None:
        self._progress = progress
        self._source = source or armnn_source(progress)
        self._root = debian_root(progress)
        compiler = full_gxx(Platform.LINUX_AARCH64, progress)
        assert compiler, "conda-forge has one for aarch64"
        self._compiler = compiler
        self._compiler_version = ask(compiler, "--version")

    def delegate(self) -> Path:
        return self._library("libarmnnDelegate.so", _CLASSIC, "delegate/classic/src")

    def opaque_delegate(self) -> Path:
        return self._library("libarmnnOpaqueDelegate.so", _OPAQUE, "delegate/opaque/src")

    def unit_tests(self, only: Sequence[str] | None = None) -> Path:
        """DelegateUnitTests. `only` keeps some files: `Softmax` is test/SoftmaxTest.cpp."""
        name = "DelegateUnitTests"
        suites = self._files("delegate/test", "*Test.cpp")
        if only is not None:
            chosen = [f"delegate/test/{each}Test.cpp" for each in only]
            if unknown := set(chosen) - set(suites):
                raise UsageError(f"Arm NN {RELEASE} has no {', '.join(sorted(unknown))}")
            suites = sorted(chosen)
        delegate = self.delegate()
        main, interpreter = self._files("delegate/classic/src/test", "*.cpp")
        objects = [
            *self._compile(f"main() of {name}", _TEST_MAIN, [main]),
            *self._compile(name, _TESTS, [interpreter, "delegate/test/TestUtils.cpp", *suites]),
        ]
        # The libraries need sid's glibc, which is newer than the compiler's.
        return self._link(name, [*objects, delegate], "-s", "-Wl,--allow-shlib-undefined")

    def tflite_library(self) -> Path:
        return (self._root / LIBRARY_FOLDER / "libtensorflow-lite.so").resolve()

    def model_runner(self) -> Path:
        """farm's own runner, which a run could not build where the compiler is not on the PATH."""
        name = native_runner.RUNNER_NAME
        compiler = self._compiler.with_name(self._compiler.name.replace("g++", "gcc"))

        def fill(folder: Path) -> None:
            self._run(f"build {name}", *native_runner.build_command(compiler, folder / name))

        return self._cached("programs", [native_runner.source_digest()], fill) / name

    def _library(self, name: str, part: _Part, folder: str) -> Path:
        files = [*self._files(folder, "*.cpp"), "delegate/common/src/DelegateOptions.cpp"]
        return self._link(name, self._compile(name, part, files), "-shared", f"-Wl,-soname,{name}")

    def _files(self, folder: str, glob: str) -> list[str]:
        return sorted(f"{folder}/{path.name}" for path in (self._source / folder).glob(glob))

    def _compile(self, what: str, part: _Part, files: Sequence[str]) -> list[Path]:
        folders = [*part.folders, *_SHARED_FOLDERS]
        headers = {path for each in folders for path in (self._source / each).rglob("*.h*")}
        recipe = [*_FLAGS, *folders, *part.precompiled]
        recipe.append(fingerprint(_MISSING_HEADERS, *sorted(headers)))
        system = self._root / "usr/include"
        # Paths in the source are relative, so that a failed check names none of this computer's.
        searched = [*folders, "delegate", "profiling", _MISSING_HEADERS, system]
        searched.append(system / "tensorflow/lite/schema")
        command = [str(self._compiler), *_FLAGS, *(f"-I{folder}" for folder in searched)]

        def compile_one(number: int, file: str) -> Path:
            name = f"{Path(file).stem}.o"

            def fill(folder: Path) -> None:
                self._progress(f"Compiling {what}, {number} of {len(files)}: {Path(file).name}")
                purpose = f"compile {file}"
                self._run(purpose, *command, "-include", prelude(), "-c", file, "-o", folder / name)

            inputs = [*recipe, file, fingerprint(self._source / file)]
            return self._cached("objects", inputs, fill) / name

        workers = min(len(os.sched_getaffinity(0)), _MOST_COMPILERS)
        with self._prelude(part, command) as prelude, ThreadPoolExecutor(workers) as pool:
            return list(pool.map(compile_one, range(1, len(files) + 1), files))

    @contextmanager
    def _prelude(self, part: _Part, command: Sequence[str]) -> Iterator[Callable[[], Path]]:
        """The header that each file starts with, made when the first one asks for it.

        Precompiled, it takes two thirds off each test file. At 330 MB it is too big to keep.
        """
        lock = threading.Lock()

        @cache
        def make() -> Path:
            header = Path(scratch, "prelude.h")
            # The source counts on other headers for <cstdint>, which newer ones do not bring.
            names = ["cstdint", *part.precompiled]
            header.write_text("".join(f"#include <{name}>\n" for name in names))
            if part.precompiled:
                self._run("precompile the tests' headers", *command, "-xc++-header", header)
            return header

        def provide() -> Path:
            with lock:
                return make()

        with TemporaryDirectory(prefix="farm-armnn-") as scratch:
            yield provide

    def _link(self, name: str, inputs: Sequence[Path], *flags: str) -> Path:
        libraries = [self._root / LIBRARY_FOLDER / "libarmnn.so", self.tflite_library()]

        def fill(folder: Path) -> None:
            self._progress(f"Linking {name}")
            purpose = f"link {name}"
            self._run(purpose, self._compiler, *flags, *inputs, *libraries, "-o", folder / name)

        # An input's folder is named after its own hash.
        return self._cached("programs", [*flags, *(p.parent.name for p in inputs)], fill) / name

    def _cached(self, kind: str, inputs: Sequence[str], fill: Callable[[Path], None]) -> Path:
        digest = hashlib.sha256("\0".join([self._compiler_version, *inputs]).encode()).hexdigest()
        return cached_folder(f"armnn/{RELEASE}/{kind}/{digest[:20]}", fill)

    def _run(self, purpose: str, *command: str | Path) -> None:
        run_tool(command, purpose=purpose, cause="build-failed", timeout=_TIMEOUT, cwd=self._source)

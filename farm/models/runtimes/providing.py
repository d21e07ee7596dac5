"""The real TFLite of any version, put together on the host for any Linux platform."""

import re
from collections.abc import Callable
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from msgspec import Struct

from farm.bundles import Bundle, bundle_of
from farm.bundles.cache import cached_folder, user_cache
from farm.core.errors import RuntimeFault
from farm.core.platforms import Platform
from farm.models.runtimes.conda import SUBDIRS
from farm.models.runtimes.portable_python import CACHE, EXECUTABLE, compile_modules, provide_python
from farm.models.runtimes.releases import Release, Wheel, find_release
from farm.models.runtimes.tensorflow_wheel import extract_tflite
from farm.models.runtimes.wheels import NoSuchWheel, install_wheels, prune_wheels

# Isolated mode keeps a device's own Python settings out, and PYTHONPATH with them.
_RUN_SCRIPT = (
    "import runpy, sys; _, packages, *sys.argv = sys.argv; sys.path.insert(0, packages); "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)
# What a runner cannot do without. A wheel may hold others, for hardware that a device lacks.
_EXTENSION = re.compile(
    r".*/(_ctypes|_multiarray_umath|_pywrap_tensorflow_interpreter_wrapper)(\.[^/]*)?\.so"
)
_REMEDY = (
    "Use another version, or add an override that names a Python on the device as its `runtime`, or"
)


class Runtime(Struct, frozen=True):
    """Two folders that run from any path, and that running leaves unchanged."""

    tflite: str
    platform: Platform
    python: Path
    """A Python, shared with other versions."""
    packages: Path
    """TFLite, and NumPy unless the Python has it."""
    package: str
    """`tflite_runtime` or `ai_edge_litert`. Either has `__version__` and `interpreter`."""

    @property
    def library_dirs(self) -> tuple[str, ...]:
        """The folders of `python` that must be on LD_LIBRARY_PATH. conda's finds its own."""
        return () if self.platform in SUBDIRS else ("lib",)

    def libraries(self) -> list[str]:
        """The names of the shared libraries that come with it."""
        return [library.name for library in self.python.glob("lib/*.so*")]

    def binaries(self) -> tuple[Bundle, str, list[str]]:
        """Its files, and the paths among them of Python and of the extensions that it will load."""
        files = bundle_of({"python": self.python, "packages": self.packages})
        return files, f"python/{EXECUTABLE}", list(filter(_EXTENSION.fullmatch, files.libraries))

    def command(
        self,
        *,
        python: PurePath | None = None,
        packages: PurePath | None = None,
        bytecode: PurePath | None = None,
    ) -> list[str]:
        """What goes before a script and its arguments.

        On a device, say where the two folders are there, and where Python may keep the bytecode
        of modules that came without.
        """
        return [
            str((python or self.python) / EXECUTABLE),
            *("-I", "-X", f"pycache_prefix={bytecode or user_cache() / 'bytecode'}"),
            *("-c", _RUN_SCRIPT, str(packages or self.packages)),
        ]


def provide_runtime(tflite: str, platform: Platform, progress: Callable[[str], None]) -> Runtime:
    """From the user's cache, fetching what it lacks. `progress` hears of each download.

    Raises RuntimeFault: `no-runtime` where none is published, or `download-failed`.
    """
    release = release_to_provide(tflite, platform)

    def fill(folder: Path) -> None:
        progress(f"Fetching TFLite {tflite} for {platform}")
        for wheel in release.wheels:
            try:
                _install(wheel, release, platform, folder)
            except NoSuchWheel:
                continue
            prune_wheels(folder)
            compile_modules(folder, release.python, progress)
            return
        tried = " or ".join(wheel.requirement for wheel in release.wheels)
        why = f"there is no wheel of {tried}"
        if platform is Platform.LINUX_ARMV7:
            why += f" for Python {release.python}. PyPI's that fit are 2.7 to 2.12, and 2.14"
        raise _no_runtime(tflite, platform, why)

    packages = cached_folder(f"{CACHE}/{platform}/tflite-{tflite}", fill)
    python = provide_python(release.python, platform, progress)
    return Runtime(tflite, platform, python, packages, release.package)


def release_to_provide(tflite: str, platform: Platform) -> Release:
    """Raises `no-runtime` where it takes no network to know that there is none."""
    if platform.os == "android":
        remedy = "Put libtensorflowlite_c.so in the bundle, or add an override"
        raise _no_runtime(tflite, platform, "none is published for Python there", remedy)
    return find_release(tflite, platform)


def _install(wheel: Wheel, release: Release, platform: Platform, folder: Path) -> None:
    if release.numpy is None:
        install_wheels([wheel.requirement], release.python, platform, folder, dependencies=False)
        return
    if not wheel.is_whole_tensorflow:
        install_wheels([wheel.requirement, release.numpy], release.python, platform, folder)
        return
    with TemporaryDirectory(dir=folder) as scratch:
        unpacked = Path(scratch)
        install_wheels([wheel.requirement], release.python, platform, unpacked, dependencies=False)
        extract_tflite(unpacked, folder)
    install_wheels([release.numpy], release.python, platform, folder)


def _no_runtime(tflite: str, platform: Platform, why: str, remedy: str = _REMEDY) -> RuntimeFault:
    return RuntimeFault(
        "no-runtime",
        f"farm cannot provide TFLite {tflite} for {platform}: {why}. "
        f"{remedy} that skips the models:"
        f"\n  - when: {{target: NAME, tflite: {tflite}, kind: model}}"
        f"\n    skip: no TFLite {tflite} for {platform}",
    )

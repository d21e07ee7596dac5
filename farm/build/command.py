"""Running the user's command, and then the compiler on the model runner."""

import shutil
from collections.abc import Callable
from pathlib import Path
from shlex import join, quote

from farm.build.jobs import BuildJob
from farm.build.toolchains import Folders, Toolchain
from farm.core.errors import BundleFault
from farm.models.running import native_runner
from farm.models.running.native_runner import RUNNER_NAME
from farm.targets.shell import Shell
from farm.targets.watching import watch

_LINES_SHOWN = 30
_CCACHE = """
if command -v ccache >/dev/null; then
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
fi
"""


def write_support(folder: Path) -> None:
    """farm's own files that a build needs."""
    folder.mkdir(exist_ok=True)
    for source in native_runner.SOURCE.parent.glob("*.[ch]"):
        shutil.copyfile(source, folder / source.name)
    # With its time, or CMake would configure again at every build.
    shutil.copy2(Path(__file__).with_name("toolchain.cmake"), folder)


def run_build(
    shell: Shell,
    job: BuildJob,
    toolchain: Toolchain,
    there: Folders,
    log: Path,
    heard: Callable[[bytes], object],
) -> None:
    """Raises BundleFault."""
    env = {
        **toolchain.env,
        "CMAKE_TOOLCHAIN_FILE": there.support / "toolchain.cmake",
        "CCACHE_DIR": there.shared / "ccache",
        **({"ANDROID_API": job.spec.android_api} if job.platform.os == "android" else {}),
        **dict(job.spec.env),
        "TFLITE_VERSION": job.tflite,
        "FARM_PLATFORM": job.platform,
        **{f"FARM_AXIS_{axis.upper()}": value for axis, value in job.variant},
        "FARM_OUT": there.out,
        "FARM_WORK": there.work,
        "FARM_SHARED": there.shared,
    }
    runner = f'"$FARM_SHARED"/{RUNNER_NAME}-{native_runner.source_digest()}'
    compiling = native_runner.build_arguments(there.support / native_runner.SOURCE.name, "runner")
    script = [
        *(f"export {name}={quote(str(value))}" for name, value in env.items()),
        _CCACHE,
        f"cd {quote(str(there.source))} && sh -ec {quote(job.spec.command)} || exit",
        f'[ -e "$FARM_OUT"/{RUNNER_NAME} ] && exit',
        f'cd "$FARM_WORK" && [ -e {runner} ] || {{ $CC {join(compiling)} && mv runner {runner}; }}'
        " || { echo 'farm: the command worked, but $CC cannot build the model runner'; exit 1; }",
        'chmod u+w "$FARM_OUT"',
        f'cp {runner} "$FARM_OUT"/{RUNNER_NAME}',
    ]
    with log.open("wb", buffering=0) as file:

        def consume(data: bytes) -> None:
            file.write(data)
            heard(data)

        ending = watch(shell.start("\n".join(script)), consume, lambda: job.spec.timeout)
    if ending is None or ending.status:
        raise BundleFault("build-failed", f"The build for {job} {ending}.")


def end_of(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 16_000))
        lines = file.read().decode(errors="replace").strip().splitlines()[-_LINES_SHOWN:]
    return "\n".join([f"The end of {log}:", *lines]) if lines else "It printed nothing."

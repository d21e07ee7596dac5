"""Real executors, with either runner and a real TFLite."""

from contextlib import closing, contextmanager

from farm.build.compilers import host_platform
from farm.config import LocalSpec
from farm.models.running.executor import PYTHON_RUNNER, DeviceExecutor
from farm.models.running.native_runner import provide_native_runner
from farm.models.runtimes import provide_runtime
from farm.targets import connect
from farm.targets.launch import Site
from farm.targets.shell import Shell
from tests.lab.tflite_library import LIBRARY, launcher, tflite_library


def python_runner(tflite="2.9", platform=None):
    runtime = provide_runtime(tflite, platform or host_platform(), print)
    return [*runtime.command(), str(PYTHON_RUNNER)]


def native_runner(library=None):
    folder = tflite_library()
    runner = provide_native_runner(host_platform())
    return [*launcher(folder), str(runner), str(library or folder / LIBRARY)]


@contextmanager
def local_executor(
    tmp_path, tflite="2.9", delegate="none", options=(), env=(), *, timeout=60, command=None
):
    """`delegate` may be a library's Path, `options` and `env` dicts, `command` another runner."""
    with closing(connect(LocalSpec(name="desktop"))) as device, Shell(device) as shell:
        yield DeviceExecutor(
            shell,
            Site(str(tmp_path), (), ()),
            command or python_runner(tflite),
            str(tmp_path / "scratch"),
            str(delegate),
            tuple(dict(options).items()),
            tuple(dict(env).items()),
            timeout,
            {},
        )

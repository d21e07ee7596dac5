"""Judging a model and cutting it down, on this machine's real runtimes."""

from contextlib import contextmanager

from farm.config import ModelSource
from farm.models.bundle import load_model
from farm.models.judging import judge
from farm.models.repro.reproducer import reproduce
from tests.demo.delegates import example_delegate
from tests.models.executors import local_executor, native_runner, python_runner


class Desk:
    """`fault` is one of the example delegate's. `delegate` names one of TFLite's own instead.

    Without a `tflite` it uses the runner in C, which starts many times faster.
    """

    def __init__(self, folder, fault=None, *, delegate=None, tflite=None, options=(), timeout=60):
        self.folder, self.tflite, self.timeout = folder, tflite, timeout
        self.delegate = delegate or example_delegate(fault=fault)
        self.options = {} if delegate else {"backends": "CpuRef", **dict(options)}

    def judge(self, model, settings=None, *, tolerance=None, budget=120):
        with self._arguments(model, settings, tolerance, budget) as arguments:
            return judge(**arguments)

    def reproduce(self, model, *, anonymous=False, tolerance=None, budget=120):
        with self._arguments(model, None, tolerance, budget) as arguments:
            return reproduce(**arguments, anonymous=anonymous)

    @contextmanager
    def _arguments(self, model, settings, tolerance, budget):
        """`model` is a model's bytes, or a path. `settings` is the text of a model.yaml."""
        path = model
        if isinstance(model, bytes):
            path = self.folder / "model.tflite"
            path.write_bytes(model)
        if settings:
            path = self.folder
            (path / "model.yaml").write_text(settings)
        command = python_runner(self.tflite) if self.tflite else native_runner()
        with local_executor(
            self.folder, None, self.delegate, self.options, timeout=self.timeout, command=command
        ) as executor:
            yield {
                "model": load_model(ModelSource("model", path)),
                "executor": executor,
                "delegate": str(self.delegate),
                "tolerance": tolerance,
                "budget": budget,
                "progress": print,
            }

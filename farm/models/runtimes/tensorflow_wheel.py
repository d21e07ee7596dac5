"""Taking TFLite out of TensorFlow's own wheel, as a `tflite_runtime` package.

TensorFlow's `interpreter.py` is written to work under either name. So a runner imports every
version alike, and a device is spared the rest of TensorFlow and its dependencies.
"""

import shutil
from importlib.metadata import distributions
from pathlib import Path

from farm.core.errors import RuntimeFault
from farm.models.runtimes.linking import libraries_needed

_INTERPRETER = "tensorflow/lite/python/interpreter.py"
_EXTENSION = "tensorflow/lite/python/interpreter_wrapper/_pywrap_tensorflow_interpreter_wrapper.so"

_INIT = """\
from tensorflow.lite.python.interpreter_wrapper import _pywrap_tensorflow_interpreter_wrapper

__version__ = {version!r}
"""
# The interpreter counts its uses, and outside TensorFlow nothing collects the count.
_METRICS = """\
class TFLiteMetrics:
    def increase_counter_interpreter_creation(self):
        pass
"""


def extract_tflite(unpacked: Path, folder: Path) -> None:
    """Copy from `unpacked`, which holds TensorFlow's wheel and no other, into `folder`."""
    (wheel,) = distributions(path=[str(unpacked)])
    extension = unpacked / _EXTENSION
    if not (extension.is_file() and (unpacked / _INTERPRETER).is_file()):
        raise RuntimeFault(
            "no-runtime",
            f"farm finds no TFLite interpreter in {wheel.name} {wheel.version}. "
            "Its successor has the label `litert`.",
        )

    # These keep their places, as they find one another by relative paths.
    for binary in {extension, *libraries_needed([extension], unpacked.rglob("*.so*"))}:
        copy = folder / binary.relative_to(unpacked)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(binary, copy)

    package = folder / "tflite_runtime"
    package.mkdir()
    shutil.copy(unpacked / _INTERPRETER, package)
    (package / "__init__.py").write_text(_INIT.format(version=wheel.version))
    (package / "metrics_portable.py").write_text(_METRICS)

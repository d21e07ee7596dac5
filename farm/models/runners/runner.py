"""Runs models on a device, as PROTOCOL.md describes. One file, for Python 3.6 and later."""

import ctypes
import importlib
import importlib.util
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, List, NoReturn, Optional, Sequence, Tuple

# Each package, and its module that has the interpreter.
RUNTIMES = (
    ("tflite_runtime", "tflite_runtime.interpreter"),
    ("ai_edge_litert", "ai_edge_litert.interpreter"),
    ("tensorflow", "tensorflow.lite.python.interpreter"),
)
BUILT_IN_DELEGATES = ("none", "xnnpack")
TIMING_SECONDS = 1.0
SEQUENCE_SECONDS = 2.0
LONGEST_TEXT = 1000
ALLOW_DYNAMIC_TENSORS = 1
STATIC_ONLY = (
    "the delegate only supports static-sized tensors, and the model has dynamic-sized ones"
)

ErrorReporter = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


class Host:
    """The other end of standard output."""

    def __init__(self, mark: str) -> None:
        self._mark = "@" + mark
        self._pipe = os.dup(1)  # A delegate may redirect the original.
        self._libc = ctypes.CDLL(None)
        self._libc.setbuf(ctypes.c_void_p.in_dll(self._libc, "stdout"), None)

    def send(self, *words: object) -> None:
        self._libc.fflush(None)
        line = " ".join(map(str, (self._mark, *words))) + "\n"
        os.write(self._pipe, line.encode(errors="replace"))

    def send_error(self, text: str) -> None:
        for line in text.splitlines() or [""]:
            self.send("error", line[:LONGEST_TEXT])

    def give_up(self, error: OSError) -> NoReturn:
        self.send("fault", str(error)[:LONGEST_TEXT])
        os._exit(1)

    def read(self, path: str, start: int = 0, size: int = -1) -> bytes:
        try:
            with Path(path).open("rb") as file:
                file.seek(start)
                return file.read(size)
        except OSError as error:
            self.give_up(error)

    def write(self, path: str, arrays: Sequence[Any], append: bool) -> None:
        try:
            with Path(path).open("ab" if append else "wb") as file:
                file.writelines(array.tobytes() for array in arrays)
        except OSError as error:
            self.give_up(error)


class Runs:
    """The argument RUNS: a number, and any settings after it."""

    def __init__(self, word: str) -> None:
        timed, *rest = word.split(",")
        settings = dict(each.split("=", 1) for each in rest)
        self.has_settings = bool(settings)
        self.timed = int(timed)
        self.sequence = int(settings.get("sequence", 1))
        self.least = int(settings.get("least", 1))
        self.later = int(settings.get("later", 0))
        self.budget = int(settings["budget"]) / 1000 if "budget" in settings else None

    def wants_another(self, times: Sequence[float]) -> bool:
        made = len(times)
        if made < self.sequence:
            return made < self.least or sum(times[1:]) < SEQUENCE_SECONDS
        return self.budget is None and made < self.timed and sum(times) < TIMING_SECONDS


class DelegateStruct(ctypes.Structure):
    """How a TfLiteDelegate begins."""

    _fields_ = (("data_and_functions", ctypes.c_void_p * 5), ("flags", ctypes.c_int64))


class ExternalDelegate:
    """TFLite's own loader destroys a delegate that was never made, and frees `report` too soon."""

    def __init__(self, path: str, options: Sequence[str]) -> None:
        library = ctypes.CDLL(path)
        create = library.tflite_plugin_create_delegate
        create.restype = ctypes.c_void_p
        self._destroy = library.tflite_plugin_destroy_delegate

        count = len(options) // 2
        strings = ctypes.c_char_p * count
        self._keys = strings(*map(os.fsencode, options[0::2]))
        self._values = strings(*map(os.fsencode, options[1::2]))
        said: List[bytes] = []
        self._report = ErrorReporter(said.append)
        self._pointer = create(self._keys, self._values, ctypes.c_size_t(count), self._report)
        if not self._pointer:
            raise RuntimeError(b"\n".join(filter(None, said)).decode(errors="replace"))

    def apply(self, interpreter: Any) -> None:
        try:
            interpreter.ModifyGraphWithDelegate(self._pointer)
        except Exception as error:
            # TFLite reports every refusal but this one, of which 2.9 and later say nothing.
            flags = DelegateStruct.from_address(self._pointer).flags
            if str(error) or flags & ALLOW_DYNAMIC_TENSORS:
                raise
            raise RuntimeError(STATIC_ONLY) from None

    def destroy(self) -> None:
        self._destroy(ctypes.c_void_p(self._pointer))


class Runner:
    def __init__(self, host: Host, tflite: Any, delegate: str, options: Sequence[str]) -> None:
        self._host = host
        self._tflite = tflite
        self._delegate_name = delegate
        self._options = options
        self._interpreter: Any = None
        self._delegate: Optional[ExternalDelegate] = None

    def run_trial(self, model: str, inputs: str, outputs: str, runs: Runs) -> None:
        if runs.has_settings:
            self._host.send("knows", "sequence", "least", "later", "budget")
        try:
            self._load(model)
            self._create()
            self._prepare()
            self._invoke(inputs, outputs, runs)
        except UnicodeDecodeError as error:  # The wrapper could not make text of TFLite's words.
            self._host.send_error(error.object.decode(errors="replace"))
        except Exception as error:
            self._host.send_error(str(error))
        self._close()
        self._host.send("done")

    def _load(self, model: str) -> None:
        self._host.send("stage", "load")
        arguments = {"model_content": self._host.read(model)}
        # Versions without resolver types have no default delegates either.
        if self._delegate_name != "xnnpack" and hasattr(self._tflite, "OpResolverType"):
            resolver = self._tflite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            arguments["experimental_op_resolver_type"] = resolver
        self._interpreter = self._tflite.Interpreter(**arguments)

    def _create(self) -> None:
        if self._delegate_name not in BUILT_IN_DELEGATES:
            self._host.send("stage", "create")
            self._delegate = ExternalDelegate(self._delegate_name, self._options)

    def _prepare(self) -> None:
        self._host.send("stage", "prepare")
        # Python's public interface neither shows nodes, nor tells loading from delegating.
        native = self._interpreter._interpreter
        if self._delegate:
            self._delegate.apply(native)
        native.AllocateTensors()
        for node in range(native.NumNodes()):
            if native.NodeName(node) == "DELEGATE":
                inputs, outputs = native.NodeInputs(node), native.NodeOutputs(node)
                self._host.send("partition", *inputs, ":", *outputs)

    def _invoke(self, inputs: str, outputs: str, runs: Runs) -> None:
        times: List[float] = []
        data = self._host.read(inputs)
        while runs.wants_another(times):
            made = len(times)
            self._host.send("stage", "invoke")
            if 0 < made <= runs.later:
                data = self._host.read(inputs + ".later", (made - 1) * len(data), len(data))
            arrays = split_inputs(data, self._interpreter.get_input_details())
            times.append(self._invoke_once(arrays))
            self._host.send("time", round(times[-1] * 1e9))
            if made < runs.sequence:
                self._write_outputs(outputs, append=made > 0)
        if runs.budget is not None:
            self._repeat(arrays, runs.timed - len(times), runs.budget)
            self._send_peak_memory()

    def _invoke_once(self, arrays: Sequence[Tuple[int, Any]]) -> float:
        for index, array in arrays:
            self._interpreter.set_tensor(index, array)
        started = time.perf_counter()
        self._interpreter.invoke()
        return time.perf_counter() - started

    def _repeat(self, arrays: Sequence[Tuple[int, Any]], most: int, budget: float) -> None:
        """The times are held back, since carrying a message is work for the device."""
        times: List[float] = []
        end = time.perf_counter() + budget
        try:
            while len(times) < most and (not times or time.perf_counter() + times[-1] <= end):
                times.append(self._invoke_once(arrays))
        finally:
            for seconds in times:
                self._host.send("time", round(seconds * 1e9))

    def _send_peak_memory(self) -> None:
        with suppress(OSError):
            for line in Path("/proc/self/status").read_bytes().splitlines():
                if line.startswith(b"VmHWM:"):
                    self._host.send("memory", int(line.split()[1]))

    def _write_outputs(self, path: str, append: bool) -> None:
        arrays = [self._output(details) for details in self._interpreter.get_output_details()]
        self._host.write(path, arrays, append)
        for array in arrays:
            self._host.send("output", array.dtype.name, *array.shape)

    def _output(self, details: Any) -> Any:
        import numpy as np

        if 0 in details["shape"]:  # TFLite gives it no memory, and `get_tensor` then refuses.
            return np.empty(details["shape"], details["dtype"])
        return self._interpreter.get_tensor(details["index"])

    def _close(self) -> None:
        self._host.send("stage", "close")
        self._interpreter = None
        if self._delegate:
            self._delegate.destroy()
            self._delegate = None


def split_inputs(data: bytes, inputs: Sequence[Any]) -> List[Tuple[int, Any]]:
    """Each input that has elements, by its tensor's index."""
    import numpy as np

    sizes = [int(np.prod(each["shape"])) * np.dtype(each["dtype"]).itemsize for each in inputs]
    if sum(sizes) != len(data):
        raise ValueError(f"the model takes {sum(sizes)} bytes of input, not {len(data)}")
    arrays, start = [], 0
    for each, size in zip(inputs, sizes):
        if size:
            array = np.frombuffer(data[start : start + size], each["dtype"])
            arrays.append((each["index"], array.reshape(each["shape"])))
        start += size
    return arrays


def import_tflite() -> Tuple[Any, str]:
    for package, module in RUNTIMES:
        if importlib.util.find_spec(package):
            try:
                tflite = importlib.import_module(module)
            except Exception as error:
                sys.exit(f"{sys.executable} has {package}, but cannot import it: {error}")
            version = getattr(sys.modules[package], "__version__", "unknown")
            # LiteRT began counting again, so its numbers are no TFLite's.
            return tflite, f"LiteRT {version}" if package == "ai_edge_litert" else version
    sys.exit(
        f"{sys.executable} has no TFLite. Install tflite-runtime, ai-edge-litert or tensorflow."
    )


def main(mark: str, delegate: str = "none", count: str = "0", *rest: str) -> None:
    host = Host(mark)
    tflite, version = import_tflite()
    host.send("version", version)
    options, trials = rest[: 2 * int(count)], rest[2 * int(count) :]
    runner = Runner(host, tflite, delegate, options)
    for start in range(0, len(trials), 4):
        model, inputs, outputs, runs = trials[start : start + 4]
        runner.run_trial(model, inputs, outputs, Runs(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])

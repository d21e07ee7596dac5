"""Recording what a real TFLite does with each model, as example/tests/recording.h describes."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.demo.cases import MODELS, sample
from farm.models.builder import Operator, Quantization, Tensor, build_model
from farm.models.runtimes import Runtime
from farm.tools import run_tool

_SCRIPT = Path(__file__).with_name("run_models.py")
_DEADLINE = 300


def record(runtime: Runtime, folder: Path) -> None:
    """Write NAME.txt for each model into the folder. The runtime must be the host's."""
    answers = _run_models(runtime)
    for name, operator in MODELS.items():
        facts = [f"tflite {answers['version']}", *_facts(operator, answers["models"][name])]
        (folder / f"{name}.txt").write_text("".join(f"{fact}\n" for fact in facts))


def _run_models(runtime: Runtime) -> Any:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, operator in MODELS.items():
            (folder / f"{name}.tflite").write_bytes(build_model([operator]))
            fed = [values for tensor, values in _inputs(operator) if tensor.data is None]
            np.savez(folder / f"{name}.npz", *fed)
        run_tool(
            [*runtime.command(), _SCRIPT, runtime.package, folder],
            purpose=f"record TFLite {runtime.tflite}",
            cause="runtime-failed",
            timeout=_DEADLINE,
        )
        return json.loads((folder / "answers.json").read_text())


def _inputs(operator: Operator) -> Iterator[tuple[Tensor, NDArray[Any]]]:
    for position, tensor in enumerate(operator.inputs):
        if tensor.data is None:
            yield tensor, sample(tensor.shape, tensor.dtype, seed=position)
        else:
            yield tensor, tensor.data


def _facts(operator: Operator, answer: Mapping[str, Any]) -> Iterator[str]:
    yield f"operator {operator.code}"
    for name, value in operator.options.items():
        yield f"option {name} {value:g}"
    for tensor, values in _inputs(operator):
        yield f"input {_describe(tensor, values)}"
    if "error" in answer:
        yield from (f"error {line}" for line in answer["error"].strip().splitlines())
    else:
        yield f"output {_describe(operator.output, np.asarray(answer['output']))}"


def _describe(tensor: Tensor, values: NDArray[Any]) -> str:
    quantization = tensor.quantization or Quantization(0)
    numbers = [quantization.scale, quantization.zero_point, values.ndim, *values.shape]
    # Nine digits carry any float32 unchanged.
    return " ".join([tensor.dtype, *(f"{number:.9g}" for number in [*numbers, *values.flat])])

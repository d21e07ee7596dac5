"""A script for a provided runtime, not for farm's Python: `run_models.py PACKAGE FOLDER`.

It runs each NAME.tflite in the folder on NAME.npz, and writes what happened to answers.json.
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np


def run_model(interpreter_class: Any, model: Path) -> Any:
    # The default resolver, as an application would have it: that is where XNNPACK steps in.
    interpreter = interpreter_class(model_path=str(model))
    interpreter.allocate_tensors()
    inputs = np.load(model.with_suffix(".npz"))
    for details, name in zip(interpreter.get_input_details(), inputs.files):  # noqa: B905
        interpreter.set_tensor(details["index"], inputs[name])
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist()


def main(package: str, folder: Path) -> None:
    interpreter_class = import_module(f"{package}.interpreter").Interpreter
    models = {}
    for model in folder.glob("*.tflite"):
        try:
            models[model.stem] = {"output": run_model(interpreter_class, model)}
        except (RuntimeError, ValueError) as error:
            models[model.stem] = {"error": str(error)}
    answers = {"version": import_module(package).__version__, "models": models}
    (folder / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

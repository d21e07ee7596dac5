"""Writing a model bundle."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import yaml
from msgspec.structs import asdict

from farm.config.models import MANIFEST
from farm.config.tolerances import PRESETS, Tolerance
from farm.core.errors import UsageError
from farm.models.execution import Array, Later


def write_model_bundle(
    folder: Path,
    model: bytes,
    inputs: Sequence[Array],
    expected: Mapping[int, Array] | Sequence[Array],
    *,
    later: Later = (),
    delegate_options: Iterable[tuple[str, str]] = (),
    tolerance: Tolerance | None = None,
    note: str = "",
) -> None:
    """`folder` must be new or empty. `note` becomes a comment at the top of model.yaml."""
    outputs = expected if isinstance(expected, Mapping) else dict(enumerate(expected))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty. Name a new folder, or empty this one.")
        with _emptied_on_failure(folder):
            (folder / "model.tflite").write_bytes(model)
            keys = {
                "model": "model.tflite",
                "inputs": _save_inputs(folder, inputs, later),
                "outputs": _save(folder, "expected", outputs),
                "delegate_options": dict(delegate_options),
                "tolerance": tolerance and _spelled(tolerance),
            }
            given = {key: value for key, value in keys.items() if value}
            text = _comment(note) + yaml.safe_dump(given, sort_keys=False, default_flow_style=None)
            # Last, because it is what makes the folder a bundle.
            (folder / MANIFEST).write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{folder} cannot be written: {error.strerror}.") from None


@contextmanager
def _emptied_on_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        for file in folder.iterdir():
            file.unlink()
        raise


def _save_inputs(
    folder: Path, inputs: Sequence[Array], later: Later
) -> dict[int, dict[str, object]]:
    entries = _save(folder, "input", dict(enumerate(inputs)))
    for position, arrays in enumerate(zip(*later, strict=True)):
        names = [f"input-{position}-invocation-{n}.npy" for n in range(2, len(arrays) + 2)]
        for name, array in zip(names, arrays, strict=True):
            np.save(folder / name, array, allow_pickle=False)
        entries[position]["later"] = names
    return entries


def _save(folder: Path, stem: str, arrays: Mapping[int, Array]) -> dict[int, dict[str, object]]:
    entries: dict[int, dict[str, object]] = {}
    for position, array in arrays.items():
        name = f"{stem}-{position}.npy"
        np.save(folder / name, array, allow_pickle=False)
        entries[position] = {"file": name, "shape": list(array.shape)}
    return entries


def _spelled(tolerance: Tolerance) -> object:
    bounds = {key: value for key, value in asdict(tolerance).items() if value is not None}
    return next((name for name, preset in PRESETS.items() if preset == tolerance), bounds)


def _comment(note: str) -> str:
    lines = ("".join(filter(str.isprintable, line)) for line in note.splitlines())
    return "".join(f"# {line}\n" for line in lines)

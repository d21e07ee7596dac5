"""A model with all that it runs on and is held to, from a bare file or a folder's model.yaml."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, repeat
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct

from farm.config import ModelSource, Tolerance
from farm.config.document import Place, open_document
from farm.config.models import MANIFEST, is_model_file
from farm.config.nodes import Node
from farm.config.paths import matching
from farm.config.reading import suggest, validate
from farm.core.errors import ConfigError
from farm.models.bundle.baking import signature_names, with_seeds, with_shapes, with_signature
from farm.models.bundle.manifest import InputSection, Manifest, TensorSection
from farm.models.bundle.model_files import read_graph
from farm.models.bundle.seeding import later_seeded_inputs, seeded_input
from farm.models.bundle.tensor_files import read_tensor
from farm.models.execution import Array, Later
from farm.models.graph import Graph, InvalidModel, TensorInfo
from farm.models.tensors import Shape, check_count, fits, is_numeric, show

S = TypeVar("S", bound=TensorSection)


class ModelBundle(Struct, frozen=True, eq=False):
    name: str
    file: Path
    graph: Graph
    """What runs: the file, or a copy with its signature, shapes and seeds baked in."""
    inputs: Sequence[Array]
    expected: Mapping[int, Array] = {}
    """By the output's position, as are `tolerances`."""
    delegate_options: tuple[tuple[str, str], ...] = ()
    tolerances: Mapping[int, Tolerance] = {}
    min_delegated: float = 0.0
    later: Mapping[int, Sequence[Array]] = {}
    """By the input's position, what model.yaml gives for the invocations after the first."""
    seeded: Mapping[int, Sequence[float] | None] = {}
    """The positions of the inputs that farm makes, each with its range."""
    seed: int = 0

    @property
    def given_invocations(self) -> int:
        return 1 + max(map(len, self.later.values()), default=0)

    def later_inputs(self, invocations: int) -> Later:
        """For a sequence of that length. They are made on demand, since a run holds every model."""
        columns = [self._later_values(position) for position in range(len(self.inputs))]
        return [[next(column) for column in columns] for _ in range(invocations - 1)]

    def _later_values(self, position: int) -> Iterator[Array]:
        first = self.inputs[position]
        if position in self.seeded:
            bounds = self.seeded[position]
            return later_seeded_inputs(self.graph, position, self.seed, bounds, first)
        given = [first, *self.later.get(position, ())]
        return chain(given[1:], repeat(given[-1]))


def load_model(source: ModelSource) -> ModelBundle:
    """Raises InvalidModel, which names the file, and the line where model.yaml is at fault."""
    if source.refusal is not None:
        raise InvalidModel(source.refusal)
    try:
        return _load(source.name, *_described(source))
    except ConfigError as error:
        raise InvalidModel(str(error)) from None


def files_of(source: ModelSource) -> tuple[Path | None, list[Path]]:
    """Its model.yaml, and the files to be `received` elsewhere. Raises as `load_model` does."""
    load_model(source)
    model, manifest, top = _described(source)
    files = [model]

    def note(file: Path) -> Path:
        files.append(file)
        return file

    manifest.with_files(note)
    return None if is_model_file(source.path) else top.file, files


def _described(source: ModelSource) -> tuple[Path, Manifest, Place]:
    """The .tflite file, and the rest of its manifest."""
    if is_model_file(source.path):
        return source.path, Manifest(), Place(source.path, Node({}, 0))
    top = open_document(source.path / MANIFEST, may_be_empty=True)
    manifest = validate(top, Manifest)
    rest = manifest.model_copy(update={"model": None})
    if source.received is None:
        return manifest.model or _only_model(top), rest, top
    received = iter(source.received)

    def take(_: Path) -> Path:
        if not (file := next(received, None)):
            raise top.error("it names more files than came with it.")
        return file

    return take(source.path), rest.with_files(take), top


class _Entry(Struct, Generic[S], frozen=True):
    """What model.yaml says of one input or output."""

    section: S
    tensor: TensorInfo
    place: Place

    def read(self, pattern: Shape) -> Array | None:
        file = self.section.file
        return None if file is None else self.read_file(file, pattern)

    def read_file(self, file: Path, pattern: Shape) -> Array:
        with _blaming(self.place, f"{file}: "):
            return read_tensor(file, self.tensor, pattern, self.section.format, self.section.type)


def _load(name: str, file: Path, manifest: Manifest, top: Place) -> ModelBundle:
    graph = read_graph(file)
    if manifest.signature:
        with _blaming(top / "signature"):
            graph = with_signature(graph, manifest.signature)
    if not graph.outputs:
        raise InvalidModel(f"{file} has no outputs, so there is nothing to compare.")
    graph = with_seeds(graph)
    entries = _entries(graph, "inputs", manifest.inputs, top)
    for position, tensor in enumerate(graph.inputs):
        entries.setdefault(position, _Entry(InputSection(), tensor, top))
    graph, inputs = _inputs(graph, entries, manifest.seed)
    for position, tensor in enumerate(graph.outputs):
        with _blaming(top, _label(position, tensor, "output")):
            _check_type(tensor)

    expected, tolerances = {}, {}
    if manifest.tolerance:
        tolerances = dict.fromkeys(range(len(graph.outputs)), manifest.tolerance)
    for position, entry in _entries(graph, "outputs", manifest.outputs, top).items():
        shape = entry.section.shape
        if (values := entry.read(entry.tensor.signature if shape is None else shape)) is not None:
            expected[position] = values
        if entry.section.tolerance:
            tolerances[position] = entry.section.tolerance
    return ModelBundle(
        name,
        file,
        graph,
        inputs,
        expected,
        tuple(manifest.delegate_options.items()),
        tolerances,
        manifest.min_delegated,
        later={at: _later(each, inputs[at]) for at, each in entries.items() if each.section.later},
        seeded={at: each.section.range for at, each in entries.items() if not each.section.file},
        seed=manifest.seed,
    )


def _later(entry: _Entry[InputSection], first: Array) -> list[Array]:
    with _blaming(entry.place):
        check_count(first.size * len(entry.section.later))
    return [entry.read_file(file, first.shape) for file in entry.section.later]


def _inputs(
    graph: Graph, entries: Mapping[int, _Entry[InputSection]], seed: int
) -> tuple[Graph, list[Array]]:
    given, shapes, count = {}, {}, 0
    for position, tensor in enumerate(graph.inputs):
        entry = entries[position]
        shape = entry.section.shape
        with _blaming(entry.place, _label(position, tensor)):
            _check_type(tensor)
            if shape not in (None, tensor.shape) and not fits(shape or (), tensor.signature):
                raise ValueError(f"the model takes {show(tensor.signature)}. Correct `shape`.")
            if (values := entry.read(tensor.signature if shape is None else shape)) is not None:
                given[position], shape = values, values.shape
            shapes[position] = shape = tensor.shape if shape is None else shape
            if min(shape, default=0) < 0:
                raise ValueError(f"its shape is {show(shape)}. Give it a `shape` in {MANIFEST}.")
            check_count(count := count + math.prod(shape))

    graph = with_shapes(graph, shapes)
    for position, entry in entries.items():
        if position not in given:
            with _blaming(entry.place, _label(position, entry.tensor)):
                given[position] = seeded_input(graph, position, seed, entry.section.range)
    return graph, [given[position] for position in sorted(given)]


def _entries(graph: Graph, role: str, written: Mapping[str, S], top: Place) -> dict[int, _Entry[S]]:
    """By position. A key is a position, a name in the signature, or a tensor's name."""
    if not written:
        return {}
    tensors: Sequence[TensorInfo] = getattr(graph, role)
    positions = {tensor.index: position for position, tensor in enumerate(tensors)}
    indices = {tensor.name: tensor.index for tensor in tensors} | signature_names(graph, role)
    keys = {
        name: positions[index] for name, index in indices.items() if name and index in positions
    }
    keys |= {str(position): position for position in range(len(tensors))}
    entries: dict[int, _Entry[S]] = {}
    for key, section in written.items():
        place = top / role / key
        if key not in keys:
            raise place.error(f"the model has no such {role[:-1]}. {suggest(key, keys)}")
        if first := entries.get(keys[key]):
            raise place.error(f"this {role[:-1]} is already at {first.place}. Join the two.")
        entries[keys[key]] = _Entry(section, tensors[keys[key]], place)
    return entries


def _only_model(top: Place) -> Path:
    files = list(filter(is_model_file, matching("*", top.file.parent)))
    if len(files) != 1:
        raise top.error(f"its folder has {len(files)} .tflite files. Name one with `model`.")
    return files[0]


def _check_type(tensor: TensorInfo) -> None:
    if not is_numeric(tensor):
        raise ValueError(f"its type is {tensor.dtype}, and farm handles only numbers and bool.")


def _label(position: int, tensor: TensorInfo, role: str = "input") -> str:
    return f"{role} {position} ({tensor.name!r}): " if tensor.name else f"{role} {position}: "


@contextmanager
def _blaming(place: Place, subject: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise place.error(f"{subject}cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise place.error(f"{subject}{error}") from None

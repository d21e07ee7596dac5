"""Reading a .tflite file, and refusing one that is not whole."""

from pathlib import Path

from farm.models.bundle.tensor_files import size_of
from farm.models.graph import Graph, InvalidModel

# A flatbuffer's offsets reach no further.
MAX_MODEL_BYTES = 2**31 - 1


def read_graph(file: Path) -> Graph:
    try:
        if size_of(file) > MAX_MODEL_BYTES:
            raise InvalidModel("is larger than 2 GiB, which is farm's limit.")
        data = file.read_bytes()
        if data.startswith(b"version https://git-lfs"):
            raise InvalidModel("is only a Git LFS pointer. Run `git lfs pull`.")
        graph = Graph(data)
        if not _is_whole(graph):
            raise InvalidModel("is cut short or damaged. Copy or export it again.")
    except OSError as error:
        raise InvalidModel(f"{file} cannot be read: {error.strerror}.") from None
    except (InvalidModel, ValueError) as error:
        raise InvalidModel(f"{file} {error}") from None
    return graph


def _is_whole(graph: Graph) -> bool:
    """Checks what parsing alone does not follow: indices, and data behind the flatbuffer."""
    model = graph.unpack()
    operators = [each for subgraph in model.subgraphs for each in subgraph.operators or []]
    ends = [buffer.offset + buffer.size for buffer in model.buffers if buffer.size]
    ends += [each.largeCustomOptionsOffset + each.largeCustomOptionsSize for each in operators]
    used = (index for each in graph.operators for index in (*each.inputs, *each.outputs))
    return (
        all(end <= len(graph.data) for end in ends)
        and all(index < len(graph.tensors) for index in used)
        and all(each.opcodeIndex < len(model.operatorCodes or []) for each in operators)
        and all(each.subgraphIndex < len(model.subgraphs) for each in model.signatureDefs or [])
    )

"""Operators whose results jump, so that the least rounding before them can change anything."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from farm.models.execution import Array
from farm.models.floats import constant_values
from farm.models.graph import Graph, OperatorInfo
from farm.models.tensors import dequantize, is_quantized, is_real

_DETECTION = "TFLite_Detection_PostProcess"
_SUPPRESSIONS = ("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
# The operators that choose by score, and which of their inputs has the scores.
_SCORES = {"ARG_MAX": 0, "ARG_MIN": 0, "TOPK_V2": 0} | dict.fromkeys(
    [_DETECTION, *_SUPPRESSIONS], 1
)
_DISCRETE = {
    *_SCORES,
    *("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "SIGN", "WHERE"),
    *("ROUND", "FLOOR", "CEIL", "FLOOR_DIV", "FLOOR_MOD", "FAKE_QUANT", "BUCKETIZE"),
    *("UNIQUE", "LSH_PROJECTION", "MULTINOMIAL"),
}


def is_discrete(operator: OperatorInfo, graph: Graph) -> bool:
    """One that reads only labels or counts is not, since nothing before it rounds."""
    read = [graph.tensors[index] for index in operator.inputs]
    if not any(is_real(tensor) and not tensor.constant for tensor in read):
        return False
    if operator.name == "CAST":
        return is_quantized(read[0]) or "float" not in graph.tensors[operator.outputs[0]].dtype
    return operator.name in _DISCRETE


class Choice:
    """The last operator of a model that farm cut, as one that may choose among equal scores."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._model = graph.unpack()
        self._operator = graph.operators[-1]

    def defined(self, outputs: Sequence[Array]) -> Sequence[Array]:
        """With zeros past the last detection, where TFLite leaves whatever was in memory."""
        if self._operator.name != _DETECTION:
            return outputs
        *lists, count = outputs
        blanked = [each.copy() for each in lists]
        for each in blanked:
            if each.ndim > 1:
                each[:, self._rows(count) :] = 0
        return [*blanked, count]

    def favouring(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> Sequence[Array]:
        """The real inputs, with ties among the scores broken in favour of these outputs.

        If TFLite then gives the same outputs, they were right. No other order changes.
        """
        if self._operator.name not in _SCORES:
            return inputs
        given = dict(zip((tensor.index for tensor in self._graph.inputs), inputs, strict=True))
        tensor = self._operator.inputs[_SCORES[self._operator.name]]
        try:
            scores = given[tensor].astype(np.float32)
            with np.errstate(all="ignore"):
                favour = self._favour(scores.shape, given, outputs)
                least = np.spacing(np.maximum(np.abs(scores), np.float32(1e-30)))
                given[tensor] = np.where(favour, scores + favour * least, scores)
        except (LookupError, ValueError):  # Such as an index past the end, which no tie explains.
            return inputs
        return list(given.values())

    def _favour(
        self, shape: tuple[int, ...], given: Mapping[int, Array], outputs: Sequence[Array]
    ) -> Array:
        """For each score, by how many of the least amounts it is to rise."""
        favour, name = np.zeros(shape, np.float32), self._operator.name
        if name in ("ARG_MAX", "ARG_MIN"):
            axis = int(self._operand(1, given).item())
            chosen = np.expand_dims(outputs[0], axis)
            np.put_along_axis(favour, chosen, 1 if name == "ARG_MAX" else -1, axis)
        elif name == "TOPK_V2":
            np.put_along_axis(favour, outputs[1], _falling(outputs[1].shape[-1]), -1)
        elif name in _SUPPRESSIONS:
            chosen = outputs[0][: int(outputs[-1].item())]
            favour[chosen] = _falling(len(chosen))
        else:
            anchors, classes = self._detected(given, outputs)
            favour[0, anchors, classes] = _falling(len(anchors))
        return favour

    def _detected(
        self, given: Mapping[int, Array], outputs: Sequence[Array]
    ) -> tuple[Array, Array]:
        """Each detection's place among the scores. It names no anchor, so its box has to."""
        options, rows = self._options(), self._rows(outputs[3])
        found_boxes, labels, found_scores = (each[0, :rows] for each in outputs[:3])
        encoded, scores, anchors = (self._operand(position, given) for position in range(3))
        offsets = encoded[0, :, :4] / [options[f"{each}_scale"] for each in "yxhw"]
        centres = offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]
        halves = np.exp(offsets[:, 2:]) * anchors[:, 2:] / 2
        boxes = np.hstack([centres - halves, centres + halves])
        background = scores.shape[-1] - options["num_classes"]
        classes = labels.astype(int) + background
        nearest = [
            (np.abs(boxes - box).sum(axis=1) + np.abs(scores[0, :, column] - score)).argmin()
            for box, column, score in zip(found_boxes, classes, found_scores, strict=True)
        ]
        return np.array(nearest, int), classes

    def _rows(self, count: Array) -> int:
        options = self._options()
        each = 1 if options.get("use_regular_nms") else options.get("max_classes_per_detection", 1)
        return int(np.nan_to_num(count, posinf=0).max(initial=0)) * int(each)

    def _options(self) -> Any:
        return flexbuffers.Loads(bytes(self._model.subgraphs[0].operators[-1].customOptions))

    def _operand(self, position: int, given: Mapping[int, Array]) -> Array:
        tensor = self._graph.tensors[self._operator.inputs[position]]
        if tensor.constant:
            return dequantize(constant_values(self._model, tensor), tensor)
        return given[tensor.index]


def _falling(count: int) -> Array:
    return np.arange(count, 0, -1)

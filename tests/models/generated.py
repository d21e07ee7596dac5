"""Random models of the kinds that people have. A seed gives the same model every time."""

import numpy as np

from farm.models.builder import OMITTED, Operator, Quantization, Tensor, build_model, constant

ROWS, WIDTH = 24, 12
_SHAPE = (ROWS, WIDTH)
_VALUES = Quantization(1 / 48)
_OF_RESULTS = {"TANH": Quantization(1 / 128), "LOGISTIC": Quantization(1 / 256, -128)}
_LAYERS = ("FULLY_CONNECTED", "ADD", "MUL", "TANH")
_TANH = 4  # As a fused activation.

HEADS = ("ARG_MAX", "ARG_MIN", "TOPK_V2", "GREATER", "ROUND", "CAST", "suppression", "detection")
CELLS = ("RNN", "LSTM")


class Network:
    """Operators in a row, each added by a method. `flowing` is the latest result."""

    def __init__(self, seed, dtype="float32"):
        self.random = np.random.default_rng(seed)
        self.operators = []
        self.flowing = Tensor(_SHAPE, dtype, _VALUES if dtype == "int8" else None)

    def model(self):
        return build_model(self.operators)

    def add(self, name, inputs, result, *options, **more):
        self.operators.append(Operator(name, inputs, result, *options, **more))
        self.flowing = result
        return result

    def layers(self, count):
        for name in self.random.choice(_LAYERS, count):
            self.layer(str(name))
        return self

    def layer(self, name):
        source = self.flowing
        quantization = source.quantization and _OF_RESULTS.get(name, _VALUES)
        result = Tensor(source.shape, source.dtype, quantization)
        if name == "FULLY_CONNECTED":
            weights = self._constant(self._rotation())
            bias = constant(np.zeros(WIDTH))
            if quantization:
                scale = source.quantization.scale * weights.quantization.scale
                bias = constant(np.zeros(WIDTH), "int32", Quantization(scale))
            self.add(name, [source, weights, bias], result, "FullyConnectedOptions")
        elif name in ("ADD", "MUL"):
            operand = self._constant(self.random.uniform(-0.3, 0.3, WIDTH) + (name == "MUL"))
            self.add(name, [source, operand], result, f"{name.title()}Options")
        else:
            self.add(name, [source], result)
        return self

    def cell(self, name):
        """An operator with state."""

        def weights(count):
            return [constant(self._rotation()) for _ in range(count)]

        def state():
            return Tensor(_SHAPE, variable=True)

        bias, options = constant(np.full(WIDTH, 0.1)), {"fusedActivationFunction": _TANH}
        if name == "RNN":
            inputs = [*weights(2), bias, state()]
        else:  # With no peepholes and no projection.
            inputs = [*weights(8), *[OMITTED] * 3, *[bias] * 4, OMITTED, OMITTED, state(), state()]
        self.add(name, [self.flowing, *inputs], Tensor(_SHAPE), f"{name}Options", options)
        return self

    def head(self, name):
        """A discrete operator, and what usually follows it."""
        scores, labels = self.flowing, Tensor((ROWS,), "int32")
        if name in ("ARG_MAX", "ARG_MIN"):
            options = f"Arg{name[4:].title()}Options", {"outputType": 2}
            self.add(name, [scores, constant([1], "int32")], labels, *options)
            self._look_up(labels, WIDTH)
        elif name == "TOPK_V2":
            best = Tensor((ROWS, 5), scores.dtype, scores.quantization)
            inputs, places = [scores, constant(5, "int32")], Tensor((ROWS, 5), "int32")
            self.add(name, inputs, best, "TopKV2Options", more_outputs=[places])
        elif name == "GREATER":
            inputs = [self._floats(), constant(0.0)]
            mask = self.add(name, inputs, Tensor(_SHAPE, "bool"), "GreaterOptions")
            self.add("CAST", [mask], Tensor(_SHAPE))
        elif name in ("ROUND", "CAST"):
            large = self.add("MUL", [self._floats(), constant(20.0)], Tensor(_SHAPE), "MulOptions")
            self.add(name, [large], Tensor(_SHAPE, "int32" if name == "CAST" else "float32"))
        elif name == "suppression":
            self._suppression()
        else:
            self._detection()
        return self

    def _suppression(self):
        count = ROWS * WIDTH
        scores = self._reshaped(self._floats(), (count,))
        corners = self.random.uniform(0, 1, (count, 2))
        boxes = constant(np.hstack([corners, corners + 0.2]))
        inputs = [boxes, scores, constant(20, "int32"), constant(0.5), constant(-9.0)]
        chosen, found = Tensor((20,), "int32"), Tensor((), "int32")
        self.add("NON_MAX_SUPPRESSION_V4", inputs, chosen, more_outputs=[found])
        self._look_up(chosen, count)

    def _detection(self):
        self.layer("LOGISTIC")
        scores = self._reshaped(self._floats(), (1, ROWS, WIDTH))
        encoded = constant(self.random.normal(size=(1, ROWS, 4)))
        anchors = constant(self.random.uniform(0.1, 0.9, (ROWS, 4)) * [1, 1, 0.3, 0.3])
        options = {
            "max_detections": 10,
            "max_classes_per_detection": 1,
            "num_classes": WIDTH - 1,
            "nms_score_threshold": 0.01,
            "nms_iou_threshold": 0.6,
            "y_scale": 10.0,
            "x_scale": 10.0,
            "h_scale": 5.0,
            "w_scale": 5.0,
        }
        self.add(
            "TFLite_Detection_PostProcess",
            [encoded, scores, anchors],
            Tensor((1, 10, 4)),
            options=options,
            more_outputs=[Tensor((1, 10)), Tensor((1, 10)), Tensor((1,))],
            custom=True,
        )

    def _look_up(self, labels, count):
        table = constant(self.random.normal(size=(count, 3)))
        self.add("GATHER", [table, labels], Tensor((*labels.shape, 3)), "GatherOptions")

    def _reshaped(self, source, shape):
        return self.add("RESHAPE", [source, constant(shape, "int32")], Tensor(shape))

    def _floats(self):
        if self.flowing.quantization:
            self.add("DEQUANTIZE", [self.flowing], Tensor(_SHAPE))
        return self.flowing

    def _constant(self, values):
        if not self.flowing.quantization:
            return constant(values)
        scale = float(np.abs(values).max()) / 127
        return constant(np.round(values / scale), "int8", Quantization(scale))

    def _rotation(self):
        """As weights it keeps values near 1, and errors from fading."""
        return np.linalg.qr(self.random.normal(size=(WIDTH, WIDTH))).Q


def generate(kind, seed):
    """Consecutive seeds go through every cell, and every head in int8 and then in floats."""
    in_int8 = kind == "int8" or (kind == "detector" and seed // len(HEADS) % 2 == 0)
    network = Network(seed, "int8" if in_int8 else "float32")
    network.layer("FULLY_CONNECTED").layers(network.random.integers(1, 5))
    if kind == "stateful":
        network.cell(CELLS[seed % len(CELLS)]).layers(2)
    elif kind == "detector":
        network.head(HEADS[seed % len(HEADS)])
    return network

"""The labs' models, which run through the delegate on each device."""

from pathlib import Path

from farm.demo.cases import MODELS, sample
from farm.models.builder import Operator, Tensor, build_model, constant

_FROM_CASES = {"gelu": "Gelu_Fp32", "prelu": "Prelu_Fp32_ConstAlpha", "prod": "Prod_Fp32"}


def write_models(folder: Path) -> None:
    graphs = {name: [MODELS[case]] for name, case in _FROM_CASES.items()}
    _write(folder, graphs | {"classifier": _classifier()})


def write_armnn_models(folder: Path) -> None:
    _write(folder, {"classifier": _classifier(), "boxes": _boxes()})


def _write(folder: Path, graphs: dict[str, list[Operator]]) -> None:
    for name, operators in graphs.items():
        (folder / f"{name}.tflite").write_bytes(build_model(operators))


def _classifier() -> list[Operator]:
    """Of 16 by 16 images. The example has no CONV_2D, so that splits it into two partitions."""
    image, centred, scaled = (Tensor((1, 16, 16, 3)) for _ in range(3))
    convolved, features = Tensor((1, 8, 8, 12)), Tensor((1, 8, 8, 12))
    pooled, hidden, squashed = Tensor((1, 12)), Tensor((1, 18)), Tensor((1, 18))
    scores = Tensor((1, 10))
    convolution = [scaled, *_weights(12, 3, 3, 3)]
    return [
        Operator("SUB", [image, constant([0.48, 0.46, 0.41])], centred, "SubOptions"),
        Operator("MUL", [centred, constant([4.4, 4.5, 4.4])], scaled, "MulOptions"),
        Operator("CONV_2D", convolution, convolved, "Conv2DOptions", {"strideW": 2, "strideH": 2}),
        Operator("RELU6", [convolved], features),
        Operator("MEAN", [features, constant([1, 2], "int32")], pooled, "ReducerOptions"),
        Operator("FULLY_CONNECTED", [pooled, *_weights(18, 12)], hidden, "FullyConnectedOptions"),
        Operator("TANH", [hidden], squashed),
        Operator("FULLY_CONNECTED", [squashed, *_weights(10, 18)], scores, "FullyConnectedOptions"),
        Operator("SOFTMAX", [scores], Tensor((1, 10)), "SoftmaxOptions", {"beta": 1.0}),
    ]


def _boxes() -> list[Operator]:
    """A detector's head, which keeps `[..., 0:4]` of six numbers for each of eight boxes.

    TFLite ignores what the slice says of the ellipsis's axis. Arm NN 23.08 ignores the ellipsis,
    so it obeys that stride of -1, and gives the boxes in reverse order.
    """
    features, raw, sliced = Tensor((8, 12)), Tensor((8, 6)), Tensor((8, 4))
    begin, end, strides = (constant(each, "int32") for each in ([0, 0], [0, 4], [-1, 1]))
    masks = {"ellipsisMask": 0b01, "beginMask": 0b01, "endMask": 0b01}
    slicing = [raw, begin, end, strides]
    return [
        Operator("FULLY_CONNECTED", [features, *_weights(6, 12)], raw, "FullyConnectedOptions"),
        Operator("STRIDED_SLICE", slicing, sliced, "StridedSliceOptions", masks),
        Operator("LOGISTIC", [sliced], Tensor((8, 4))),
    ]


def _weights(*shape: int) -> list[Tensor]:
    """A layer's weights, and its bias."""
    return [constant(sample(each, seed=shape[0]) / 20) for each in (shape, shape[:1])]

"""The one-operator models behind the example's test cases, which have the same names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.models.builder import Operator, Quantization, Tensor, constant

_FUSED_RELU = 1
_UNIT_SCALE = Quantization(1.0)


def sample(shape: Sequence[int], dtype: str = "float32", *, seed: int) -> NDArray[Any]:
    """Values that are the same on every machine. Signs alternate, so no kernel sees just one."""
    # NumPy promises that this generator, unlike its newer ones, never changes.
    magnitudes = np.random.RandomState(seed).uniform(0.1, 1, shape)
    signs = np.resize([1, -1], shape)
    values = {
        "float32": 7 * signs * magnitudes,
        "int8": 127 * signs * magnitudes,
        "int32": 1000 * signs * magnitudes,
        "uint8": 1 + 3 * magnitudes,  # A product of five still fits.
    }[dtype]
    return np.asarray(values, dtype)


def _unary(name: str, table: str | None = None, **options: float) -> Operator:
    # Rows of 11 are two NEON vectors and a remainder.
    return Operator(name, [Tensor((2, 11))], Tensor((2, 11)), table, options)


def _binary(name: str, other: tuple[int, ...] = (2, 11), **options: float) -> Operator:
    inputs = [Tensor((2, 11)), Tensor(other)]
    return Operator(name, inputs, Tensor((2, 11)), f"{name.title()}Options", options)


def _quantized_binary(name: str, dtype: str, output: Quantization) -> Operator:
    inputs = [
        Tensor((2, 11), dtype, Quantization(0.5, 2)),
        Tensor((2, 11), dtype, Quantization(0.25)),
    ]
    return Operator(name, inputs, Tensor((2, 11), dtype, output), f"{name.title()}Options")


def _prelu(alpha: Tensor) -> Operator:
    return Operator("PRELU", [Tensor((1, 2, 3)), alpha], Tensor((1, 2, 3)))


def _fully_connected() -> Operator:
    weights, bias = constant(sample((3, 11), seed=10) / 20), constant(sample((3,), seed=11))
    inputs = [Tensor((2, 11)), weights, bias]
    return Operator("FULLY_CONNECTED", inputs, Tensor((2, 3)), "FullyConnectedOptions")


def _quantized_fully_connected() -> Operator:
    inputs = [
        Tensor((2, 11), "int8", Quantization(0.5, -3)),
        constant(sample((3, 11), "int8", seed=10), "int8", Quantization(0.25)),
        constant(sample((3,), "int32", seed=11), "int32", Quantization(0.125)),
    ]
    output = Tensor((2, 3), "int8", Quantization(100.0, 5))
    return Operator("FULLY_CONNECTED", inputs, output, "FullyConnectedOptions")


def _reduction(
    name: str,
    axes: tuple[int, ...],
    dtype: str = "float32",
    quantization: Quantization | None = None,
    *,
    keep_dims: bool = False,
) -> Operator:
    shape = (2, 3, 5)
    reduced = np.zeros(shape).sum(axes, keepdims=keep_dims).shape
    inputs = [Tensor(shape, dtype, quantization), constant(axes, "int32")]
    output = Tensor(reduced, dtype, quantization)
    return Operator(name, inputs, output, "ReducerOptions", {"keepDims": keep_dims})


MODELS = {
    "Add_Fp32": _binary("ADD"),
    "Add_Fp32_Broadcast": _binary("ADD", other=(2, 1)),
    "Add_Fp32_Relu": _binary("ADD", fusedActivationFunction=_FUSED_RELU),
    "Add_Int8": _quantized_binary("ADD", "int8", Quantization(0.75, -4)),
    "Sub_Fp32": _binary("SUB", other=(11,)),
    "Mul_Fp32": _binary("MUL"),
    "Mul_Uint8": _quantized_binary("MUL", "uint8", Quantization(0.01, 128)),
    "Relu_Fp32": _unary("RELU"),
    "Relu6_Fp32": _unary("RELU6"),
    "Logistic_Fp32": _unary("LOGISTIC"),
    "Tanh_Fp32": _unary("TANH"),
    "Gelu_Fp32": _unary("GELU", "GeluOptions"),
    "Gelu_Fp32_Approximate": _unary("GELU", "GeluOptions", approximate=True),
    "Prelu_Fp32": _prelu(Tensor((3,))),
    "Prelu_Fp32_ConstAlpha": _prelu(constant([0.5])),
    "Softmax_Fp32": _unary("SOFTMAX", "SoftmaxOptions", beta=1.0),
    "Softmax_Fp32_Beta": _unary("SOFTMAX", "SoftmaxOptions", beta=0.25),
    "FullyConnected_Fp32": _fully_connected(),
    "FullyConnected_Int8": _quantized_fully_connected(),
    "Sum_Fp32": _reduction("SUM", (-1,)),
    "Mean_Fp32": _reduction("MEAN", (0, 2)),
    "Mean_Fp32_KeepDims": _reduction("MEAN", (1,), keep_dims=True),
    # Arm NN's tests give every tensor a scale, even a float one, where it means nothing.
    "Prod_Fp32": _reduction("REDUCE_PROD", (2,), "float32", _UNIT_SCALE),
    "Prod_Fp32_NoScale": _reduction("REDUCE_PROD", (2,)),
    "Prod_Uint8": _reduction("REDUCE_PROD", (2,), "uint8", _UNIT_SCALE),
}

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from farm.models.builder import Operator, Quantization, Tensor, build_model, constant


def test_the_graph_decides_the_inputs_and_outputs():
    x, doubled = Tensor((3,)), Tensor((3,))
    interpreter = Interpreter(
        model_content=build_model(
            [
                Operator("MUL", [x, constant([2])], doubled, "MulOptions"),
                Operator("ADD", [doubled, x], Tensor((3,)), "AddOptions"),
            ]
        )
    )
    (source,), (sink,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.allocate_tensors()
    interpreter.set_tensor(source["index"], np.float32([1, -2, 3]))
    interpreter.invoke()
    assert interpreter.get_tensor(sink["index"]).tolist() == [3, -6, 9]


def test_type_and_quantization_are_written():
    x = Tensor((2,), "int8", Quantization(0.5, -3))
    model = build_model([Operator("DEQUANTIZE", [x], Tensor((2,)))])
    (source,) = Interpreter(model_content=model).get_input_details()
    assert (source["dtype"], source["quantization"]) == (np.int8, (0.5, -3))


@pytest.mark.parametrize(
    ("operators", "complaint"),
    [
        ([], "at least one operator"),
        ([Operator("RELLU", [Tensor((1,))], Tensor((1,)))], "BuiltinOperator named 'RELLU'"),
        ([Operator("RELU", [Tensor((1,), "real")], Tensor((1,)))], "TensorType named 'REAL'"),
        ([Operator("ADD", [], Tensor((1,)), "AddOptions", {"beta": 1})], "no option 'beta'"),
    ],
)
def test_a_mistake_is_named(operators, complaint):
    with pytest.raises(ValueError, match=complaint):
        build_model(operators)

"""Running a model in the test's own TFLite, with no device."""

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from farm.models.graph import Graph


def run(model, inputs):
    """Every tensor that has a value afterwards, by index, and the outputs."""
    interpreter = Interpreter(
        model_content=model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    graph = Graph(model)
    for tensor, values in zip(graph.inputs, inputs, strict=True):
        interpreter.set_tensor(tensor.index, values)
    interpreter.invoke()
    values = {tensor.index: interpreter.get_tensor(tensor.index) for tensor in graph.tensors}
    return values, [values[tensor.index] for tensor in graph.outputs]

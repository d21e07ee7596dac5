// What the library can run. The operators rely on all that is checked here.
#include <cstdint>

#include "tensors.h"

namespace example {
namespace {

bool holds_real_numbers(const Tensor& tensor) {
    return tensor.size() > 0 && (tensor.type == Type::Float32 || tensor.scale > 0);
}

const char* check_reals(const Operation& operation, std::size_t count) {
    bool real = holds_real_numbers(operation.output);
    for (std::size_t i = 0; i < count; ++i) real = real && holds_real_numbers(operation.inputs[i]);
    return real ? nullptr : "a tensor is empty, or holds integers without a scale";
}

const char* check_unary(const Operation& operation) {
    if (operation.inputs.size() != 1) return "it takes one input";
    if (operation.inputs[0].shape != operation.output.shape) return "the shapes differ";
    return check_reals(operation, 1);
}

const char* check_binary(const Operation& operation) {
    if (operation.inputs.size() != 2) return "it takes two inputs";
    for (const Tensor& input : operation.inputs) {
        if (!broadcasts_to(input.shape, operation.output.shape)) return "the shapes do not match";
    }
    return check_reals(operation, 2);
}

const char* check_reduction(const Operation& operation) {
    if (operation.inputs.size() != 2) return "it takes an input and its axes";
    const Tensor &input = operation.inputs[0], &axes = operation.inputs[1];
    if (axes.type != Type::Int32 || !axes.data) return "the axes are not constant integers";

    const int rank = static_cast<int>(input.shape.size());
    const auto* axis = static_cast<const std::int32_t*>(axes.data);
    for (std::size_t i = 0; i < axes.size(); ++i) {
        if (axis[i] < -rank || axis[i] >= rank) return "an axis is out of range";
    }
    const Tensor reduced{input.type, reduced_shape(input, axes)};
    if (reduced.size() != operation.output.size()) return "the output has the wrong size";
    return check_reals(operation, 1);
}

const char* check_fully_connected(const Operation& operation) {
    const std::vector<Tensor>& inputs = operation.inputs;
    if (inputs.size() != 2 && inputs.size() != 3) return "it takes an input, weights and a bias";
    if (const char* reason = check_reals(operation, inputs.size())) return reason;
    if (inputs[0].type != inputs[1].type) return "the input and the weights differ in type";
    if (inputs[1].shape.size() != 2) return "the weights are not a matrix";

    const std::size_t units = inputs[1].shape[0], depth = inputs[1].shape[1];
    const bool fits = inputs[0].size() % depth == 0 &&
                      inputs[0].size() / depth * units == operation.output.size() &&
                      (inputs.size() == 2 || inputs[2].size() == units);
    return fits ? nullptr : "the shapes do not match";
}

}  // namespace

const char* why_unsupported(Backend backend, const Operation& operation) {
    if (!kernels_of(backend)) return "CpuAcc needs NEON, which this build does not have";

    const Activation activation = operation.activation;
    if (activation != Activation::None && activation != Activation::Relu &&
        activation != Activation::Relu6) {
        return "unknown activation";
    }
    switch (operation.op) {
        case Operator::Add:
        case Operator::Sub:
        case Operator::Mul:
        case Operator::Prelu: return check_binary(operation);
        case Operator::Relu:
        case Operator::Relu6:
        case Operator::Logistic:
        case Operator::Tanh:
        case Operator::Gelu:
        case Operator::Softmax: return check_unary(operation);
        case Operator::Sum:
        case Operator::Mean:
        case Operator::ReduceProd: return check_reduction(operation);
        case Operator::FullyConnected: return check_fully_connected(operation);
    }
    return "unknown operator";
}

}  // namespace example

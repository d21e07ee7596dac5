// The operators, written once over a backend's kernels.
#include <algorithm>
#include <cmath>

#include "tensors.h"

namespace example {
namespace {

Floats broadcast(const Tensor& tensor, const Shape& shape) {
    const Floats values = read_real(tensor);
    Floats spread;
    for (std::size_t i : broadcast_indices(tensor.shape, shape)) spread.push_back(values[i]);
    return spread;
}

Floats binary(const Operation& operation, Kernels::Binary kernel) {
    Floats a = broadcast(operation.inputs[0], operation.output.shape);
    const Floats b = broadcast(operation.inputs[1], operation.output.shape);
    kernel(a.data(), b.data(), a.size());
    return a;
}

Floats unary(const Operation& operation, float (*function)(float)) {
    Floats values = read_real(operation.inputs[0]);
    for (float& value : values) value = function(value);
    return values;
}

float logistic(float x) { return 1 / (1 + std::exp(-x)); }

float gelu(float x) { return x * std::erfc(-x / std::sqrt(2.0f)) / 2; }

float approximate_gelu(float x) {
    const float root_of_two_over_pi = 0.7978845608f;
    return x * (1 + std::tanh(root_of_two_over_pi * (x + 0.044715f * x * x * x))) / 2;
}

Floats activate(const Kernels& kernels, Activation activation, Floats values) {
    if (activation != Activation::None) {
        const float ceiling = activation == Activation::Relu6 ? 6 : INFINITY;
        kernels.clamp(values.data(), 0, ceiling, values.size());
    }
    return values;
}

Floats reduce(const Operation& operation, Kernels::Fold fold) {
    const Tensor& input = operation.inputs[0];
    const Floats values = read_real(input);
    const auto group_of = broadcast_indices(reduced_shape(input, operation.inputs[1]), input.shape);

    std::vector<Floats> groups(operation.output.size());
    for (std::size_t i = 0; i < values.size(); ++i) groups[group_of[i]].push_back(values[i]);
    Floats folded;
    for (const Floats& group : groups) folded.push_back(fold(group.data(), group.size()));
    return folded;
}

Floats mean(const Kernels& kernels, const Operation& operation) {
    Floats means = reduce(operation, kernels.sum);
    const std::size_t terms = operation.inputs[0].size() / means.size();
    for (float& value : means) value /= terms;
    return means;
}

Floats softmax(const Kernels& kernels, const Operation& operation) {
    const Tensor& input = operation.inputs[0];
    const std::size_t depth = input.shape.empty() ? 1 : input.shape.back();
    Floats values = read_real(input);
    for (float* row = values.data(); row != values.data() + values.size(); row += depth) {
        const float peak = *std::max_element(row, row + depth);  // Keeps exp from overflowing.
        for (std::size_t i = 0; i < depth; ++i) row[i] = std::exp((row[i] - peak) * operation.beta);
        const float total = kernels.sum(row, depth);
        for (std::size_t i = 0; i < depth; ++i) row[i] /= total;
    }
    return values;
}

Floats fully_connected(const Kernels& kernels, const Operation& operation) {
    const std::vector<Tensor>& inputs = operation.inputs;
    const std::size_t units = inputs[1].shape[0], depth = inputs[1].shape[1];
    const Floats rows = read_real(inputs[0]), weights = read_real(inputs[1]);
    const Floats bias = inputs.size() == 3 ? read_real(inputs[2]) : Floats(units);

    Floats output;
    for (std::size_t row = 0; row < rows.size(); row += depth) {
        for (std::size_t unit = 0; unit < units; ++unit) {
            output.push_back(kernels.dot(&rows[row], &weights[unit * depth], depth) + bias[unit]);
        }
    }
    return output;
}

Floats compute(const Kernels& kernels, const Operation& operation) {
    const Tensor& input = operation.inputs[0];
    switch (operation.op) {
        case Operator::Add: return binary(operation, kernels.add);
        case Operator::Sub: return binary(operation, kernels.sub);
        case Operator::Mul: return binary(operation, kernels.mul);
        case Operator::Prelu: return binary(operation, kernels.prelu);
        case Operator::Relu: return activate(kernels, Activation::Relu, read_real(input));
        case Operator::Relu6: return activate(kernels, Activation::Relu6, read_real(input));
        case Operator::Logistic: return unary(operation, logistic);
        case Operator::Tanh: return unary(operation, std::tanh);
        case Operator::Gelu:
            return unary(operation, operation.approximate ? approximate_gelu : gelu);
        case Operator::Softmax: return softmax(kernels, operation);
        case Operator::Sum: return reduce(operation, kernels.sum);
        case Operator::Mean: return mean(kernels, operation);
        case Operator::ReduceProd: return reduce(operation, kernels.product);
        case Operator::FullyConnected: return fully_connected(kernels, operation);
    }
    return {};
}

}  // namespace

void run(Backend backend, const Operation& operation) {
    const Kernels& kernels = *kernels_of(backend);
    const Floats result = activate(kernels, operation.activation, compute(kernels, operation));
    write_real(result, operation.output);
}

}  // namespace example

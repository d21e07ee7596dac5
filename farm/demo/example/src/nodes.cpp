#include "nodes.h"

namespace example {
namespace {

const char* read_tensor(const tflite::Tensor& source, Tensor& tensor) {
    switch (source.type) {
        case tflite::Type::Float32: tensor.type = Type::Float32; break;
        case tflite::Type::Int32: tensor.type = Type::Int32; break;
        case tflite::Type::UInt8: tensor.type = Type::UInt8; break;
        case tflite::Type::Int8: tensor.type = Type::Int8; break;
        default: return "a tensor is not float32, int32, uint8 or int8";
    }
    if (source.sparsity) return "a tensor is sparse";
    tensor.shape.assign(source.shape->begin(), source.shape->end());
    tensor.scale = source.scale;
    tensor.zero_point = source.zero_point;
    if (source.allocation == tflite::Allocation::Constant) tensor.data = source.data;
    return nullptr;
}

const char* read_tensors(const tflite::Context& context, const tflite::Node& node, Step& step) {
    step.inputs.assign(node.inputs->begin(), node.inputs->end());
    if (!step.inputs.empty() && step.inputs.back() == tflite::omitted_tensor) {
        step.inputs.pop_back();  // FULLY_CONNECTED may have no bias.
    }
    for (int index : step.inputs) {
        if (index == tflite::omitted_tensor) return "an input is left out";
        Tensor& input = step.operation.inputs.emplace_back();
        if (const char* obstacle = read_tensor(context.tensors[index], input)) return obstacle;
    }
    if (node.outputs->size != 1) return "it has no single output";
    step.output = *node.outputs->begin();
    return read_tensor(context.tensors[step.output], step.operation.output);
}

template <typename Options>
const Options& options_of(const tflite::Node& node) {
    return *static_cast<const Options*>(node.options);
}

const char* read_options(const tflite::Node& node, Operation& operation) {
    switch (operation.op) {
        case Operator::Add:
        case Operator::Sub:
        case Operator::Mul:
            operation.activation =
                Activation{options_of<tflite::ArithmeticOptions>(node).activation};
            break;
        case Operator::FullyConnected: {
            const auto& options = options_of<tflite::FullyConnectedOptions>(node);
            if (options.weights_format != 0) return "the weights are shuffled";
            operation.activation = Activation{options.activation};
            break;
        }
        case Operator::Softmax:
            operation.beta = options_of<tflite::SoftmaxOptions>(node).beta;
            break;
        case Operator::Gelu:
            operation.approximate = options_of<tflite::GeluOptions>(node).approximate;
            break;
        default: break;
    }
    return nullptr;
}

}  // namespace

Step read_node(tflite::Context& context, int index) {
    Step step;
    const tflite::Node* node = nullptr;
    const tflite::Registration* registration = nullptr;
    if (context.get_node(&context, index, &node, &registration) != tflite::Status::Ok) {
        step.obstacle = "TFLite does not show the node";
        return step;
    }
    step.operation.op = Operator{registration->code};
    step.obstacle = read_tensors(context, *node, step);
    if (!step.obstacle) step.obstacle = read_options(*node, step.operation);
    return step;
}

}  // namespace example

#include "partition.h"

namespace example {

Partition::Partition(Backend backend, tflite::Context& context,
                     const tflite::PartitionParameters& parts)
    : backend_(backend) {
    for (int index : *parts.nodes) steps_.push_back(read_node(context, index));
}

tflite::Status Partition::prepare(tflite::Context& context, const tflite::Node& node) {
    for (const Step& step : steps_) {
        if (const char* reason = why_unsupported(backend_, step.operation)) {
            context.report_error(&context, "The example delegate cannot prepare operator [%d]: %s",
                                 static_cast<int>(step.operation.op), reason);
            return tflite::Status::Error;
        }
        inner_tensors_[step.output].resize(context.tensors[step.output].bytes);
    }
    for (int index : *node.outputs) inner_tensors_.erase(index);
    return tflite::Status::Ok;
}

void Partition::invoke(const tflite::Context& context) {
    // TFLite may move its tensors between one invocation and the next.
    const auto data_of = [&](int index) -> void* {
        const auto inner = inner_tensors_.find(index);
        return inner == inner_tensors_.end() ? context.tensors[index].data : inner->second.data();
    };
    for (Step& step : steps_) {
        for (std::size_t i = 0; i < step.inputs.size(); ++i) {
            step.operation.inputs[i].data = data_of(step.inputs[i]);
        }
        step.operation.output.data = data_of(step.output);
        run(backend_, step.operation);
    }
}

}  // namespace example

// Neighbouring operators that the delegate took, which TFLite sees as one node.
#pragma once

#include <map>

#include "nodes.h"

namespace example {

class Partition {
public:
    Partition(Backend backend, tflite::Context& context, const tflite::PartitionParameters& parts);

    tflite::Status prepare(tflite::Context& context, const tflite::Node& node);
    void invoke(const tflite::Context& context);

private:
    Backend backend_;
    std::vector<Step> steps_;
    // TFLite gives no memory to a tensor that never leaves the partition.
    std::map<int, std::vector<std::byte>> inner_tensors_;
};

}  // namespace example

// Reading a node of TFLite's graph as one of the library's operations.
#pragma once

#include "example.h"
#include "tflite.h"

namespace example {

struct Step {
    Operation operation;  // Only its constants have their data.
    std::vector<int> inputs;  // These index TFLite's tensors.
    int output = 0;
    const char* obstacle = nullptr;  // Why the node is no operation of the library's, if so.
};

Step read_node(tflite::Context& context, int index);

}  // namespace example

// An example library of operators, made for `farm demo`. It is not Arm NN.
//
// It has the shape that a TFLite delegate needs: ask about an operation while the graph is being
// divided, and run it later on buffers that the caller owns. Nothing here throws on bad input.
#pragma once

#include <cstddef>
#include <vector>

#define EXAMPLE_API __attribute__((visibility("default")))

namespace example {

enum class Backend { CpuRef, CpuAcc };

// Operators and activations have the numbers that TFLite's schema gives them.
enum class Operator {
    Add = 0,
    FullyConnected = 9,
    Logistic = 14,
    Mul = 18,
    Relu = 19,
    Relu6 = 21,
    Softmax = 25,
    Tanh = 28,
    Mean = 40,
    Sub = 41,
    Prelu = 54,
    Sum = 74,
    ReduceProd = 81,
    Gelu = 150,
};

enum class Activation { None = 0, Relu = 1, Relu6 = 3 };

enum class Type { Float32, Int32, UInt8, Int8 };

struct Tensor {
    Type type = Type::Float32;
    std::vector<int> shape;
    float scale = 0;  // Zero where it is not quantized.
    int zero_point = 0;
    void* data = nullptr;

    std::size_t size() const {
        std::size_t elements = 1;
        for (int extent : shape) elements *= extent;
        return elements;
    }
};

struct Operation {
    Operator op = Operator::Add;
    std::vector<Tensor> inputs;
    Tensor output;
    Activation activation = Activation::None;
    float beta = 1;            // Of Softmax.
    bool approximate = false;  // Of Gelu.
};

// Null if the backend can run it, or else the reason. Only a reduction's axes need their data yet.
EXAMPLE_API const char* why_unsupported(Backend backend, const Operation& operation);

// Fills the output of a supported operation.
EXAMPLE_API void run(Backend backend, const Operation& operation);

}  // namespace example

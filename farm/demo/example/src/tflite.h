// As much of TFLite's binary interface as a delegate needs, so that one build loads in any version.
//
// TFLite adds fields only at the end of a structure. Where it owns one, the fields that are never
// read here are left off. Where it reads ours, zeros follow, for the fields of later versions.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tflite {

enum class Status { Ok, Error };
enum class Type { Float32 = 1, Int32 = 2, UInt8 = 3, Int8 = 9 };
enum class Allocation { Constant = 1 };

constexpr int omitted_tensor = -1;
constexpr int delegate_operator = 51;

// A count, and that many integers right behind it.
struct IntArray {
    int size;

    const int* begin() const { return &size + 1; }
    const int* end() const { return begin() + size; }
};

// Declared whole, since TFLite keeps these in an array.
struct Tensor {
    Type type;
    void* data;
    const IntArray* shape;
    float scale;  // Zero where each channel has its own.
    std::int32_t zero_point;
    Allocation allocation;
    std::size_t bytes;
    const void *owner, *name, *delegate;
    int buffer_handle;
    bool stale, variable;
    struct {
        int kind;
        const void* parameters;
    } quantization;
    const void* sparsity;
    const IntArray* shape_signature;
};

struct Node {
    const IntArray *inputs, *outputs, *intermediates, *temporaries;
    void* state;  // What its registration's `init` returned.
    const void* options;
};

// How the options of ADD, SUB and MUL start.
struct ArithmeticOptions {
    int activation;
};

struct FullyConnectedOptions {
    int activation;
    int weights_format;
};

struct SoftmaxOptions {
    float beta;
};

struct GeluOptions {
    bool approximate;
};

struct Context;

struct Registration {
    void* (*init)(Context*, const char* parameters, std::size_t);
    void (*free)(Context*, void* state);
    Status (*prepare)(Context*, Node*);
    Status (*invoke)(Context*, Node*);
    const void* profiling_string;
    std::int32_t code;
    const char* name;
    int version;
    // This is passed by value. On armv7 its size decides where the next argument goes, so there it
    // has to be exactly that of TFLite 2.5 to 2.9.
#ifndef __arm__
    const void* later_fields[8];
#endif
};

struct Delegate {
    void* state;
    Status (*prepare)(Context*, Delegate*);
    const void* buffer_functions[3];
    std::int64_t flags;  // With none, TFLite fixes every shape before it calls `prepare`.
    const void* later_fields[8];
};

// What `init` gets, for a node that stands for a partition.
struct PartitionParameters {
    const Delegate* delegate;
    const IntArray *nodes, *inputs, *outputs;
};

struct Context {
    std::size_t tensor_count;
    Status (*get_plan)(Context*, const IntArray** nodes);
    Tensor* tensors;
    const void *implementation, *resize_tensor;
    void (*report_error)(Context*, const char* format, ...);
    const void* add_tensors;
    Status (*get_node)(Context*, int index, const Node**, const Registration**);
    Status (*replace_nodes)(Context*, Registration, const IntArray* nodes, Delegate*);
};

}  // namespace tflite

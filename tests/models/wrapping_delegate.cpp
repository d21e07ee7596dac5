// A delegate for any operator: it runs TFLite's own kernels, and then changes their results.
//
// Its options name operators by their codes, with commas between:
//   leave   those that it does not take
//   round   those that it rounds otherwise: a step off, or a little in floats
//   ties    `last` makes ARG_MAX and ARG_MIN of int8 take the last of equal values
//   exact   those that it computes in doubles, of which there is only TANH in int16
//   at      the one with the fault
//   fault   offset, one-value, zeros, rotated, stale, forgets or crashes
// With the option `dynamic` it allows dynamic tensors. It is then offered edgetpu-custom-op, which
// TFLite lacks, and runs that as a copy.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "tflite.h"

namespace {

using namespace tflite;

constexpr int arg_max = 56, arg_min = 79;
constexpr int allow_dynamic_tensors = 1;
constexpr Type int16{7};

struct Wrapper : Delegate {
    std::map<std::string, std::string> options;

    bool lists(const char* option, int code) {
        return ("," + options[option] + ",").find("," + std::to_string(code) + ",") !=
               std::string::npos;
    }
};

struct Step {
    Node* node;
    const Registration* kernel;
    std::vector<char> first_result;
};

struct Partition {
    Wrapper* wrapper;
    std::vector<Step> steps;
    std::map<int, std::vector<char>> inner;  // TFLite gives these tensors no memory.
};

// The pointers last, since TFLite keeps room for more nodes than these models have.
Step step_for(Context* context, int index) {
    const Node* node;
    const Registration* kernel;
    context->get_node(context, index, &node, &kernel);
    return {const_cast<Node*>(node), kernel, {}};
}

template <typename T, typename Change>
void change_as(Tensor& tensor, Change change) {
    T* values = static_cast<T*>(tensor.data);
    for (std::size_t i = 0; i < tensor.bytes / sizeof(T); ++i) {
        values[i] = std::clamp<double>(change(values[i], i), std::numeric_limits<T>::lowest(),
                                       std::numeric_limits<T>::max());
    }
}

template <typename Change>
void change_each(Tensor& tensor, Change change) {
    if (tensor.type == Type::Float32) change_as<float>(tensor, change);
    if (tensor.type == Type::Int32) change_as<std::int32_t>(tensor, change);
    if (tensor.type == int16) change_as<std::int16_t>(tensor, change);
    if (tensor.type == Type::Int8) change_as<std::int8_t>(tensor, change);
    if (tensor.type == Type::UInt8) change_as<std::uint8_t>(tensor, change);
}

void round_otherwise(Tensor& tensor) {
    change_each(tensor, [&](double value, std::size_t i) {
        const int way = static_cast<int>((i * 2654435761u >> 7) % 3) - 1;
        return tensor.type == Type::Float32 ? value * (1 + 2e-4 * way) : value + way;
    });
}

void take_last_of_ties(const Tensor& scores, Tensor& labels) {
    if (scores.type != Type::Int8) return;
    const std::size_t width = scores.shape->end()[-1];
    change_each(labels, [&](double label, std::size_t i) {
        const auto* row = static_cast<const std::int8_t*>(scores.data) + i * width;
        std::size_t last = width - 1;
        while (row[last] != row[static_cast<int>(label)]) --last;
        return last;
    });
}

void exact_tanh(const Tensor& source, Tensor& result) {
    change_each(result, [&](double, std::size_t i) {
        const double real = static_cast<const std::int16_t*>(source.data)[i] * double{source.scale};
        return std::round(std::tanh(real) / result.scale);
    });
}

bool is_compiled(const Registration* kernel) {
    return kernel->name && kernel->name == std::string("edgetpu-custom-op");
}

void spoil(const std::string& fault, Tensor& tensor, Step& step) {
    char* bytes = static_cast<char*>(tensor.data);
    const double offset = tensor.type == Type::Float32 ? 0.25 : tensor.scale ? 9 : 1;
    if (fault == "crashes") {
        std::abort();
    } else if (fault == "offset" || fault == "one-value") {
        change_each(tensor, [&](double value, std::size_t i) {
            return fault == "offset" || i == 0 ? value + (value > 0 ? -offset : offset) : value;
        });
    } else if (fault == "zeros") {
        std::fill_n(bytes, tensor.bytes, 0);
    } else if (fault == "rotated" && tensor.bytes > 4) {
        std::rotate(bytes, bytes + 4, bytes + tensor.bytes);
    } else if (fault == "stale") {
        if (step.first_result.empty()) step.first_result.assign(bytes, bytes + tensor.bytes);
        std::copy(step.first_result.begin(), step.first_result.end(), bytes);
    }
}

Status prepare(Context* context, Node* whole) {
    auto& partition = *static_cast<Partition*>(whole->state);
    for (const auto& [node, kernel, _] : partition.steps) {
        if (is_compiled(kernel)) continue;
        if (kernel->prepare && kernel->prepare(context, node) != Status::Ok) return Status::Error;
        for (const IntArray* written : {node->outputs, node->temporaries}) {
            for (int index : *written) partition.inner[index].resize(context->tensors[index].bytes);
        }
    }
    for (int index : *whole->outputs) partition.inner.erase(index);
    return Status::Ok;
}

Status invoke(Context* context, Node* whole) {
    auto& [wrapper, steps, inner] = *static_cast<Partition*>(whole->state);
    for (auto& [index, memory] : inner) context->tensors[index].data = memory.data();
    for (Step& step : steps) {
        const auto& [node, kernel, _] = step;
        const std::string fault = wrapper->lists("at", kernel->code) ? wrapper->options["fault"] : "";
        for (int index : *node->inputs) {
            if (fault == "forgets" && index != omitted_tensor && context->tensors[index].variable) {
                std::memset(context->tensors[index].data, 0, context->tensors[index].bytes);
            }
        }
        const Tensor& source = context->tensors[*node->inputs->begin()];
        Tensor& result = context->tensors[*node->outputs->begin()];
        if (is_compiled(kernel)) {
            std::memcpy(result.data, source.data, result.bytes);
        } else if (kernel->invoke(context, node) != Status::Ok) {
            return Status::Error;
        }
        if (wrapper->lists("exact", kernel->code)) exact_tanh(source, result);
        if (wrapper->lists("round", kernel->code)) round_otherwise(result);
        if (wrapper->options["ties"] == "last" && (kernel->code == arg_max || kernel->code == arg_min)) {
            take_last_of_ties(source, result);
        }
        spoil(fault, result, step);
    }
    return Status::Ok;
}

void* init(Context* context, const char* parameters, std::size_t) {
    const auto& parts = *reinterpret_cast<const PartitionParameters*>(parameters);
    auto* partition = new Partition{static_cast<Wrapper*>(const_cast<Delegate*>(parts.delegate)), {}, {}};
    for (int index : *parts.nodes) partition->steps.push_back(step_for(context, index));
    return partition;
}

Status take_operators(Context* context, Delegate* delegate) {
    const IntArray* plan;
    context->get_plan(context, &plan);
    std::vector<int> taken{0};  // Laid out as an IntArray, with its count first.
    for (int index : *plan) {
        if (static_cast<Wrapper*>(delegate)->lists("leave", step_for(context, index).kernel->code)) continue;
        taken.push_back(index);
        ++taken.front();
    }
    Registration registration{};
    registration.init = init;
    registration.free = [](Context*, void* state) { delete static_cast<Partition*>(state); };
    registration.prepare = prepare;
    registration.invoke = invoke;
    registration.code = delegate_operator;
    registration.name = "WrappingDelegate";
    registration.version = 1;
    return context->replace_nodes(context, registration,
                                  reinterpret_cast<const IntArray*>(taken.data()), delegate);
}

}  // namespace

extern "C" Delegate* tflite_plugin_create_delegate(char** keys, char** values, std::size_t count,
                                                   void (*)(const char*)) {
    auto* wrapper = new Wrapper{};
    wrapper->prepare = take_operators;
    for (std::size_t i = 0; i < count; ++i) wrapper->options[keys[i]] = values[i];
    // Or else TFLite prepares every operator first, and gives up at one that it lacks.
    if (wrapper->options.count("dynamic")) wrapper->flags = allow_dynamic_tensors;
    return wrapper;
}

extern "C" void tflite_plugin_destroy_delegate(Delegate* delegate) {
    delete static_cast<Wrapper*>(delegate);
}

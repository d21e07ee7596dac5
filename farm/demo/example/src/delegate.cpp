// The library as a TFLite external delegate: its options, and which operators it takes.
#include <cstdio>
#include <set>
#include <string>

#include "kernels.h"
#include "partition.h"

namespace example {
namespace {

using tflite::Context;
using tflite::Status;

struct Delegate : tflite::Delegate {
    Backend backend;
};

Backend backend_of(const tflite::Delegate* delegate) {
    return static_cast<const Delegate*>(delegate)->backend;
}

tflite::Registration partition_registration() {
    tflite::Registration registration{};
    registration.init = [](Context* context, const char* parameters, std::size_t) -> void* {
        const auto& parts = *reinterpret_cast<const tflite::PartitionParameters*>(parameters);
        return new Partition(backend_of(parts.delegate), *context, parts);
    };
    registration.free = [](Context*, void* state) { delete static_cast<Partition*>(state); };
    registration.prepare = [](Context* context, tflite::Node* node) {
        return static_cast<Partition*>(node->state)->prepare(*context, *node);
    };
    registration.invoke = [](Context* context, tflite::Node* node) {
        static_cast<Partition*>(node->state)->invoke(*context);
        return Status::Ok;
    };
    registration.code = tflite::delegate_operator;
    registration.name = "ExampleDelegate";
    registration.version = 1;
    return registration;
}

Status take_operators(Context* context, tflite::Delegate* delegate) {
    const tflite::IntArray* plan = nullptr;
    if (context->get_plan(context, &plan) != Status::Ok) return Status::Error;

    std::vector<int> taken{0};  // Laid out as an IntArray, with its count first.
    std::set<std::pair<Operator, const char*>> logged;
    for (int index : *plan) {
        const Step step = read_node(*context, index);
        const char* reason = step.obstacle;
        if (!reason) reason = why_unsupported(backend_of(delegate), step.operation);
        if (!reason) {
            taken.push_back(index);
            ++taken.front();
        } else if (logged.emplace(step.operation.op, reason).second) {
            std::fprintf(stderr, "Operator [%d] is not supported by the example delegate: %s\n",
                         static_cast<int>(step.operation.op), reason);
        }
    }
    const auto* nodes = reinterpret_cast<const tflite::IntArray*>(taken.data());
    return context->replace_nodes(context, partition_registration(), nodes, delegate);
}

// Returns what is wrong with the option, or nothing.
std::string read_option(const std::string& key, const std::string& value, Backend& backend) {
    if (key != "backends") return "Unknown option " + key + ". The only one is backends.";
    if (value != "CpuRef" && value != "CpuAcc") {
        return "Requested unknown backend " + value + ". There are CpuRef and CpuAcc.";
    }
    backend = value == "CpuAcc" ? Backend::CpuAcc : Backend::CpuRef;
    if (!kernels_of(backend)) return "Requested unknown backend CpuAcc. This build has no NEON.";
    return {};
}

}  // namespace

extern "C" EXAMPLE_API tflite::Delegate* tflite_plugin_create_delegate(
    char** keys, char** values, std::size_t count, void (*report_error)(const char*)) {
    Backend backend = Backend::CpuRef;
    for (std::size_t i = 0; i < count; ++i) {
        const std::string error = read_option(keys[i], values[i], backend);
        if (error.empty()) continue;
        if (report_error) {
            report_error(error.c_str());
        } else {  // TFLite's own C++ loader passes none.
            std::fprintf(stderr, "%s\n", error.c_str());
        }
        return nullptr;
    }
    auto* delegate = new Delegate{};
    delegate->prepare = take_operators;
    delegate->backend = backend;
    return delegate;
}

extern "C" EXAMPLE_API void tflite_plugin_destroy_delegate(tflite::Delegate* delegate) {
    delete static_cast<Delegate*>(delegate);
}

}  // namespace example

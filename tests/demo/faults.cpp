// Stands in for the example's partition.cpp and delegate.cpp, and spoils their calls to the library
// as FAULT says.
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>
#include <string_view>

#include "partition.h"
#include "tensors.h"

namespace example {
namespace {

constexpr std::string_view fault = FAULT;

const char* faulty_why_unsupported(Backend backend, const Operation& operation) {
    if (fault == "refuses-logistic" && operation.op == Operator::Logistic) {
        return "LOGISTIC is refused on purpose";
    }
    return why_unsupported(backend, operation);
}

const char* faulty_why_left(Backend backend, const Operation& operation) {
    if (fault == "leaves-tanh" && operation.op == Operator::Tanh) return "TANH is left on purpose";
    return why_unsupported(backend, operation);
}

void run_with_offset(Backend backend, const Operation& operation, float offset) {
    Floats values(operation.output.size());
    Operation in_float = operation;
    in_float.output.type = Type::Float32;
    in_float.output.data = values.data();
    run(backend, in_float);
    for (float& value : values) value += offset;
    write_real(values, operation.output);
}

bool follows_mul(const Operation& operation, const std::vector<Step>& steps) {
    for (const Step& step : steps) {
        const Operation& other = step.operation;
        if (&other == &operation) break;
        if (other.op == Operator::Mul && other.output.data == operation.inputs[0].data) return true;
    }
    return false;
}

// From the library's own bundle, so that one build of it serves as many.
double work_asked_for() {
    Dl_info library;
    dladdr(&fault, &library);
    const std::string path = library.dli_fname;
    std::FILE* file = std::fopen((path.substr(0, path.rfind('/')) + "/work").c_str(), "r");
    double times = 1;
    if (file) {
        if (std::fscanf(file, "%lf", &times) != 1) std::abort();
        std::fclose(file);
    }
    return times;
}

// For 1.25, every fourth operator runs twice.
void run_more_often(Backend backend, const Operation& operation) {
    static const double times = work_asked_for();
    static double due = 0;
    for (due += times; due >= 1; due -= 1) run(backend, operation);
}

void faulty_run(Backend backend, const Operation& operation, const std::vector<Step>& steps) {
    if (fault == "works-harder") return run_more_often(backend, operation);
    if (operation.op == Operator::Softmax) {
        if (fault == "crashes-softmax") std::raise(SIGSEGV);
        while (fault == "hangs-softmax") pause();
    }
    float offset = 0;
    if (operation.op == Operator::Tanh) {
        if (fault == "wrong-tanh") offset = 0.25f;
        if (fault == "wrong-after-mul" && follows_mul(operation, steps)) offset = 0.25f;
    }
    // This all but always rounds up, which is never more than a step from the nearest.
    if (fault == "off-by-one" && operation.output.type != Type::Float32) {
        offset = 0.49f * operation.output.scale;
    }
    run_with_offset(backend, operation, offset);
}

}  // namespace
}  // namespace example

#define why_unsupported faulty_why_unsupported
#define run(backend, operation) faulty_run(backend, operation, steps_)
#include "partition.cpp"

#undef why_unsupported
#define why_unsupported faulty_why_left
#include "delegate.cpp"

// Stands in for the example's partition.cpp and delegate.cpp, and spoils their calls to the library
// as FAULT says.
#include <unistd.h>

#include <csignal>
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

void faulty_run(Backend backend, const Operation& operation, const std::vector<Step>& steps) {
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

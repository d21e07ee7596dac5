// Each case gives the library the inputs that a real TFLite was given, and expects the same output.
#include <doctest.h>

#include <cfloat>
#include <cmath>

#include "recording.h"

namespace {

// NNAPI's bound for one float operator, and one step for a quantized one.
double tolerance(example::Type type, double value) {
    return type == example::Type::Float32 ? 1e-5 + 5 * FLT_EPSILON * std::abs(value) : 1;
}

void compare_with_tflite(example::Backend backend, const std::string& model) {
    Recording recording = read_recording("recordings/" + model + ".txt");
    if (!recording.error.empty()) {
        FAIL("TFLite ", recording.tflite, " could not run the model:", recording.error);
    }

    OwnedTensor output(recording.output.view());
    example::Operation operation = recording.operation;
    for (OwnedTensor& input : recording.inputs) operation.inputs.push_back(input.view());
    operation.output = output.view();
    if (const char* reason = example::why_unsupported(backend, operation)) {
        FAIL("The library cannot run the model: ", std::string(reason));
    }
    example::run(backend, operation);

    for (std::size_t i = 0; i < operation.output.size(); ++i) {
        const double library = output.get(i), tflite = recording.output.get(i);
        const double allowed = tolerance(operation.output.type, library);
        INFO("element ", i, " is ", library, ", and ", tflite, " in TFLite ", recording.tflite);
        CHECK(std::abs(library - tflite) <= allowed);
    }
}

}  // namespace

#define BACKEND_TEST(suite, variant, backend)                                \
    TEST_CASE(#suite "_" #variant "_" #backend "_Test" *                     \
              doctest::test_suite(#suite "_" #backend "Tests")) {            \
        compare_with_tflite(example::Backend::backend, #suite "_" #variant); \
    }

// As in Arm NN's tests, every backend's cases are there whether or not the backend is built in.
#define MODEL_TESTS(suite, variant)      \
    BACKEND_TEST(suite, variant, CpuRef) \
    BACKEND_TEST(suite, variant, CpuAcc)

MODEL_TESTS(Add, Fp32)
MODEL_TESTS(Add, Fp32_Broadcast)
MODEL_TESTS(Add, Fp32_Relu)
MODEL_TESTS(Add, Int8)
MODEL_TESTS(Sub, Fp32)
MODEL_TESTS(Mul, Fp32)
MODEL_TESTS(Mul, Uint8)
MODEL_TESTS(Relu, Fp32)
MODEL_TESTS(Relu6, Fp32)
MODEL_TESTS(Logistic, Fp32)
MODEL_TESTS(Tanh, Fp32)
MODEL_TESTS(Gelu, Fp32)
MODEL_TESTS(Gelu, Fp32_Approximate)
MODEL_TESTS(Prelu, Fp32)
MODEL_TESTS(Prelu, Fp32_ConstAlpha)
MODEL_TESTS(Softmax, Fp32)
MODEL_TESTS(Softmax, Fp32_Beta)
MODEL_TESTS(FullyConnected, Fp32)
MODEL_TESTS(FullyConnected, Int8)
MODEL_TESTS(Sum, Fp32)
MODEL_TESTS(Mean, Fp32)
MODEL_TESTS(Mean, Fp32_KeepDims)
MODEL_TESTS(Prod, Fp32)
MODEL_TESTS(Prod, Fp32_NoScale)
MODEL_TESTS(Prod, Uint8)

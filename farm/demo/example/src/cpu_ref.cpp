// CpuRef: one element at a time, on any CPU.
#include "kernels.h"

namespace example {
namespace {

void add(float* a, const float* b, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) a[i] += b[i];
}

void sub(float* a, const float* b, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) a[i] -= b[i];
}

void mul(float* a, const float* b, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) a[i] *= b[i];
}

void prelu(float* a, const float* alpha, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) a[i] = a[i] < 0 ? a[i] * alpha[i] : a[i];
}

void clamp(float* a, float low, float high, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) a[i] = a[i] < low ? low : a[i] > high ? high : a[i];
}

float sum(const float* a, std::size_t count) {
    float total = 0;
    for (std::size_t i = 0; i < count; ++i) total += a[i];
    return total;
}

float product(const float* a, std::size_t count) {
    float total = 1;
    for (std::size_t i = 0; i < count; ++i) total *= a[i];
    return total;
}

float dot(const float* a, const float* b, std::size_t count) {
    float total = 0;
    for (std::size_t i = 0; i < count; ++i) total += a[i] * b[i];
    return total;
}

}  // namespace

const Kernels* cpu_ref_kernels() {
    static constexpr Kernels kernels{add, sub, mul, prelu, clamp, sum, product, dot};
    return &kernels;
}

}  // namespace example

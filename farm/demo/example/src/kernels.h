// The inner loops, which are all that differs between backends.
#pragma once

#include "example.h"

namespace example {

using Floats = std::vector<float>;

struct Kernels {
    // These work in place, on `a`.
    using Binary = void (*)(float* a, const float* b, std::size_t count);
    Binary add, sub, mul, prelu;
    void (*clamp)(float* a, float low, float high, std::size_t count);

    using Fold = float (*)(const float* a, std::size_t count);
    Fold sum, product;
    float (*dot)(const float* a, const float* b, std::size_t count);
};

const Kernels* cpu_ref_kernels();
const Kernels* cpu_acc_kernels();  // Null on a CPU without NEON.

inline const Kernels* kernels_of(Backend backend) {
    return backend == Backend::CpuAcc ? cpu_acc_kernels() : cpu_ref_kernels();
}

}  // namespace example

// CpuAcc: four elements at a time with NEON, using only what armv7 and aarch64 both have.
// The last few elements, which do not fill a vector, go to CpuRef.
#include "kernels.h"

#ifdef __ARM_NEON
#include <arm_neon.h>

namespace example {
namespace {

constexpr std::size_t lanes = 4;

void add(float* a, const float* b, std::size_t count) {
    for (; count >= lanes; count -= lanes, a += lanes, b += lanes) {
        vst1q_f32(a, vaddq_f32(vld1q_f32(a), vld1q_f32(b)));
    }
    cpu_ref_kernels()->add(a, b, count);
}

void sub(float* a, const float* b, std::size_t count) {
    for (; count >= lanes; count -= lanes, a += lanes, b += lanes) {
        vst1q_f32(a, vsubq_f32(vld1q_f32(a), vld1q_f32(b)));
    }
    cpu_ref_kernels()->sub(a, b, count);
}

void mul(float* a, const float* b, std::size_t count) {
    for (; count >= lanes; count -= lanes, a += lanes, b += lanes) {
        vst1q_f32(a, vmulq_f32(vld1q_f32(a), vld1q_f32(b)));
    }
    cpu_ref_kernels()->mul(a, b, count);
}

void prelu(float* a, const float* alpha, std::size_t count) {
    for (; count >= lanes; count -= lanes, a += lanes, alpha += lanes) {
        const float32x4_t x = vld1q_f32(a);
        const uint32x4_t negative = vcltq_f32(x, vdupq_n_f32(0));
        vst1q_f32(a, vbslq_f32(negative, vmulq_f32(x, vld1q_f32(alpha)), x));
    }
    cpu_ref_kernels()->prelu(a, alpha, count);
}

void clamp(float* a, float low, float high, std::size_t count) {
    for (; count >= lanes; count -= lanes, a += lanes) {
        vst1q_f32(a, vminq_f32(vmaxq_f32(vld1q_f32(a), vdupq_n_f32(low)), vdupq_n_f32(high)));
    }
    cpu_ref_kernels()->clamp(a, low, high, count);
}

float sum(const float* a, std::size_t count) {
    float32x4_t total = vdupq_n_f32(0);
    for (; count >= lanes; count -= lanes, a += lanes) total = vaddq_f32(total, vld1q_f32(a));
    return total[0] + total[1] + total[2] + total[3] + cpu_ref_kernels()->sum(a, count);
}

float product(const float* a, std::size_t count) {
    float32x4_t total = vdupq_n_f32(1);
    for (; count >= lanes; count -= lanes, a += lanes) total = vmulq_f32(total, vld1q_f32(a));
    return total[0] * total[1] * total[2] * total[3] * cpu_ref_kernels()->product(a, count);
}

float dot(const float* a, const float* b, std::size_t count) {
    float32x4_t total = vdupq_n_f32(0);
    for (; count >= lanes; count -= lanes, a += lanes, b += lanes) {
        total = vmlaq_f32(total, vld1q_f32(a), vld1q_f32(b));
    }
    return total[0] + total[1] + total[2] + total[3] + cpu_ref_kernels()->dot(a, b, count);
}

}  // namespace

const Kernels* cpu_acc_kernels() {
    static constexpr Kernels kernels{add, sub, mul, prelu, clamp, sum, product, dot};
    return &kernels;
}

}  // namespace example

#else

const example::Kernels* example::cpu_acc_kernels() { return nullptr; }

#endif

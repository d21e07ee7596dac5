#include "tensors.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace example {
namespace {

template <typename Stored>
Floats dequantize(const Tensor& tensor) {
    const auto* stored = static_cast<const Stored*>(tensor.data);
    Floats values(tensor.size());
    for (float& value : values) value = (*stored++ - tensor.zero_point) * tensor.scale;
    return values;
}

template <typename Stored>
void quantize(const Floats& values, const Tensor& tensor) {
    using Limits = std::numeric_limits<Stored>;
    auto* stored = static_cast<Stored*>(tensor.data);
    for (float value : values) {
        const double steps = std::round(value / tensor.scale) + tensor.zero_point;
        *stored++ = static_cast<Stored>(std::clamp<double>(steps, Limits::min(), Limits::max()));
    }
}

}  // namespace

Floats read_real(const Tensor& tensor) {
    switch (tensor.type) {
        case Type::Int32: return dequantize<std::int32_t>(tensor);
        case Type::UInt8: return dequantize<std::uint8_t>(tensor);
        case Type::Int8: return dequantize<std::int8_t>(tensor);
        case Type::Float32: break;
    }
    const auto* stored = static_cast<const float*>(tensor.data);
    return Floats(stored, stored + tensor.size());
}

void write_real(const Floats& values, const Tensor& tensor) {
    switch (tensor.type) {
        case Type::Int32: return quantize<std::int32_t>(values, tensor);
        case Type::UInt8: return quantize<std::uint8_t>(values, tensor);
        case Type::Int8: return quantize<std::int8_t>(values, tensor);
        case Type::Float32: break;
    }
    std::copy(values.begin(), values.end(), static_cast<float*>(tensor.data));
}

bool broadcasts_to(const Shape& small, const Shape& large) {
    const auto fits = [](int from, int to) { return from == 1 || from == to; };
    return small.size() <= large.size() &&
           std::equal(small.rbegin(), small.rend(), large.rbegin(), fits);
}

std::vector<std::size_t> broadcast_indices(const Shape& small, const Shape& large) {
    Shape padded(large.size() - small.size(), 1);
    padded.insert(padded.end(), small.begin(), small.end());

    std::vector<std::size_t> indices{0};
    for (std::size_t axis = 0; axis < large.size(); ++axis) {
        std::vector<std::size_t> deeper;
        for (std::size_t outer : indices) {
            for (int i = 0; i < large[axis]; ++i) {
                deeper.push_back(outer * padded[axis] + i % padded[axis]);
            }
        }
        indices.swap(deeper);
    }
    return indices;
}

Shape reduced_shape(const Tensor& input, const Tensor& axes) {
    Shape shape = input.shape;
    const int rank = static_cast<int>(shape.size());
    const auto* axis = static_cast<const std::int32_t*>(axes.data);
    for (std::size_t i = 0; i < axes.size(); ++i) shape[(axis[i] + rank) % rank] = 1;
    return shape;
}

}  // namespace example

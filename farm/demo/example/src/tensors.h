// Every operator computes in float. These convert at its edges, and relate one shape to another.
#pragma once

#include "kernels.h"

namespace example {

using Shape = std::vector<int>;

Floats read_real(const Tensor& tensor);
void write_real(const Floats& values, const Tensor& tensor);

bool broadcasts_to(const Shape& small, const Shape& large);

// For each element of `large`, the index of the element of `small` that is broadcast to it.
std::vector<std::size_t> broadcast_indices(const Shape& small, const Shape& large);

// The input's shape with ones on the axes, which count from the end if negative.
Shape reduced_shape(const Tensor& input, const Tensor& axes);

}  // namespace example

// What a real TFLite did with a one-operator model. The file has a line for each fact:
//
//   tflite VERSION
//   operator CODE
//   option NAME VALUE
//   input TYPE SCALE ZERO_POINT RANK EXTENTS... VALUES...
//   output (the same)
//   error TEXT                  in place of the output, once for each line of TFLite's message
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "example.h"

// A tensor that owns its elements. Those of a quantized tensor are its raw integers.
class OwnedTensor {
public:
    OwnedTensor() = default;
    explicit OwnedTensor(const example::Tensor& layout) : layout_(layout), words_(layout.size()) {}

    example::Tensor view();
    double get(std::size_t index);
    void set(std::size_t index, double value);

private:
    example::Tensor layout_;
    std::vector<std::uint32_t> words_;  // Room for any type.
};

struct Recording {
    std::string tflite;
    std::string error;             // Empty if TFLite ran the model.
    example::Operation operation;  // Without its tensors.
    std::vector<OwnedTensor> inputs;
    OwnedTensor output;
};

// Throws std::runtime_error if the file is missing or damaged.
Recording read_recording(const std::string& path);

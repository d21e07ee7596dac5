#include "recording.h"

#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>

using example::Type;

example::Tensor OwnedTensor::view() {
    example::Tensor tensor = layout_;
    tensor.data = words_.data();
    return tensor;
}

namespace {

// Calls `action` with a zero of the C++ type that stores `type`.
template <typename Action>
void with_stored_type(Type type, Action action) {
    switch (type) {
        case Type::Float32: return action(float{});
        case Type::Int32: return action(std::int32_t{});
        case Type::UInt8: return action(std::uint8_t{});
        case Type::Int8: return action(std::int8_t{});
    }
}

Type parse_type(const std::string& name) {
    if (name == "float32") return Type::Float32;
    if (name == "int32") return Type::Int32;
    if (name == "uint8") return Type::UInt8;
    if (name == "int8") return Type::Int8;
    throw std::runtime_error("unknown type " + name);
}

std::string word(std::istream& line) {
    std::string text;
    if (!(line >> text)) throw std::runtime_error("a line ends too soon");
    return text;
}

// Unlike `>>`, this reads the nan and inf that a faulty runtime may have given.
double number(std::istream& line) { return std::stod(word(line)); }

OwnedTensor read_tensor(std::istream& line) {
    example::Tensor layout;
    layout.type = parse_type(word(line));
    layout.scale = number(line);
    layout.zero_point = number(line);
    layout.shape.resize(number(line));
    for (int& extent : layout.shape) extent = number(line);

    OwnedTensor tensor(layout);
    for (std::size_t i = 0; i < layout.size(); ++i) tensor.set(i, number(line));
    return tensor;
}

// Other options, such as keepDims, show only in the output's shape.
void read_option(std::istream& line, example::Operation& operation) {
    const std::string name = word(line);
    const double value = number(line);
    if (name == "fusedActivationFunction") operation.activation = example::Activation(int(value));
    if (name == "beta") operation.beta = value;
    if (name == "approximate") operation.approximate = value != 0;
}

void read_fact(const std::string& text, Recording& recording) {
    std::istringstream line(text);
    const std::string key = word(line);
    if (key == "tflite") recording.tflite = word(line);
    else if (key == "operator") recording.operation.op = example::Operator(int(number(line)));
    else if (key == "option") read_option(line, recording.operation);
    else if (key == "input") recording.inputs.push_back(read_tensor(line));
    else if (key == "output") recording.output = read_tensor(line);
    else if (key == "error") recording.error += text.substr(key.size());
    else throw std::runtime_error("unknown key " + key);
}

}  // namespace

double OwnedTensor::get(std::size_t index) {
    double value = 0;
    with_stored_type(layout_.type, [&](auto stored) {
        const char* place = reinterpret_cast<char*>(words_.data()) + index * sizeof stored;
        std::memcpy(&stored, place, sizeof stored);
        value = stored;
    });
    return value;
}

void OwnedTensor::set(std::size_t index, double value) {
    with_stored_type(layout_.type, [&](auto stored) {
        stored = static_cast<decltype(stored)>(value);
        char* place = reinterpret_cast<char*>(words_.data()) + index * sizeof stored;
        std::memcpy(place, &stored, sizeof stored);
    });
}

Recording read_recording(const std::string& path) {
    std::ifstream file(path);
    if (!file) throw std::runtime_error("cannot read " + path + ": run this in its own folder");
    Recording recording;
    try {
        for (std::string text; std::getline(file, text);) read_fact(text, recording);
        if (recording.error.empty() && !recording.output.view().data) {
            throw std::runtime_error("it has neither an output nor an error");
        }
    } catch (const std::exception& error) {
        throw std::runtime_error(path + " is damaged: " + error.what());
    }
    return recording;
}

/* Moving an interpreter's inputs and outputs from and to files. */
#ifndef FARM_TENSORS_H
#define FARM_TENSORS_H

#include "messages.h"
#include "tflite.h"

/* NumPy's names, by TfLiteType. Strings, resources and packed types have no plain bytes. */
static const char *const TYPE_NAMES[] = {
    [1] = "float32",     [2] = "int32",     [3] = "uint8",   [4] = "int64",    [6] = "bool",
    [7] = "int16",       [8] = "complex64", [9] = "int8",    [10] = "float16", [11] = "float64",
    [12] = "complex128", [13] = "uint64",   [16] = "uint32", [17] = "uint16",
};

static const char *type_name(const Tensor *tensor) {
    size_t type = (size_t)TfLite.TensorType(tensor);
    return type < sizeof TYPE_NAMES / sizeof *TYPE_NAMES ? TYPE_NAMES[type] : NULL;
}

static bool is_plain(const Tensor *tensor, const char *role, int index) {
    if (!type_name(tensor))
        return failed("%s %d is not of numbers or booleans: its TfLiteType is %d", role, index,
                      TfLite.TensorType(tensor));
    if (TfLite.TensorByteSize(tensor) && !TfLite.TensorData(tensor))
        return failed("TFLite gave %s %d no memory", role, index);
    return true;
}

static bool read_inputs(Interpreter *interpreter, FILE *file) {
    for (int index = 0; index < TfLite.InterpreterGetInputTensorCount(interpreter); index++) {
        Tensor *tensor = TfLite.InterpreterGetInputTensor(interpreter, index);
        size_t size = TfLite.TensorByteSize(tensor);
        if (!is_plain(tensor, "input", index)) return false;
        if (size && fread(TfLite.TensorData(tensor), size, 1, file) != 1)
            return failed("the inputs end before the %zu bytes of input %d", size, index);
    }
    return true;
}

static bool fill_first_inputs(Interpreter *interpreter, const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) give_up(path);
    bool filled = read_inputs(interpreter, file) &&
                  (fgetc(file) == EOF || failed("the inputs hold more bytes than the model takes"));
    fclose(file);
    return filled;
}

/* `skipped` is how many invocations' inputs come before these in the file of later ones. */
static bool fill_later_inputs(Interpreter *interpreter, const char *first_path, int skipped) {
    char path[strlen(first_path) + sizeof ".later"];
    snprintf(path, sizeof path, "%s.later", first_path);
    size_t size = 0;
    for (int index = 0; index < TfLite.InterpreterGetInputTensorCount(interpreter); index++)
        size += TfLite.TensorByteSize(TfLite.InterpreterGetInputTensor(interpreter, index));
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, (long)size * skipped, SEEK_SET)) give_up(path);
    bool filled = read_inputs(interpreter, file);
    fclose(file);
    return filled;
}

static void describe_output(const Tensor *tensor) {
    begin_message("output");
    add_words(" %s", type_name(tensor));
    for (int axis = 0; axis < TfLite.TensorNumDims(tensor); axis++)
        add_words(" %d", (int)TfLite.TensorDim(tensor, axis));
    end_message();
}

static bool write_outputs(const Interpreter *interpreter, FILE *file, const char *path) {
    for (int index = 0; index < TfLite.InterpreterGetOutputTensorCount(interpreter); index++) {
        const Tensor *tensor = TfLite.InterpreterGetOutputTensor(interpreter, index);
        size_t size = TfLite.TensorByteSize(tensor);
        if (!is_plain(tensor, "output", index)) return false;
        if (size && (fwrite(TfLite.TensorData(tensor), size, 1, file) != 1 || fflush(file)))
            give_up(path);
        describe_output(tensor);
    }
    return true;
}

static bool save_outputs(const Interpreter *interpreter, const char *path, bool append) {
    FILE *file = fopen(path, append ? "ab" : "wb");
    if (!file) give_up(path);
    bool saved = write_outputs(interpreter, file, path);
    if (fclose(file)) give_up(path);
    return saved;
}

#endif

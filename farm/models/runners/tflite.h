/* The part of TFLite's C interface that the runner uses, looked up in a library at run time.
 *
 * TFLite adds fields only at the end of these structures. Each is declared as far as the runner
 * reads it, so the same declarations fit old and new versions. */
#ifndef FARM_TFLITE_H
#define FARM_TFLITE_H

#include <dlfcn.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

enum { TFLITE_OK = 0, CUSTOM_OPERATOR = 32, DELEGATE_OPERATOR = 51, ALLOW_DYNAMIC_TENSORS = 1 };

typedef struct Model Model;
typedef struct Options Options;
typedef struct Interpreter Interpreter;
typedef struct Tensor Tensor;
typedef struct Context Context;
typedef struct Delegate Delegate;

typedef struct {
    int size;
    int data[];
} IntArray;

typedef struct {
    IntArray *inputs;
    IntArray *outputs;
} Node;

/* TfLiteRegistration */
typedef struct {
    void *functions[5];
    int32_t builtin_code;
    const char *custom_name;
    int version;
} Kernel;

struct Context {
    size_t tensor_count;
    int (*get_plan)(Context *, IntArray **);
    void *unused[5];
    int (*get_node)(Context *, int, Node **, Kernel **);
};

struct Delegate {
    void *data;
    int (*prepare)(Context *, Delegate *);
    void *buffer_functions[3];
    int64_t flags;
    void *later_fields[8]; /* TFLite reads this structure, so what it has added must be null. */
};

/* TfLiteOpaqueDelegatePlugin. An opaque delegate is a Delegate too, made by TFLite itself. */
typedef struct {
    Delegate *(*create)(const void *settings);
    void (*destroy)(Delegate *);
} OpaquePlugin;

/* TfLiteStableDelegate */
typedef struct {
    const char *abi_version;
    const char *name;
    const char *version;
    const OpaquePlugin *plugin;
} StableDelegate;

typedef void Reporter(void *, const char *, va_list);
typedef const Kernel *FindBuiltin(void *, int code, int version);
typedef const Kernel *FindCustom(void *, const char *name, int version);

#define TFLITE_FUNCTIONS(F)                                                                    \
    F(const char *, Version, (void))                                                           \
    F(Model *, ModelCreateFromFile, (const char *))                                            \
    F(void, ModelDelete, (Model *))                                                            \
    F(Options *, InterpreterOptionsCreate, (void))                                             \
    F(void, InterpreterOptionsDelete, (Options *))                                             \
    F(void, InterpreterOptionsAddDelegate, (Options *, Delegate *))                            \
    F(void, InterpreterOptionsSetErrorReporter, (Options *, Reporter *, void *))               \
    F(void, InterpreterOptionsSetNumThreads, (Options *, int32_t))                             \
    F(void, InterpreterOptionsSetOpResolver, (Options *, FindBuiltin *, FindCustom *, void *)) \
    F(Interpreter *, InterpreterCreate, (const Model *, const Options *))                      \
    F(void, InterpreterDelete, (Interpreter *))                                                \
    F(int, InterpreterAllocateTensors, (Interpreter *))                                        \
    F(int, InterpreterInvoke, (Interpreter *))                                                 \
    F(int32_t, InterpreterGetInputTensorCount, (const Interpreter *))                          \
    F(int32_t, InterpreterGetOutputTensorCount, (const Interpreter *))                         \
    F(Tensor *, InterpreterGetInputTensor, (const Interpreter *, int32_t))                     \
    F(const Tensor *, InterpreterGetOutputTensor, (const Interpreter *, int32_t))              \
    F(int, TensorType, (const Tensor *))                                                       \
    F(int32_t, TensorNumDims, (const Tensor *))                                                \
    F(int32_t, TensorDim, (const Tensor *, int32_t))                                           \
    F(size_t, TensorByteSize, (const Tensor *))                                                \
    F(void *, TensorData, (const Tensor *))

static struct {
#define DECLARE(result, name, parameters) result(*name) parameters;
    TFLITE_FUNCTIONS(DECLARE)
#undef DECLARE
    void *library;
} TfLite;

/* ISO C has no cast from dlsym's result to a function. */
#define LOOK_UP(function, library, name) (*(void **)&(function) = dlsym(library, name))

/* Returns what went wrong, or NULL. */
static const char *load_tflite(const char *path) {
    /* Global, for a delegate that leaves TFLite's symbols to the program that loads it. */
    TfLite.library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!TfLite.library) return dlerror();
#define REQUIRE(result, name, parameters) \
    if (!LOOK_UP(TfLite.name, TfLite.library, "TfLite" #name)) return dlerror();
    TFLITE_FUNCTIONS(REQUIRE)
#undef REQUIRE
    return NULL;
}

#endif

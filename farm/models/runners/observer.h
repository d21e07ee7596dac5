/* A delegate that takes no operator. TFLite's C API shows a graph's nodes to delegates alone.
 *
 * It also keeps default delegates such as XNNPACK out, for which the C API has no switch. In some
 * libraries they come with the built-in resolver. So one interpreter, which never runs, is made
 * with that resolver, and lends the kernels that it found to a second through one of ours. */
#ifndef FARM_OBSERVER_H
#define FARM_OBSERVER_H

#include <stdlib.h>
#include <string.h>

#include "tflite.h"

typedef struct {
    Delegate delegate;
    Context *main_graph;
    /* TFLite takes these functions out of the context once a delegate is prepared. */
    Context functions;
    const Kernel **kernels;
    size_t kernel_count;
} Observer;

/* Called for each subgraph, the main one first. */
static int observe(Context *context, Delegate *delegate) {
    Observer *observer = delegate->data;
    IntArray *plan;
    if (!observer->main_graph) {
        observer->main_graph = context;
        observer->functions = *context;
    }
    if (context->get_plan(context, &plan) != TFLITE_OK) return !TFLITE_OK;

    size_t room = observer->kernel_count + (size_t)plan->size + 1;
    const Kernel **kernels = realloc(observer->kernels, room * sizeof *kernels);
    if (!kernels) return !TFLITE_OK;
    observer->kernels = kernels;
    for (int step = 0; step < plan->size; step++) {
        Node *node;
        Kernel *kernel;
        if (context->get_node(context, plan->data[step], &node, &kernel) != TFLITE_OK)
            return !TFLITE_OK;
        kernels[observer->kernel_count++] = kernel;
    }
    return TFLITE_OK;
}

/* The observer must start as zeros, and outlive the interpreter. */
static void attach_observer(Observer *observer, Options *options) {
    observer->delegate.data = observer;
    observer->delegate.prepare = observe;
    observer->delegate.flags = ALLOW_DYNAMIC_TENSORS; /* Or the graph would become immutable. */
    TfLite.InterpreterOptionsAddDelegate(options, &observer->delegate);
}

/* The main graph's next node that stands for delegated operators, or NULL. Start with step 0. */
static const Node *next_partition(const Observer *observer, int *step) {
    IntArray *plan;
    Context *graph = observer->main_graph;
    if (!graph || observer->functions.get_plan(graph, &plan) != TFLITE_OK) return NULL;
    while (*step < plan->size) {
        Node *node;
        Kernel *kernel;
        int status = observer->functions.get_node(graph, plan->data[(*step)++], &node, &kernel);
        if (status == TFLITE_OK && kernel->builtin_code == DELEGATE_OPERATOR) return node;
    }
    return NULL;
}

static const Kernel *find_builtin(void *lender, int code, int version) {
    static const struct {
        Kernel kernel;
        void *later_fields[16];
    } never_run;
    const Observer *observer = lender;
    for (size_t index = 0; index < observer->kernel_count; index++) {
        const Kernel *kernel = observer->kernels[index];
        if (kernel->builtin_code == code && kernel->version == version) return kernel;
    }
    /* A cut model lists operators that no node uses, and TFLite wants a kernel for each. */
    return &never_run.kernel;
}

static const Kernel *find_custom(void *lender, const char *name, int version) {
    const Observer *observer = lender;
    for (size_t index = 0; index < observer->kernel_count; index++) {
        const Kernel *kernel = observer->kernels[index];
        if (kernel->builtin_code == CUSTOM_OPERATOR && kernel->version == version &&
            kernel->custom_name && !strcmp(kernel->custom_name, name))
            return kernel;
    }
    return NULL;
}

#endif

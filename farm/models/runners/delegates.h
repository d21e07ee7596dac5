/* Making the delegate under test. */
#ifndef FARM_DELEGATES_H
#define FARM_DELEGATES_H

#include "messages.h"
#include "tflite.h"

typedef struct {
    const char *name; /* `none`, `xnnpack` or a library's path. */
    char **keys;
    char **values;
    size_t option_count;
} Request;

typedef struct {
    Delegate *delegate;
    void (*destroy)(Delegate *);
} Plugin;

static bool create_xnnpack(Plugin *plugin) {
    Delegate *(*create)(const void *options);
    if (!LOOK_UP(create, TfLite.library, "TfLiteXNNPackDelegateCreate") ||
        !LOOK_UP(plugin->destroy, TfLite.library, "TfLiteXNNPackDelegateDelete"))
        return failed("the bundle's TFLite library has no XNNPACK: it does not export "
                      "TfLiteXNNPackDelegateCreate. Build it with XNNPACK, or set `delegate` "
                      "to another.");
    plugin->delegate = create(NULL);
    return plugin->delegate || failed("XNNPACK cannot start on this processor");
}

static bool create_external(Plugin *plugin, const Request *request) {
    Delegate *(*create)(char **keys, char **values, size_t, void (*)(const char *));
    /* It stays loaded: a delegate may leave threads behind. */
    void *library = dlopen(request->name, RTLD_NOW);
    if (!library || !LOOK_UP(create, library, "tflite_plugin_create_delegate") ||
        !LOOK_UP(plugin->destroy, library, "tflite_plugin_destroy_delegate"))
        return failed("%s", dlerror());
    plugin->delegate = create(request->keys, request->values, request->option_count, complain);
    return plugin->delegate || refused();
}

static bool create_delegate(Plugin *plugin, const Request *request) {
    if (!strcmp(request->name, "none")) return true;
    enter_stage("create");
    if (!strcmp(request->name, "xnnpack")) return create_xnnpack(plugin);
    return create_external(plugin, request);
}

#endif

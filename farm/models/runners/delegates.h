/* Making the delegate under test. */
#ifndef FARM_DELEGATES_H
#define FARM_DELEGATES_H

#include <stdlib.h>
#include <string.h>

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
    unsigned char *settings; /* An opaque delegate may read them for as long as it lives. */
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

static bool create_opaque(Plugin *plugin, void *library, const char *hex) {
    const StableDelegate *stable = dlsym(library, "TFL_TheStableDelegate");
    if (!stable) return failed("%s", dlerror());
    if (strncmp(stable->abi_version, "1.", 2))
        return failed("the delegate has version %s of TFLite's stable ABI, and the runner knows 1",
                      stable->abi_version);
    size_t size = strlen(hex) / 2;
    uint32_t root;
    if (size < sizeof root) return failed("tflite-settings is no flatbuffer");
    if (!(plugin->settings = calloc(size, 1))) return failed("no memory for the settings");
    for (size_t at = 0; at < size; at++) {
        char digits[] = {hex[2 * at], hex[2 * at + 1], 0};
        plugin->settings[at] = (unsigned char)strtoul(digits, NULL, 16);
    }
    /* It takes the root table, whose offset a flatbuffer begins with. */
    memcpy(&root, plugin->settings, sizeof root);
    plugin->destroy = stable->plugin->destroy;
    plugin->delegate = stable->plugin->create(plugin->settings + root);
    return plugin->delegate || refused();
}

static bool create_external(Plugin *plugin, const Request *request) {
    Delegate *(*create)(char **keys, char **values, size_t, void (*)(const char *));
    /* It stays loaded: a delegate may leave threads behind. */
    void *library = dlopen(request->name, RTLD_NOW);
    if (!library) return failed("%s", dlerror());
    if (request->option_count == 1 && !strcmp(request->keys[0], "tflite-settings"))
        return create_opaque(plugin, library, request->values[0]);
    if (!LOOK_UP(create, library, "tflite_plugin_create_delegate") ||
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

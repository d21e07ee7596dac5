// The layout of TFLite's stable delegate ABI, for which Debian has no header.
#pragma once

#include <tensorflow/lite/c/common.h>

#define TFL_STABLE_DELEGATE_ABI_VERSION "1.0.0"

struct TfLiteOpaqueDelegatePlugin {
  TfLiteOpaqueDelegate *(*create)(const void *settings);
  void (*destroy)(TfLiteOpaqueDelegate *);
  int (*last_error)(TfLiteOpaqueDelegate *);
};

struct TfLiteStableDelegate {
  const char *abi_version, *name, *version;
  const TfLiteOpaqueDelegatePlugin *plugin;
};

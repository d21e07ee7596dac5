// Debian's library has TFLite's registry of delegates, but its header needs files that no package
// has. This declares the part that the opaque delegate uses.
#pragma once

#include <tensorflow/lite/c/common.h>

#include <functional>
#include <memory>
#include <string>

namespace tflite {

struct TFLiteSettings;

namespace delegates {

using TfLiteDelegatePtr = std::unique_ptr<TfLiteDelegate, void (*)(TfLiteDelegate *)>;

// The order of these is the library's table of virtual functions.
struct DelegatePluginInterface {
  virtual TfLiteDelegatePtr Create() = 0;
  virtual int GetDelegateErrno(TfLiteDelegate *) = 0;
  virtual ~DelegatePluginInterface() = default;
};

struct DelegatePluginRegistry {
  using Factory = std::function<std::unique_ptr<DelegatePluginInterface>(const TFLiteSettings &)>;

  struct Register {
    Register(const std::string &name, Factory);
  };
};

}  // namespace delegates
}  // namespace tflite

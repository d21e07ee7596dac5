// A libOpenCL.so that lets Arm's Compute Library use Mesa's rusticl on llvmpipe. It is linked to
// the real libOpenCL.so.1, which answers every other call.
#include <dlfcn.h>

#include <cstddef>
#include <cstdint>

namespace {

constexpr uint64_t kAnyDeviceType = 0xFFFFFFFF;
constexpr uint32_t kNonUniformWorkGroupSupport = 0x1065;

template <typename Function>
Function *Real(Function &, const char *name) {
  return reinterpret_cast<Function *>(dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name));
}

}  // namespace

// The library asks for a GPU, and llvmpipe is a CPU.
extern "C" int clGetDeviceIDs(void *platform, uint64_t, uint32_t room, void *ids, uint32_t *count) {
  return Real(clGetDeviceIDs, __func__)(platform, kAnyDeviceType, room, ids, count);
}

// It refuses a device without non-uniform work groups.
extern "C" int clGetDeviceInfo(void *device, uint32_t key, size_t room, void *value, size_t *size) {
  int status = Real(clGetDeviceInfo, __func__)(device, key, room, value, size);
  if (key == kNonUniformWorkGroupSupport && value) *static_cast<uint32_t *>(value) = 1;
  return status;
}

// No group is uneven where the driver chooses their size.
extern "C" int clEnqueueNDRangeKernel(void *queue, void *kernel, uint32_t dimensions,
                                      const size_t *offset, const size_t *size, const size_t *,
                                      uint32_t waits, const void *wait_for, void *event) {
  return Real(clEnqueueNDRangeKernel, __func__)(queue, kernel, dimensions, offset, size, nullptr,
                                                waits, wait_for, event);
}

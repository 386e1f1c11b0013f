#include "cuda/runtime/driver.hpp"

#include <dlfcn.h>

#include <string>

#include "samebits/error.hpp"

namespace samebits::detail::cuda {
namespace {

driver_calls load_driver() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = library != nullptr ? reinterpret_cast<Function>(dlsym(library, name)) : nullptr;
    if (function == nullptr) throw device_error(std::string("the CUDA driver has no ") + name);
  };
  driver_calls calls{};
  find(calls.device_of_number, "cuDeviceGet");
  find(calls.retain_primary_context, "cuDevicePrimaryCtxRetain");
  find(calls.current_context, "cuCtxGetCurrent");
  find(calls.device_of_current_context, "cuCtxGetDevice");
  find(calls.push_context, "cuCtxPushCurrent_v2");
  find(calls.pop_context, "cuCtxPopCurrent_v2");
  find(calls.describe_pointer, "cuPointerGetAttributes");
  find(calls.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  find(calls.context_of_stream, "cuStreamGetCtx");
  find(calls.id_of_context, "cuCtxGetId");
#if CUDA_VERSION >= 12040
  calls.resources_of_context =
      reinterpret_cast<decltype(calls.resources_of_context)>(dlsym(library, "cuCtxGetDevResource"));
#endif
  return calls;
}

}  // namespace

const driver_calls& driver() {
  static const driver_calls calls = load_driver();
  return calls;
}

}  // namespace samebits::detail::cuda

#include "driver/real.hpp"

#include <dlfcn.h>

namespace samebits::driver {
namespace {

const char* name_of(CUresult status) {
  const char* name = "an unknown error";
  return SAMEBITS_REAL(cuGetErrorName)(status, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

}  // namespace

void* real_address(const char* name) {
  // This library depends on the real driver by that name, so it is loaded already.
  static void* const driver = dlopen("libsamebits_real_cuda.so", RTLD_NOW);
  return driver == nullptr ? nullptr : dlsym(driver, name);
}

driver_error::driver_error(CUresult status) : runtime_error(name_of(status)) {}

working_in::working_in(CUcontext context) {
  SAMEBITS_REAL(cuThreadExchangeStreamCaptureMode)(&mode_);
  CUcontext current = nullptr;
  SAMEBITS_REAL(cuCtxGetCurrent)(&current);
  is_pushed_ =
      context != nullptr && current != context && SAMEBITS_REAL(cuCtxPushCurrent)(context) == CUDA_SUCCESS;
}

working_in::~working_in() {
  CUcontext popped = nullptr;
  if (is_pushed_) SAMEBITS_REAL(cuCtxPopCurrent)(&popped);
  SAMEBITS_REAL(cuThreadExchangeStreamCaptureMode)(&mode_);
}

}  // namespace samebits::driver

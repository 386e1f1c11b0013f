// The few things that CUDA's runtime cannot do, or not without starting a context on GPU 0. The driver is
// loaded when it is first needed, so the library also runs where there is none.
#pragma once

#include <cuda.h>

namespace samebits::detail::cuda {

struct driver_calls {
  decltype(&cuDeviceGet) device_of_number;
  decltype(&cuDevicePrimaryCtxRetain) retain_primary_context;
  decltype(&cuCtxGetCurrent) current_context;
  CUresult (*device_of_current_context)(CUdevice*);
  decltype(&cuCtxPushCurrent) push_context;
  decltype(&cuCtxPopCurrent) pop_context;
  decltype(&cuPointerGetAttributes) describe_pointer;
  decltype(&cuThreadExchangeStreamCaptureMode) exchange_capture_mode;
  decltype(&cuStreamGetCtx) context_of_stream;
  decltype(&cuCtxGetId) id_of_context;
#if CUDA_VERSION >= 12040
  // Null if the driver is too old to have green contexts.
  decltype(&cuCtxGetDevResource) resources_of_context;
#endif
};

// Only once the runtime has found a GPU.
const driver_calls& driver();

}  // namespace samebits::detail::cuda

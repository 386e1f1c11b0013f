// Starting kernels. CUDA's runtime learns a kernel's parameters from nvcc; here they are bound at the call.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <tuple>

namespace samebits::emulator {

// Each thread calls `body`. `kernel` says whose attributes apply, and may be null.
cudaError_t launch_body(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> body);

// Queues host code that stands in for a library's kernels.
cudaError_t run_in_stream(cudaStream_t stream, std::function<void()> work);

// For cudaLaunchKernelEx.
template <class... Parameters, class... Arguments>
cudaError_t launch(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                   const Arguments&... arguments) {
  return launch_body(*config, reinterpret_cast<const void*>(kernel),
                     [kernel, values = std::tuple<std::decay_t<Parameters>...>(arguments...)] {
                       std::apply(kernel, values);
                     });
}

// What translate.sed makes of kernel<<<...>>>(...). `call` passes its arguments on to the kernel.
template <class Call>
struct chevrons {
  Call call;

  auto operator()(dim3 grid, dim3 block, std::size_t shared_bytes = 0, cudaStream_t stream = nullptr) const {
    return [=, call = call](auto... arguments) {
      launch_body({grid, block, shared_bytes, stream, nullptr, 0}, nullptr, [=] { call(arguments...); });
    };
  }
};

}  // namespace samebits::emulator

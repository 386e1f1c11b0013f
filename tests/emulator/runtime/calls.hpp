// What every call of the emulated runtime shares: one lock, the thread's context, and errors.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <functional>

// The primary context, or a green one, which has only some of the multiprocessors.
struct CUctx_st {
  unsigned long long id;
  int multiprocessors;
};

namespace samebits::emulator {

// Null on a thread that has none.
CUctx_st* current_context();

// Ends the call with this error unless the condition holds.
void require(bool condition, cudaError_t error);

// Runs a call's body under the lock, and returns what it throws. The driver numbers its errors as the runtime
// does. After a kernel has failed, every call fails, as on a GPU.
CUresult driver_call(const std::function<void()>& body);

// The same, but it notes the thread's last error, and gives a thread without a context the primary one.
cudaError_t runtime_call(const std::function<void()>& body);

}  // namespace samebits::emulator

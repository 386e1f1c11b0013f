// A few of the GPU's multiprocessors as a context of their own, with a stream in it.
#pragma once

#include <cuda.h>

#include "bulk/cuda_stream.hpp"

namespace samebits::test {

class green_context {
 public:
  explicit green_context(unsigned multiprocessors) {
    CUdevice device = 0;
    CUdevResource whole{};
    CUdevResource part{};
    unsigned parts = 1;
    CUdevResourceDesc description = nullptr;
    SAMEBITS_CALL_DRIVER(cuDeviceGet, &device, 0);
    SAMEBITS_CALL_DRIVER(cuDeviceGetDevResource, device, &whole, CU_DEV_RESOURCE_TYPE_SM);
    SAMEBITS_CALL_DRIVER(cuDevSmResourceSplitByCount, &part, &parts, &whole, nullptr, 0, multiprocessors);
    SAMEBITS_CALL_DRIVER(cuDevResourceGenerateDesc, &description, &part, 1);
    SAMEBITS_CALL_DRIVER(cuGreenCtxCreate, &green_, description, device, CU_GREEN_CTX_DEFAULT_STREAM);
    SAMEBITS_CALL_DRIVER(cuGreenCtxStreamCreate, &stream_, green_, CU_STREAM_NON_BLOCKING, 0);
  }
  // NOLINTNEXTLINE(bugprone-exception-escape): a driver that cannot undo this should end the test.
  ~green_context() {
    CUcontext left = nullptr;
    cudaStreamSynchronize(stream_);
    cudaStreamDestroy(stream_);
    if (is_current_) SAMEBITS_CALL_DRIVER(cuCtxPopCurrent, &left);
    SAMEBITS_CALL_DRIVER(cuGreenCtxDestroy, green_);
  }
  green_context(const green_context&) = delete;
  green_context& operator=(const green_context&) = delete;

  // On this thread, until it is destroyed.
  void make_current() {
    CUcontext context = nullptr;
    SAMEBITS_CALL_DRIVER(cuCtxFromGreenCtx, &context, green_);
    SAMEBITS_CALL_DRIVER(cuCtxPushCurrent, context);
    is_current_ = true;
  }

  cudaStream_t stream() const { return stream_; }

 private:
  CUgreenCtx green_ = nullptr;
  cudaStream_t stream_ = nullptr;
  bool is_current_ = false;
};

}  // namespace samebits::test

// The one device, its contexts, and errors.
#include <cuda.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <string>
#include <utility>

#include "machine/block.hpp"
#include "machine/card.hpp"
#include "runtime/calls.hpp"

namespace samebits::emulator {
namespace {

std::recursive_mutex device_lock;
// Why a kernel failed. Never destroyed, like all state here, since the library calls CUDA as the process
// ends.
std::string& failure = *new std::string;

thread_local cudaError_t last_error = cudaSuccess;

constexpr int most_stacked_contexts = 16;
thread_local CUctx_st* context_stack[most_stacked_contexts];
thread_local int stacked_contexts = 0;

CUctx_st* primary_context() {
  static CUctx_st primary{1, chosen_card().multiprocessors};
  return &primary;
}

// CUDA does not survive a fork.
bool is_forked() {
  static const pid_t first_user = getpid();
  return getpid() != first_user;
}

cudaError_t noted(cudaError_t error) { return error == cudaSuccess ? error : last_error = error; }

}  // namespace

CUctx_st* current_context() { return stacked_contexts == 0 ? nullptr : context_stack[stacked_contexts - 1]; }

void require(bool condition, cudaError_t error) {
  if (!condition) throw error;
}

CUresult driver_call(const std::function<void()>& body) {
  if (is_forked()) return CUDA_ERROR_NOT_INITIALIZED;
  const std::scoped_lock guard(device_lock);
  try {
    if (failure.empty()) body();
  } catch (const cudaError_t error) {
    return static_cast<CUresult>(error);
  } catch (const kernel_failure& error) {
    failure = error.what();
    std::fprintf(stderr, "The emulated GPU stopped: %s\n", error.what());
  }
  return failure.empty() ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED;
}

cudaError_t runtime_call(const std::function<void()>& body) {
  if (current_context() == nullptr) cuCtxPushCurrent(primary_context());
  return noted(static_cast<cudaError_t>(driver_call(body)));
}

}  // namespace samebits::emulator

using namespace samebits::emulator;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorLaunchFailure) return failure.c_str();
  thread_local std::string text;
  return (text = "cudaError_t " + std::to_string(error)).c_str();
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = is_forked() ? 0 : 1;
  return noted(is_forked() ? cudaErrorInitializationError : cudaSuccess);
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return runtime_call([&] { require(device == 0, cudaErrorInvalidDevice); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* found, int /*device*/) {
  const card& gpu = chosen_card();
  *found = {};
  std::snprintf(found->name, sizeof(found->name), "emulated %s", gpu.name.data());
  found->major = gpu.architecture / 10;
  found->minor = gpu.architecture % 10;
  found->multiProcessorCount = gpu.multiprocessors;
  found->sharedMemPerBlockOptin = gpu.shared_bytes_per_block;
  found->l2CacheSize = gpu.cache_bytes;
  found->totalGlobalMem = memory_bytes;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  if (attribute == cudaDevAttrMemoryPoolsSupported) {
    *value = chosen_card().has_memory_pools ? 1 : 0;
  } else if (attribute == cudaDevAttrSingleToDoublePrecisionPerfRatio) {
    *value = chosen_card().float64_slowdown;
  } else if (attribute == cudaDevAttrMultiProcessorCount) {
    *value = chosen_card().multiprocessors;
  } else {
    return noted(cudaErrorNotSupported);
  }
  return cudaSuccess;
}

CUresult cuDeviceGet(CUdevice* device, int number) {
  *device = number;
  return number == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  *context = primary_context();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current_context();
  return is_forked() ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = 0;
  return current_context() != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  *id = context->id;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (is_forked() || stacked_contexts == most_stacked_contexts) return CUDA_ERROR_NOT_INITIALIZED;
  context_stack[stacked_contexts++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (stacked_contexts == 0) return CUDA_ERROR_INVALID_CONTEXT;
  *context = context_stack[--stacked_contexts];
  return CUDA_SUCCESS;
}

// Finding the driver's functions by name, and green contexts.
#include <cuda.h>

#include <atomic>
#include <map>
#include <string_view>

#include "machine/card.hpp"
#include "runtime/calls.hpp"
#include "runtime/stream.hpp"

using namespace samebits::emulator;

struct CUgreenCtx_st : CUctx_st {};

CUresult cuDeviceGetDevResource(CUdevice /*device*/, CUdevResource* whole, CUdevResourceType /*type*/) {
  whole->sm.smCount = chosen_card().multiprocessors;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource* part, CUdevResourceType /*type*/) {
  part->sm.smCount = context->multiprocessors;
  return CUDA_SUCCESS;
}

namespace {

CUresult split_off(CUdevResource* part, unsigned* parts, const CUdevResource* /*whole*/,
                   CUdevResource* /*rest*/, unsigned /*flags*/, unsigned multiprocessors) {
  *parts = 1;
  part->sm.smCount = multiprocessors;
  return CUDA_SUCCESS;
}

// A description is only the address of its resource.
CUresult describe(CUdevResourceDesc* description, CUdevResource* part, unsigned /*parts*/) {
  *description = reinterpret_cast<CUdevResourceDesc>(part);
  return CUDA_SUCCESS;
}

CUresult make_green(CUgreenCtx* made, CUdevResourceDesc description, CUdevice /*device*/,
                    unsigned /*flags*/) {
  static std::atomic<unsigned long long> last_id = 1;
  *made = new CUgreenCtx_st{
      {++last_id, static_cast<int>(reinterpret_cast<CUdevResource*>(description)->sm.smCount)}};
  return CUDA_SUCCESS;
}

CUresult destroy_green(CUgreenCtx green) {
  delete green;
  return CUDA_SUCCESS;
}

CUresult context_of_green(CUcontext* context, CUgreenCtx green) {
  *context = green;
  return CUDA_SUCCESS;
}

CUresult make_green_stream(CUstream* stream, CUgreenCtx green, unsigned flags, int /*priority*/) {
  return driver_call([&] { *stream = &new_stream(green, flags); });
}

template <class Function>
void* entry(Function* function) {
  return reinterpret_cast<void*>(function);
}

void* driver_function(std::string_view name) {
  if (name.ends_with("_v2")) name.remove_suffix(3);
  const std::map<std::string_view, void*> functions{
      {"cuCtxFromGreenCtx", entry(context_of_green)},
      {"cuCtxGetCurrent", entry(cuCtxGetCurrent)},
      {"cuCtxGetDevResource", entry(cuCtxGetDevResource)},
      {"cuCtxGetDevice", entry(cuCtxGetDevice)},
      {"cuCtxGetId", entry(cuCtxGetId)},
      {"cuCtxPopCurrent", entry(cuCtxPopCurrent)},
      {"cuCtxPushCurrent", entry(cuCtxPushCurrent)},
      {"cuDevResourceGenerateDesc", entry(describe)},
      {"cuDevSmResourceSplitByCount", entry(split_off)},
      {"cuDeviceGet", entry(cuDeviceGet)},
      {"cuDeviceGetDevResource", entry(cuDeviceGetDevResource)},
      {"cuDevicePrimaryCtxRetain", entry(cuDevicePrimaryCtxRetain)},
      {"cuGreenCtxCreate", entry(make_green)},
      {"cuGreenCtxDestroy", entry(destroy_green)},
      {"cuGreenCtxStreamCreate", entry(make_green_stream)},
      {"cuPointerGetAttributes", entry(cuPointerGetAttributes)},
      {"cuStreamGetCtx", entry(cuStreamGetCtx)},
      {"cuThreadExchangeStreamCaptureMode", entry(cuThreadExchangeStreamCaptureMode)}};
  return functions.contains(name) ? functions.at(name) : nullptr;
}

}  // namespace

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*result*/) {
  return runtime_call([&] { *function = driver_function(name); });
}

// The library's driver.cpp is compiled to call these two in place of dlopen and dlsym.
extern "C" void* emulated_dlopen(const char* /*file*/, int /*mode*/) { return entry(driver_function); }
extern "C" void* emulated_dlsym(void* /*library*/, const char* name) { return driver_function(name); }

// A CUDA driver that runs nothing. It keeps each image of PTX that it is given, and logs what is launched, in
// the folder that MOCK_FOLDER names. A function that is missing here is one that an older driver might lack.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <string>

namespace {

struct module {
  bool is_copy;
};

struct function {
  module* owner;
  std::string name;
};

std::mutex lock;
std::map<CUdeviceptr, std::size_t> allocations;
CUdeviceptr next_address = 0x7000'0000'0000;
auto* const the_context = reinterpret_cast<CUcontext>(1);

std::string path_of(const std::string& name) { return std::getenv("MOCK_FOLDER") + ("/" + name); }

int setting(const char* name, int usual) {
  return std::getenv(name) != nullptr ? std::atoi(std::getenv(name)) : usual;
}

CUresult log(const std::string& line) {
  const std::lock_guard held(lock);
  std::ofstream(path_of("log"), std::ios::app) << line << '\n';
  return CUDA_SUCCESS;
}

std::string number_of(CUstream stream) { return std::to_string(reinterpret_cast<std::uintptr_t>(stream)); }

CUresult launched(CUfunction handle, CUstream stream) {
  const auto* const one = reinterpret_cast<function*>(handle);
  return log("launch " + std::string(one->owner->is_copy ? "copy of " : "") + one->name + " on " +
             number_of(stream));
}

template <class T, class Value>
CUresult give(T* place, Value value) {
  if (place != nullptr) *place = (T)value;
  return CUDA_SUCCESS;
}

}  // namespace

// clang-format off
extern "C" {
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return give(version, setting("MOCK_DRIVER", 13000)); }
CUresult cuGetErrorName(CUresult, const char** name) { return give(name, "a mock error"); }
CUresult cuGetProcAddress(const char* name, void** found, int, cuuint64_t, CUdriverProcAddressQueryResult*) {
  Dl_info self;
  dladdr(&lock, &self);
  return give(found, dlsym(dlopen(self.dli_fname, RTLD_NOW), name));
}
CUresult cuCtxGetCurrent(CUcontext* context) { return give(context, the_context); }
CUresult cuCtxGetId(CUcontext, unsigned long long* number) { return give(number, 1); }
CUresult cuCtxGetDevice(CUdevice* device) { return give(device, 0); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  const int architecture = setting("MOCK_ARCHITECTURE", 90);
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return give(value, architecture / 10);
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return give(value, architecture % 10);
  return give(value, which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? 100 : 0);
}

CUresult cuModuleLoadData(CUmodule* handle, const void*) { return give(handle, new module{false}); }
// Only the stand-in loads through this one.
CUresult cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned, CUjit_option*, void**) {
  const std::string text = static_cast<const char*>(image);
  std::ofstream(path_of(std::to_string(std::hash<std::string>()(text)) + ".ptx")) << text;
  return setting("MOCK_REFUSES_COPIES", 0) != 0 ? CUDA_ERROR_INVALID_PTX : give(handle, new module{true});
}
CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }
CUresult cuModuleGetFunction(CUfunction* handle, CUmodule owner, const char* name) { return give(handle, new function{reinterpret_cast<module*>(owner), name}); }
CUresult cuModuleGetGlobal(CUdeviceptr* address, std::size_t* bytes, CUmodule, const char*) {
  give(bytes, 8);
  return give(address, next_address += 4096);
}
CUresult cuFuncGetModule(CUmodule* owner, CUfunction handle) { return give(owner, reinterpret_cast<function*>(handle)->owner); }
CUresult cuFuncGetName(const char** name, CUfunction handle) { return give(name, reinterpret_cast<function*>(handle)->name.c_str()); }
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction) {
  if (which == CU_FUNC_ATTRIBUTE_PTX_VERSION || which == CU_FUNC_ATTRIBUTE_BINARY_VERSION) return give(value, setting("MOCK_ARCHITECTURE", 90));
  return give(value, which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK || which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? 1024 : 0);
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int, std::size_t) { return give(blocks, 4); }
CUresult cuLaunchKernel(CUfunction handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream stream, void**, void**) { return launched(handle, stream); }
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction handle, void**, void**) { return launched(handle, config->hStream); }

CUresult cuStreamCreate(CUstream* stream, unsigned) { return give(stream, 99L); }
CUresult cuStreamGetCtx(CUstream, CUcontext* context) { return give(context, the_context); }
CUresult cuStreamGetId(CUstream stream, unsigned long long* number) { return give(number, stream); }
CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) { return give(status, CU_STREAM_CAPTURE_STATUS_NONE); }
CUresult cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }
// An event is the stream that last recorded it, and never completes.
CUresult cuEventCreate(CUevent* event, unsigned) { return give(event, new CUstream{}); }
CUresult cuEventRecord(CUevent event, CUstream stream) { return give(reinterpret_cast<CUstream*>(event), stream); }
CUresult cuEventQuery(CUevent) { return CUDA_ERROR_NOT_READY; }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  CUstream other = *reinterpret_cast<CUstream*>(event);
  return other == nullptr ? CUDA_SUCCESS : log(number_of(stream) + " waits for " + number_of(other));
}

CUresult cuMemGetInfo(std::size_t* free_bytes, std::size_t* all_bytes) { return give(free_bytes, *all_bytes = std::size_t{1} << 34); }
CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  const std::lock_guard held(lock);
  if (bytes > std::size_t{1} << 20 && setting("MOCK_IS_FULL", 0) != 0) return CUDA_ERROR_OUT_OF_MEMORY;
  allocations[*address = next_address += 4096] = bytes;
  next_address += bytes;
  return CUDA_SUCCESS;
}
CUresult cuPointerGetAttributes(unsigned, CUpointer_attribute*, void** values, CUdeviceptr address) {
  const std::lock_guard held(lock);
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) return CUDA_SUCCESS;
  give(static_cast<CUdeviceptr*>(values[0]), (--found)->first);
  return give(static_cast<std::size_t*>(values[1]), found->second);
}
CUresult cuMemsetD32Async(CUdeviceptr, unsigned, std::size_t, CUstream) { return CUDA_SUCCESS; }
CUresult cuMemcpyHtoDAsync(CUdeviceptr, const void*, std::size_t, CUstream) { return CUDA_SUCCESS; }
CUresult cuMemHostRegister(void*, std::size_t, unsigned) { return CUDA_SUCCESS; }
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned) { return give(address, memory); }
}
// clang-format on

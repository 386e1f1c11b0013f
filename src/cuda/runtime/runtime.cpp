#include "cuda/runtime/runtime.hpp"

#include <pthread.h>

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <tuple>

#include "cuda/runtime/driver.hpp"
#include "samebits/error.hpp"

namespace samebits::detail::cuda {
namespace {

// Lets one-time set-up run while a stream is being captured.
class outside_capture {
 public:
  outside_capture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~outside_capture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  outside_capture(const outside_capture&) = delete;
  outside_capture& operator=(const outside_capture&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

struct registry {
  std::mutex lock;
  std::map<int, device_state> devices;
  std::set<std::tuple<int, const void*, cudaFuncAttribute>> set_attributes;
  std::deque<fault_report*> free_reports;
  uint64_t last_owner = 0;
};

// Never destroyed: contexts may outlive static destructors.
registry& shared_registry() {
  static auto* const instance = new registry;
  return *instance;
}

std::atomic<bool> opened{false};
// In a forked child the driver no longer answers, and its locks may be held for ever.
[[maybe_unused]] const int closes_in_child = pthread_atfork(nullptr, nullptr, [] { opened = false; });

int attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device), "asking about the GPU");
  return value;
}

void require_a_device() {
  if (!opened && device_count() == 0)
    throw device_error("no CUDA GPU was found, or its driver is missing or too old");
}

device_state describe_device(int number) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, number), "asking about the GPU");
  if (attribute(cudaDevAttrMemoryPoolsSupported, number) == 0) {
    throw device_error(std::string(properties.name) +
                       " has no stream-ordered memory pools, which samebits needs");
  }
  device_state device{
      number,
      properties.name,
      {properties.multiProcessorCount, static_cast<int>(properties.sharedMemPerBlockOptin),
       attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio, number) <= 4, properties.l2CacheSize}};

  if (driver().device_of_number(&device.handle, number) != CUDA_SUCCESS ||
      driver().retain_primary_context(&device.context, device.handle) != CUDA_SUCCESS) {
    throw device_error("CUDA cannot start on " + device.name +
                       ": it is out of memory, or reserved for another process");
  }
  const device_scope scope(device);
  const outside_capture setting_up;
  device.facts.has_clusters = device.overlaps_kernels = kernels_can_overlap();

  cudaMemPoolProps pool{};
  pool.allocType = cudaMemAllocationTypePinned;
  pool.location.type = cudaMemLocationTypeDevice;
  pool.location.id = number;
  check(cudaMemPoolCreate(&device.pool, &pool), "making a memory pool");
  // Scratch is kept between calls, but never so much that other libraries starve.
  uint64_t kept = properties.totalGlobalMem / 8;
  check(cudaMemPoolSetAttribute(device.pool, cudaMemPoolAttrReleaseThreshold, &kept), "making a memory pool");
  return device;
}

void set_once(const device_state& device, const void* kernel, cudaFuncAttribute attribute, int value) {
  registry& known = shared_registry();
  const std::scoped_lock guard(known.lock);
  if (known.set_attributes.contains({device.number, kernel, attribute})) return;
  check(cudaFuncSetAttribute(kernel, attribute, value), "preparing a kernel");
  known.set_attributes.emplace(device.number, kernel, attribute);
}

// Always the device's most, so that threads which launch one kernel at once cannot undercut each other.
void allow_shared_memory(const device_state& device, const void* kernel, const launch_shape& shape) {
  if (shape.shared_bytes > 48 * 1024 - static_shared_bytes)
    set_once(device, kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
             device.facts.shared_bytes - static_shared_bytes);
}

cudaLaunchAttribute overlapping() {
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  return overlap;
}

cudaError_t try_launch(cudaStream_t stream, const void* kernel, const launch_shape& shape,
                       const void** arguments, std::span<cudaLaunchAttribute> attributes) {
  const cudaLaunchConfig_t config{dim3(static_cast<unsigned>(shape.blocks)),
                                  dim3(shape.threads),
                                  static_cast<std::size_t>(shape.shared_bytes),
                                  stream,
                                  attributes.data(),
                                  static_cast<unsigned>(attributes.size())};
  return cudaLaunchKernelExC(&config, kernel, const_cast<void**>(arguments));
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw device_error(std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status));
}

int device_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

int current_device() {
  require_a_device();
  int number = 0;
  check(cudaGetDevice(&number), "asking for the current GPU");
  return number;
}

const device_state& open_device(int number) {
  require_a_device();
  if (number < 0) number = current_device();
  registry& known = shared_registry();
  const std::scoped_lock guard(known.lock);
  if (const auto found = known.devices.find(number); found != known.devices.end()) return found->second;
  if (number >= device_count()) {
    throw device_error("there is no GPU " + std::to_string(number) + "; this machine has " +
                       std::to_string(device_count()));
  }
  const device_state& device = known.devices.emplace(number, describe_device(number)).first->second;
  opened = true;
  return device;
}

bool any_device_is_open() { return opened; }

// cudaSetDevice could not undo itself without starting a context on the earlier device.
device_scope::device_scope(const device_state& device, std::nothrow_t /*unused*/) {
  // Asking for the device of no context is an error, which compute-sanitizer would show to the user.
  CUcontext context = nullptr;
  CUdevice current = -1;
  if (driver().current_context(&context) == CUDA_SUCCESS && context != nullptr &&
      driver().device_of_current_context(&current) == CUDA_SUCCESS && current == device.handle)
    return;
  entered_ = driver().push_context(device.context) == CUDA_SUCCESS;
  failed_ = !entered_;
}

device_scope::device_scope(const device_state& device) : device_scope(device, std::nothrow) {
  if (failed_) throw device_error("CUDA failed while choosing the GPU; a forked process cannot use it");
}

device_scope::~device_scope() {
  CUcontext left = nullptr;
  if (entered_) driver().pop_context(&left);
}

bool queue::is_capturing() const {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &capture), "asking about the stream");
  return capture != cudaStreamCaptureStatusNone;
}

void queue::copy(void* to, const void* from, int64_t bytes) const {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copying GPU memory");
}

void queue::zero(void* memory, int64_t bytes) const {
  if (bytes > 0) check(cudaMemsetAsync(memory, 0, bytes, stream), "clearing GPU memory");
}

void queue::copy_to_host(void* to, const void* from, int64_t bytes) const {
  copy(to, from, bytes);
  wait();
}

void queue::wait() const { check(cudaStreamSynchronize(stream), "waiting for the GPU"); }

void queue::launch(const void* kernel, const launch_shape& shape, const void** arguments,
                   bool may_overlap) const {
  allow_shared_memory(*device, kernel, shape);
  cudaLaunchAttribute overlap = overlapping();
  check(try_launch(stream, kernel, shape, arguments,
                   {&overlap, may_overlap && device->overlaps_kernels ? 1U : 0U}),
        "starting a kernel");
}

bool queue::try_launch_cluster(const void* kernel, const launch_shape& shape, const void** arguments) const {
  if (shape.blocks == 1) {
    launch(kernel, shape, arguments, true);
    return true;
  }
  allow_shared_memory(*device, kernel, shape);
  set_once(*device, kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  cudaLaunchAttribute attributes[] = {overlapping(), {cudaLaunchAttributeClusterDimension}};
  attributes[1].val.clusterDim = {static_cast<unsigned>(shape.blocks), 1, 1};
  if (try_launch(stream, kernel, shape, arguments, attributes) == cudaSuccess) return true;
  cudaGetLastError();
  return false;
}

void queue::launch_together(const void* kernel, launch_shape shape, const void** arguments,
                            bool as_cluster) const {
  if (as_cluster && try_launch_cluster(kernel, shape, arguments)) return;
  allow_shared_memory(*device, kernel, shape);
  // A process may have only some of the multiprocessors.
  for (;; shape.blocks /= 2) {
    const cudaError_t status =
        cudaLaunchCooperativeKernel(kernel, dim3(static_cast<unsigned>(shape.blocks)), dim3(shape.threads),
                                    const_cast<void**>(arguments), shape.shared_bytes, stream);
    if (status != cudaErrorCooperativeLaunchTooLarge || shape.blocks == 1)
      return check(status, "starting a kernel");
    cudaGetLastError();
  }
}

report_lease::report_lease(const device_state& device) {
  registry& known = shared_registry();
  const std::scoped_lock guard(known.lock);
  if (known.free_reports.empty()) {
    constexpr int batch = 1024;
    const device_scope scope(device);
    const outside_capture setting_up;
    void* pinned = nullptr;
    check(cudaHostAlloc(&pinned, batch * sizeof(fault_report), cudaHostAllocPortable | cudaHostAllocMapped),
          "pinning host memory");
    for (int at = 0; at < batch; ++at)
      known.free_reports.push_back(new (static_cast<fault_report*>(pinned) + at) fault_report);
  }
  channel_ = {nullptr, known.free_reports.front(), ++known.last_owner};
  known.free_reports.pop_front();
}

report_lease::~report_lease() {
  registry& known = shared_registry();
  const std::scoped_lock guard(known.lock);
  known.free_reports.push_back(channel_.report);
}

}  // namespace samebits::detail::cuda

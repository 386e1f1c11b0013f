#include "cuda/runtime/runtime.hpp"

#include <pthread.h>

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include "cuda/runtime/driver.hpp"
#include "samebits/error.hpp"

namespace samebits::detail::cuda {
namespace {

struct registry {
  std::mutex lock;
  std::map<int, device_state> devices;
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

cudaMemPool_t make_pool(const device_state& device) {
  cudaMemPoolProps wanted{};
  wanted.allocType = cudaMemAllocationTypePinned;
  wanted.location.type = cudaMemLocationTypeDevice;
  wanted.location.id = device.number;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &wanted), "making a memory pool");
  auto kept = static_cast<uint64_t>(device.kept_bytes);
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept), "making a memory pool");
  return pool;
}

device_state describe_device(int number) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, number), "asking about the GPU");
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
  device.facts.has_clusters = device.overlaps_kernels = kernels_can_overlap();
  // Scratch is kept between calls, but never so much that other libraries starve.
  device.kept_bytes = static_cast<int64_t>(properties.totalGlobalMem / 8);
  if (attribute(cudaDevAttrMemoryPoolsSupported, number) != 0) device.pool = make_pool(device);
  return device;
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
  driver().exchange_capture_mode(&capture_mode_);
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
  driver().exchange_capture_mode(&capture_mode_);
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

// cudaDeviceSynchronize would fail, and ruin the capture, if any stream of the device were being captured,
// and CUDA cannot be asked whether one is. Freeing memory waits for the same work, and leaves captures alone.
void wait_for_device() {
  void* token = nullptr;
  if (cudaMalloc(&token, 1) == cudaSuccess) return check(cudaFree(token), "waiting for the GPU");
  cudaGetLastError();
  check(cudaDeviceSynchronize(), "waiting for the GPU");
}

report_lease::report_lease(const device_state& device) {
  registry& known = shared_registry();
  const std::scoped_lock guard(known.lock);
  if (known.free_reports.empty()) {
    constexpr int batch = 1024;
    const device_scope scope(device);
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

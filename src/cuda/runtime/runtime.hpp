// Devices, streams and memory, with CUDA's failures turned into exceptions.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <new>
#include <string>

#include "core/fault.hpp"
#include "core/plans/gpu_plan.hpp"
#include "samebits/allocator.hpp"

namespace samebits::detail::cuda {

void check(cudaError_t status, const char* doing);

int device_count();
int current_device();

// What is kept for each device from its first use until the process ends.
struct device_state {
  int number = 0;
  std::string name;
  gpu_facts facts;
  int handle = 0;
  CUcontext context = nullptr;
  // Null on a GPU that has no stream-ordered allocator, as some virtual ones do not.
  cudaMemPool_t pool = nullptr;
  // The most unused memory that the library holds on to.
  int64_t kept_bytes = 0;
  bool overlaps_kernels = false;
};

// A negative number means the current device.
const device_state& open_device(int number);
bool any_device_is_open();

// Whether the kernels that the current device runs were compiled for sm_90 or later, and so can wait for each
// other.
bool kernels_can_overlap();

// Makes a device current for a scope. Afterwards the thread has the context that it had, or none.
//
// Meanwhile the thread's capture mode is relaxed. In the default mode, allocating or waiting on one stream
// would ruin the capture of any other.
class device_scope {
 public:
  explicit device_scope(const device_state& device);
  device_scope(const device_state& device, std::nothrow_t /*unused*/);
  ~device_scope();
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;

 private:
  bool entered_ = false;
  bool failed_ = false;
  CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// Waits for every stream of the current device. Only within a device_scope.
void wait_for_device();

struct queue {
  const device_state* device;
  cudaStream_t stream;
  scratch_allocator* lender;

  // From the library's pool.
  std::shared_ptr<void> allocate(int64_t bytes) const;
  // The same for memory that any stream may use, and that may outlive this one. It is retired, not freed.
  std::shared_ptr<void> allocate_for_any_stream(int64_t bytes) const;
  // From the lender, if it gives any.
  std::shared_ptr<void> scratch(int64_t bytes) const;
  bool is_capturing() const;
  void copy(void* to, const void* from, int64_t bytes) const;
  void zero(void* memory, int64_t bytes) const;
  void copy_to_host(void* to, const void* from, int64_t bytes) const;
  void wait() const;
};

// Frees memory only after all work that is queued so far on the device, on whichever stream.
void retire(int device, std::shared_ptr<void> memory, int64_t bytes);
void set_reclaimer(void (*reclaim)());

// A report in pinned host memory, borrowed from a pool because pinning is slow and cannot be captured.
class report_lease {
 public:
  explicit report_lease(const device_state& device);
  ~report_lease();
  report_lease(const report_lease&) = delete;
  report_lease& operator=(const report_lease&) = delete;

  const fault_channel& channel() const { return channel_; }

 private:
  fault_channel channel_;
};

}  // namespace samebits::detail::cuda

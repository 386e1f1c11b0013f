// Devices, streams and memory, with CUDA's failures turned into exceptions.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>

#include "core/fault.hpp"
#include "core/gpu_plan.hpp"

namespace samebits::detail::cuda {

void check(cudaError_t status, const char* doing);

int device_count();

// What is kept for each device from its first use until the process ends.
struct device_state {
  int number = 0;
  std::string name;
  gpu_facts facts;
  cudaMemPool_t pool = nullptr;
  bool overlaps_kernels = false;
};

// A negative number means the current device.
const device_state& open_device(int number);
bool any_device_is_open();

// Whether the kernels that the current device runs were compiled for sm_90 or later, and so can wait for each
// other.
bool kernels_can_overlap();

// Makes a device current for a scope.
class device_scope {
 public:
  explicit device_scope(int number);
  ~device_scope();
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;

 private:
  int previous_ = 0;
  int number_;
};

struct queue {
  const device_state* device;
  cudaStream_t stream;

  std::shared_ptr<void> allocate(int64_t bytes) const;
  void zero(void* memory, int64_t bytes) const;
  void copy_to_host(void* to, const void* from, int64_t bytes) const;
  void wait() const;
  void launch(const void* kernel, const launch_shape& shape, const void** arguments, bool may_overlap) const;
};

// A report in pinned host memory, borrowed from a pool because pinning is slow and cannot be captured.
class report_lease {
 public:
  report_lease();
  ~report_lease();
  report_lease(const report_lease&) = delete;
  report_lease& operator=(const report_lease&) = delete;

  const fault_channel& channel() const { return channel_; }

 private:
  fault_channel channel_;
};

}  // namespace samebits::detail::cuda

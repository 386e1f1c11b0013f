// The shadows of one context. A launch has one to itself from its kernel's start to the end of its settling.
#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "driver/real.hpp"
#include "ptx/device/shadow.hpp"

namespace samebits::driver {

// Memory that a launch may add to.
struct address_range {
  std::uint64_t first = 0;
  std::uint64_t end = 0;

  bool operator==(const address_range&) const = default;
};

struct shadow {
  CUdeviceptr address = 0;
  ptx::shadow_layout layout{};
  // More than its capacity if memory was short.
  std::uint32_t planes_asked = 0;

  // Its latest use, and the targets of all that may not have ended.
  CUevent settled = nullptr;
  unsigned long long stream_id = 0;
  std::thread::id thread;
  std::vector<address_range> targets;
  bool may_signal = false;
};

// A launch's or a graph's use of a shadow.
struct shadow_use {
  CUstream stream = nullptr;
  unsigned long long stream_id = 0;
  std::vector<address_range> targets;
  bool may_signal = false;
};

// The caller holds the context's lock, and has made it current. A shadow that anyone else points to is part
// of a graph, and stays as it is.
class shadows {
 public:
  shadows(CUdevice device, CUstream own_stream) : device_(device), own_stream_(own_stream) {}

  // The stream is made to wait for the shadow, if need be. Throws driver_error.
  std::shared_ptr<shadow> take(std::uint32_t planes, const shadow_use& use);
  void wait_for(const shadow& taken, const shadow_use& use);

  // Launches that add to the same memory are settled in the order of their submission, so that their
  // roundings repeat.
  void wait_for_same_targets(const shadow& taken, const shadow_use& use);
  // That order is itself left to chance if another thread has just submitted one, on another stream.
  bool races_with_another_thread(const shadow_use& use) const;
  // A kernel that may spin on another's count must not see it before that one's adds.
  void wait_for_signals(const shadow_use& use);

  void finish(shadow& taken, const shadow_use& use);

  // Frees the shadows with more than this many planes. Those in use are passed over, or waited for.
  bool free_larger_than(std::uint32_t planes, bool waits);

 private:
  void allocate(shadow& empty, std::uint32_t planes, CUstream stream);
  void release(shadow& full, CUstream stream);

  CUdevice device_;
  CUstream own_stream_;
  CUmemoryPool pool_ = nullptr;
  std::vector<std::shared_ptr<shadow>> all_;
};

}  // namespace samebits::driver

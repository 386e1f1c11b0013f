// Whom an atomic operation is atomic with, and what it orders.
#pragma once

#include <atomic>
#include <cstdint>

namespace samebits {

// Two operations are atomic with each other if each one's scope covers the other's thread. On the host every
// scope means all threads.
enum class thread_scope : std::uint8_t { block, device, system };

struct atomic_options {
  thread_scope scope = thread_scope::device;
  std::memory_order order = std::memory_order_relaxed;
};

}  // namespace samebits

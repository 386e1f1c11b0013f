// Whom an atomic operation is atomic with, and what it orders.
#pragma once

#include "samebits/detail/config.hpp"

#ifndef __CUDACC_RTC__
#include <atomic>
#endif

namespace samebits {

// The standard's orders, under names that NVRTC has too.
#ifdef __CUDACC_RTC__
enum memory_order {
  memory_order_relaxed,
  memory_order_acquire,
  memory_order_release,
  memory_order_acq_rel,
  memory_order_seq_cst
};
#else
using std::memory_order;
using std::memory_order_acq_rel;
using std::memory_order_acquire;
using std::memory_order_relaxed;
using std::memory_order_release;
using std::memory_order_seq_cst;
#endif

// Two operations are atomic with each other if each one's scope covers the other's thread. On the host every
// scope means all threads.
enum class thread_scope : unsigned char { block, device, system };

struct atomic_options {
  thread_scope scope = thread_scope::device;
  memory_order order = memory_order_relaxed;
};

}  // namespace samebits

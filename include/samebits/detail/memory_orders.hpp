// The halves of a memory order. A load can only acquire and a store can only release.
#pragma once

#include "samebits/atomic_options.hpp"

namespace samebits::detail::atomics {

SAMEBITS_INLINE constexpr bool is_relaxed(memory_order order) { return order == memory_order_relaxed; }

SAMEBITS_INLINE constexpr memory_order order_for_load(memory_order order) {
  if (order == memory_order_seq_cst) return order;
  const bool acquires = !is_relaxed(order) && order != memory_order_release;
  return acquires ? memory_order_acquire : memory_order_relaxed;
}

SAMEBITS_INLINE constexpr memory_order order_for_store(memory_order order) {
  if (order == memory_order_seq_cst) return order;
  const bool releases = order == memory_order_release || order == memory_order_acq_rel;
  return releases ? memory_order_release : memory_order_relaxed;
}

}  // namespace samebits::detail::atomics

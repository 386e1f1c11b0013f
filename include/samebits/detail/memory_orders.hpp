// The halves of a memory order. A load can only acquire and a store can only release.
#pragma once

#include "samebits/atomic_options.hpp"
#include "samebits/detail/config.hpp"

namespace samebits::detail::atomics {

SAMEBITS_INLINE constexpr bool is_relaxed(std::memory_order order) {
  return order == std::memory_order_relaxed;
}

SAMEBITS_INLINE constexpr std::memory_order order_for_load(std::memory_order order) {
  if (order == std::memory_order_seq_cst) return order;
  const bool acquires = !is_relaxed(order) && order != std::memory_order_release;
  return acquires ? std::memory_order_acquire : std::memory_order_relaxed;
}

SAMEBITS_INLINE constexpr std::memory_order order_for_store(std::memory_order order) {
  if (order == std::memory_order_seq_cst) return order;
  const bool releases = order == std::memory_order_release || order == std::memory_order_acq_rel;
  return releases ? std::memory_order_release : std::memory_order_relaxed;
}

}  // namespace samebits::detail::atomics

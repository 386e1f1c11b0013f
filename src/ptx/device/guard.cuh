// A guard is a test before a load or store that might touch a target with pending adds. If it does, those
// adds are made at once, with rounding. The access then sees the right value, but the launch is no longer
// exact.
#pragma once

#include "ptx/device/settle.cuh"

namespace samebits::ptx {

// Every thread that adds also sets the mark, or sees it set. Any barrier or fence that orders its add before
// an access then orders the mark too, so a guard may read the mark from the cache.
__device__ __forceinline__ void mark(const shadow& sums, uint64_t address) {
  if (!load_cached(sums.mark(address))) *sums.mark(address) = 1;
}

// Several threads may flush one target at once. Each adds the words that it takes, and waits for the others.
static __device__ __noinline__ void flush(uint64_t shadow_address, uint64_t address, uint32_t bytes) {
  const shadow sums(shadow_address);
  uint32_t* const flushing = &sums.header()->threads_flushing;
  SAMEBITS_NO_UNROLL
  for (int number = 0; number < format_count; ++number) {
    const auto type = static_cast<format>(number);
    // An access is aligned to its size, so it lies in one page.
    const uint32_t newest_plane = sums.newest_plane(page::of(address, type));
    SAMEBITS_NO_UNROLL
    for (uint64_t at = address & ~uint64_t{size_of(type) - 1}; newest_plane != 0 && at < address + bytes;
         at += size_of(type)) {
      double total = 0;
      bool has_words = false;
      for_each_word<true>(
          sums, newest_plane, target_in_page(at, type), [&](int64_t* word, int64_t, int digit) {
            if (!has_words) {
              atomicAdd(flushing, 1);
              sums.note(target_was_seen);
              __threadfence();
            }
            has_words = true;
            total += value_of(static_cast<int64_t>(atomicExch(as_atomic(word), 0)), digit, type);
          });
      if (!has_words) continue;
      add_inexactly(at, type, total);
      __threadfence();
      atomicSub(flushing, 1);
    }
  }
  if (load_coherent(&sums.header()->troubles) == 0) return;
  while (load_coherent(flushing) != 0) __nanosleep(256);
  // The access that follows must not find the target's old value in the cache.
  __threadfence();
}

// A coherent access bypasses the cache, and so could see another multiprocessor's adds without any fence. Its
// guard must then read the mark in the same way.
__device__ __forceinline__ void guard(const shadow& sums, uint64_t address, uint32_t bytes,
                                      bool is_coherent) {
  if (is_coherent ? load_coherent(sums.mark(address)) != 0 : load_cached(sums.mark(address))) {
    out_of_line<flush>(sums.address(), address, bytes);
  }
}

}  // namespace samebits::ptx

// Results for stretches of bins that take no element, a vector at a time.
#pragma once

#include "core/column.hpp"
#include "core/finish/finish.hpp"

namespace samebits::detail::cuda {

// By `threads` threads, of which this is number `thread`.
__device__ __forceinline__ void store_as_empty(const result_array& out, int64_t first_bin, int64_t bins,
                                               int64_t thread, int64_t threads) {
  const int per_vector = sizeof(ulonglong2) / size_of(out.type);
  const auto skew =
      static_cast<int>(-reinterpret_cast<std::uintptr_t>(out.address(first_bin)) % sizeof(ulonglong2));
  const int64_t before = smaller<int64_t>(skew / size_of(out.type), bins);
  const int64_t vectors = divide(bins - before, per_vector).quotient;
  const uint64_t pattern = out.empty_pattern();
  auto* const aligned = reinterpret_cast<ulonglong2*>(out.address(first_bin + before));
#pragma unroll 1
  for (int64_t at = thread; at < vectors; at += threads) aligned[at] = {pattern, pattern};
  if (thread < bins - vectors * per_vector)
    store_bits(out.address(first_bin + thread + (thread < before ? 0 : vectors * per_vector)), out.type,
               pattern);
}

}  // namespace samebits::detail::cuda

// Operations on values of several parts. Host threads and kernels run this same code.
#pragma once

#include <cmath>

#include "samebits/exact.hpp"
#include "samebits/fixed.hpp"
#include "trials.hpp"

namespace samebits::test {

inline constexpr int wide_threads = 200;

template <class Part, int Alignment>
struct alignas(Alignment) two_parts {
  Part x, y;
};

struct alignas(16) four_floats {
  float x, y, z, w;
};

// Whenever it is read whole, `twice` is twice `count`.
struct alignas(16) tally {
  std::int64_t count;
  std::int64_t twice;
};

struct wide_variables {
  two_parts<float16, 4> greatest;
  two_parts<bfloat16, 4> least;
  four_floats extremes;
  two_parts<double, 8> product;
  exact<float> exact_cells[5];
  fixed<float, -4> fixed_cells[2];

  bool swaps_ran;
  tally updated;
  tally swapped;
  tally exchanged;
  tally stored;
  int torn_reads;
  int exchanged_counts;
};

SAMEBITS_INLINE void update_vectors(wide_variables& all, int thread) {
  const auto t = static_cast<float>(thread);
  samebits::atomic_max(&all.greatest, {float16(t), float16(thread == 7 ? 0.5F : -t)});
  samebits::atomic_store_min(&all.least, {bfloat16(t - 1), bfloat16(-t)});
  samebits::atomic_store_max(&all.extremes, {t, -t, 2 * t, thread == 9 ? NAN : t});
  samebits::atomic_mul(&all.product, {2, thread == 0 ? -3.0 : 1.0});
  samebits::atomic_add(all.exact_cells, four_floats{thread == 0 ? 16777216.0F : 1.0F, t, -t, 0.25F});
  samebits::atomic_store_sub(all.fixed_cells, two_parts<float16, 4>{float16(1), float16(t)});
}

SAMEBITS_INLINE void swap_sixteen_bytes(wide_variables& all, int thread) {
  const auto check = [&](tally seen) {
    if (seen.twice != 2 * seen.count) samebits::atomic_add(&all.torn_reads, 1);
    return seen;
  };
  const auto raised = [](tally old) { return tally{old.count + 1, old.twice + 2}; };
  check(samebits::atomic_update(&all.updated, raised));
  for (tally seen = check(samebits::atomic_load(&all.swapped));;) {
    const tally found = check(samebits::atomic_cas(&all.swapped, seen, raised(seen), {thread_scope::system}));
    if (found.count == seen.count) break;
    seen = found;
  }
  const tally own{thread, std::int64_t{2} * thread};
  const tally old = check(samebits::atomic_exch(&all.exchanged, own, {thread_scope::block}));
  samebits::atomic_add(&all.exchanged_counts, static_cast<int>(old.count));
  samebits::atomic_store(&all.stored, own, {thread_scope::device, memory_order_release});
  check(samebits::atomic_load(&all.stored, {thread_scope::device, memory_order_acquire}));
  samebits::atomic_store(&all.swaps_ran, true);
}

wide_variables update_wide_on_gpu(const wide_variables& start, place where);

}  // namespace samebits::test

// Unrounded bins: a strategy's totals, or an accumulator's state. Zeroed memory is a table of empty bins.
#pragma once

#include <cstddef>

#include "samebits/detail/limbs.hpp"

namespace samebits::detail {

// Which arrays a table has.
struct table_layout {
  // Sums have a plane for each limb, and one of flags.
  limb_window window;
  bool has_words = false;
  bool has_counts = false;

  SAMEBITS_INLINE constexpr int64_t bytes_per_bin() const {
    return (window.count > 0 ? 4 * (window.count + 1) : 0) + (has_words ? 8 : 0) + (has_counts ? 8 : 0);
  }
};

// The fetch_add of limbs whose window was fitted to an earlier look at the values. Another thread may have
// changed them since, and what then falls outside must not be written.
struct bounded_span {
  limb_span span;

  SAMEBITS_INLINE int32_t operator()(int limb, uint32_t digit) const {
    return span.window.holds(limb) ? span(limb, digit) : 0;
  }
};

// Without the zeros at either end. No branch depends on a limb, so a GPU's thread has many loads in flight.
SAMEBITS_INLINE const_limb_span trimmed(const_limb_span total) {
  int first = total.window.end();
  int end = 0;
  for (int limb = total.window.first; limb < total.window.end(); ++limb) {
    const bool is_used = total[limb] != 0;
    first = is_used ? smaller(first, limb) : first;
    end = is_used ? limb + 1 : end;
  }
  return {first < end ? &total[first] : nullptr, total.stride, {first, larger(end - first, 0)}};
}

struct bin_table {
  int64_t bins = 0;
  limb_window window;
  uint64_t* counts = nullptr;
  // Min, max and the bitwise operations, as fold_code encodes them.
  uint64_t* words = nullptr;
  uint32_t* flags = nullptr;
  // Plane by plane, so that neighbouring bins are neighbours in memory.
  int32_t* limbs = nullptr;

  bin_table() = default;

  // Over bin_count * layout.bytes_per_bin() bytes, aligned to 8.
  SAMEBITS_INLINE bin_table(void* memory, int64_t bin_count, const table_layout& layout)
      : bins(bin_count), window(layout.window) {
    auto* next = static_cast<uint64_t*>(memory);
    if (layout.has_counts) counts = next;
    next += layout.has_counts ? bins : 0;
    if (layout.has_words) words = next;
    next += layout.has_words ? bins : 0;
    if (window.count == 0) return;
    flags = reinterpret_cast<uint32_t*>(next);
    limbs = reinterpret_cast<int32_t*>(flags + bins);
  }

  SAMEBITS_INLINE limb_span span(int64_t bin) const { return {limbs + bin, bins, window}; }
};

}  // namespace samebits::detail

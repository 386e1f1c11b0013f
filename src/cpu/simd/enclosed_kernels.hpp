// The inner loops of enclosed sums. Such a sum costs the same whatever the spread of its values, and nearly
// always settles the rounding. A bin that it leaves open must be added again exactly.
#pragma once

#include "cpu/simd/blocks.hpp"
#include "cpu/simd/kernels.hpp"

namespace samebits::detail::cpu {

// A total is high + low exactly if `lost` is 0, and otherwise lies within twice `lost` of that. If `high` is
// NaN or infinite, it is the total. None of this holds once a huge value was added.
struct enclosed_sums {
  double* high;
  double* low;
  double* lost;

  enclosed_sums operator+(int64_t bins) const { return {high + bins, low + bins, lost + bins}; }
};

template <int Bins>
struct enclosed_planes {
  alignas(64) std::array<double, Bins> high;
  alignas(64) std::array<double, Bins> low;
  alignas(64) std::array<double, Bins> lost;

  enclosed_sums sums() { return {high.data(), low.data(), lost.data()}; }
};

// Finite values from here on are huge: a sum of them might overflow on its way.
inline constexpr double least_huge = 0x1p960;

// How many elements the bins took: each its own number, or else all the same.
struct bin_counts {
  const uint64_t* each = nullptr;
  uint64_t all = 1;

  uint64_t operator[](int64_t bin) const { return each != nullptr ? each[bin] : all; }
};

struct enclosed_kernels {
  // These add float32 or float64, and return whether a value was huge. A first block needs no zeroed sums.
  bool (*add_rows)(const row_block& block, dtype type, bool is_first, enclosed_sums sums);
  bool (*add_lines)(const line_block& block, dtype type, enclosed_sums sums);
  // The update's table is unused.
  bool (*add_to_entries)(const entry_update& update, const void* values, dtype type, enclosed_sums sums);
  // One value for each bin.
  bool (*add_each)(const void* values, dtype type, int count, enclosed_sums sums);

  void (*merge)(enclosed_sums from, int count, enclosed_sums to);
  // From entries of one or two digits.
  void (*enclose_entries)(const uint64_t* entries, int count, sum_window window, enclosed_sums sums);
  // To any float type, with no padding; with divisors, their means. Lists the bins that are left open, and
  // returns their number.
  int (*round)(enclosed_sums sums, const bin_counts* divisors, int count, dtype type, void* results,
               std::uint16_t* open);

  // Both copy float32 or float64 with 0 for NaN, which they take off each element's count, or return the
  // number of. `to` may be `from`.
  void (*drop_nans_of_row)(const void* from, dtype type, int count, void* to, uint64_t* counts);
  int (*drop_nans_of_line)(const void* from, dtype type, int count, void* to);
};

const enclosed_kernels& enclosed_simd();

}  // namespace samebits::detail::cpu

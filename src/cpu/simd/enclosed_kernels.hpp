// The inner loops of enclosed sums: double-double sums with a bound on their error. Such a sum costs the same
// whatever the spread of its values, and nearly always settles the rounding. A bin that it leaves open must
// be added again exactly. docs/numerics.md proves the bounds.
#pragma once

#include <algorithm>

#include "core/finish/product_totals.hpp"
#include "cpu/simd/blocks.hpp"
#include "cpu/simd/kernels.hpp"

namespace samebits::detail::cpu {

// So many bins are finished together, in vectors.
inline constexpr int group_bins = 256;

// A total is high + low exactly if `lost` is 0, and otherwise lies within twice `lost` of that. If `high` is
// NaN or infinite, it is the total. None of this holds once a huge value was added.
struct enclosed_sums {
  double* high;
  double* low;
  double* lost;

  enclosed_sums operator+(int64_t bins) const { return {high + bins, low + bins, lost + bins}; }

  SAMEBITS_INLINE ball as_ball(int bin, double more = 0) const {
    return make_ball(high[bin], low[bin], 2 * lost[bin] + more);
  }
};

template <int Bins>
struct enclosed_planes {
  alignas(64) std::array<double, Bins> high;
  alignas(64) std::array<double, Bins> low;
  alignas(64) std::array<double, Bins> lost;

  enclosed_sums sums() { return {high.data(), low.data(), lost.data()}; }

  void set(int bin, double new_high, double new_low, double new_lost) {
    high[bin] = new_high;
    low[bin] = new_low;
    lost[bin] = new_lost;
  }

  // With the rest of the last vector.
  void clear(int bins) {
    for (auto* plane : {&high, &low, &lost}) std::fill_n(plane->begin(), round_up(bins, widest_vector), 0);
  }
};

// Bins of products. Here a sum that is not finite may also have overflowed.
struct product_sums {
  enclosed_sums products;
  // Any numbers, if the job does not sum its factors.
  enclosed_sums factors;
  // What underflow may have taken from each bin's products, beyond `lost`.
  double underflow = 0;
  // As in product_adding.
  bool is_plain = false;

  SAMEBITS_INLINE enclosed_bin bin(int at, uint64_t count) const {
    return {products.as_ball(at, underflow), factors.as_ball(at), static_cast<int64_t>(count)};
  }
};

// One such bin in a table. Index 0 is for its products, and 1 for its factors.
struct alignas(64) product_entry {
  double high[2];
  double low[2];
  double lost[2];
  uint64_t count;
};

struct product_adding {
  // Of the values and the factors: float32 or float64.
  dtype real;
  bool sums_factors;
  // Squares of float32 may be added without compensation, which is quicker but has a wider bound.
  bool is_plain;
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
  // One limb for each bin, in units of a power of two.
  void (*add_limbs)(const int32_t* limbs, double unit, int count, enclosed_sums sums);

  void (*add_product_rows)(const row_block& block, product_adding how, bool is_first,
                           const product_sums& sums);
  void (*add_product_lines)(const line_block& block, product_adding how, const product_sums& sums);
  // The update's table is one of product_entry.
  void (*add_products_to_entries)(const entry_update& update, const void* values, const void* factors,
                                  dtype real);
  // Applies the finish's formula to a group of bins, and writes one vector past the last. `lost` is infinite
  // for a result that is not an ordinary number.
  void (*enclose_results)(const job_finish& finish, const product_sums& sums, bin_counts counts, int size,
                          enclosed_sums results);

  // Adds a batch of float32, float64, int64 or uint64 exactly.
  void (*sum_batch)(const void* values, dtype type, int count, line_sum& total);

  void (*merge)(enclosed_sums from, int count, enclosed_sums to);
  // From entries of one or two digits.
  void (*enclose_entries)(const uint64_t* entries, int count, sum_window window, enclosed_sums sums);
  // To any float type, with no padding; with divisors, their means. Lists the bins that are left open, and
  // returns their number.
  int (*round)(enclosed_sums sums, const bin_counts* divisors, int count, dtype type, void* results,
               std::uint16_t* open);

  // Both copy float32 or float64, with 0 in place of NaN. `to` may be `from`. The first takes 1 from the
  // count of each column that has a NaN, and the second returns how many there were.
  void (*drop_nans_of_row)(const void* from, dtype type, int count, void* to, uint64_t* counts);
  int (*drop_nans_of_line)(const void* from, dtype type, int count, void* to);
};

const enclosed_kernels& enclosed_simd();

}  // namespace samebits::detail::cpu

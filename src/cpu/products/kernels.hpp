// The inner loops of product jobs, compiled for each instruction set.
#pragma once

#include "core/plans/product_plan.hpp"
#include "core/tasks/product_tasks.hpp"

namespace samebits::detail::cpu {

// Sums side by side. Each is high + low, where `low` gathers what `high` dropped and `size` bounds what `low`
// did.
template <int Lanes>
struct running_sums {
  double high[Lanes];
  double low[Lanes];
  double size[Lanes];

  void clear(int lanes = Lanes) {
    for (int lane = 0; lane < lanes; ++lane) high[lane] = low[lane] = size[lane] = 0;
  }

  // `rest` is far smaller than `term`.
  template <bool HasRest = false>
  SAMEBITS_INLINE void add(int lane, double term, double rest = 0) {
    const double dropped = two_sum(high[lane], term);
    low[lane] += HasRest ? dropped + rest : dropped;
    size[lane] += fabs(low[lane]);
  }

  SAMEBITS_INLINE ball enclosure(int lane, double more = 0) const {
    return make_ball(high[lane], low[lane], 0x1p-51 * size[lane] + more);
  }
};

struct row_sums {
  running_sums<product_tile_columns> products;
  running_sums<product_tile_columns> factors;
};

// Lane 0 has a bin's products, and lane 1 its factors.
struct alignas(enclosed_entry_bytes) enclosed_entry {
  running_sums<2> sums;
  int64_t count;
};

// Float64 holds the product of two such counts.
inline constexpr int64_t most_spread_rows = 1 << 26;

// Real is float if float32 holds every value and factor, and otherwise double. Underflow is left to the
// caller.
template <class Real>
struct product_kernels {
  // Leaves the count alone.
  void (*add_line)(const Real* values, const Real* factors, int count, bool sums_factors,
                   enclosed_bin& totals);
  void (*add_row)(const Real* values, const Real* factors, int count, bool sums_factors, row_sums& sums);
  // The table has an entry for key -1.
  void (*add_keyed)(const Real* values, const Real* factors, int count, const int64_t* keys,
                    enclosed_entry* table);
  bool (*try_finish)(const job& work, int64_t bin, const enclosed_bin& totals);
  // For a variance or its root, if every column has `rows` elements: more than ddof, and up to
  // most_spread_rows.
  void (*try_finish_spreads)(const job& work, int64_t first_bin, const row_sums& sums, int columns,
                             int64_t rows, double underflow, bool* are_finished);
  // Rounds up to product_tile_columns of the task's bins.
  void (*round_kept)(const finish_products_task& task, int64_t first, int columns);
};

// Float64 holds the square of a float32. Plain sums of those take a fifth of the additions, and settle nearly
// every result of up to 32 bits.
struct rough_kernels {
  // Leaves the count alone.
  void (*add_line)(const float* values, int count, bool sums_values, enclosed_bin& totals);
  // Uses only the sums' `high`.
  void (*add_row)(const float* values, int count, row_sums& sums);
  // As try_finish_spreads, but into float32, and for all the columns or none.
  bool (*try_finish_spreads)(const job& work, int64_t first_bin, const row_sums& sums, int columns,
                             int64_t rows);
};

const rough_kernels& rough_simd();

template <class Real>
const product_kernels<Real>& kernels_for();
template <>
const product_kernels<float>& kernels_for();
template <>
const product_kernels<double>& kernels_for();

}  // namespace samebits::detail::cpu

// Chooses how the CPU runs a job that multiplies.
#pragma once

#include "core/plans/product_plan.hpp"
#include "core/terms/product.hpp"

namespace samebits::detail {

// None can change a result.
struct cpu_product_tuning {
  std::int64_t elements_per_thread = 1 << 16;
  std::int64_t pieces_per_thread = 4;
  // With fewer, grouping costs less than the bins that stay open and need it after all.
  std::int64_t enclosed_elements_per_bin = 8;
  // A thread's own table must pay for being cleared and merged.
  std::int64_t elements_per_table_byte = 1;
  std::int64_t pass_bytes = 256 << 20;
  std::int64_t least_pass_bins = 64;
  // An accumulator's batch goes straight to its limbs if it is shorter, or leaves more bins empty.
  std::int64_t least_kept_elements = 1 << 12;
  std::int64_t most_kept_bins_per_element = 8;
  // A thread's table of a range of bins stays in the second-level cache. A somewhat larger table is still
  // better than sorting the elements.
  std::int64_t range_bytes = 256 << 10;
  std::int64_t only_range_bytes = 8 << 20;
};

// An index has a key for each slice, unless the totals are kept. Throws memory_error if nothing fits the
// scratch limit.
cpu_product_plan plan_products_for_cpu(const job& work, const plan_request& asked, int threads);

}  // namespace samebits::detail

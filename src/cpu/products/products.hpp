// The CPU's ways to run a job that multiplies. Each raises the faults that it meets, and then writes nothing.
#pragma once

#include "core/plans/product_plan.hpp"
#include "core/terms/product.hpp"

namespace samebits::detail::cpu {

void run_products(const job& work, const cpu_product_plan& plan);

void run_product_segments(const job& work, const cpu_product_plan& plan);
void run_enclosed_bins(const job& work, const cpu_product_plan& plan);
void run_exact_bins(const job& work, const cpu_product_plan& plan);

// Raises the faults of an index with a key for each slice, which must be known before any kept total changes.
void check_keys(const job& work, int threads);
// For a job that keeps its totals. A thread holds plan.bins_per_pass bins at a time, and the input is sorted
// in plan.pieces pieces.
void run_kept_bins(const job& work, const cpu_product_plan& plan);

}  // namespace samebits::detail::cpu

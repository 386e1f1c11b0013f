// The CPU's ways to run a product_job. Each raises the faults that it meets, and then writes nothing.
#pragma once

#include "core/plans/product_plan.hpp"
#include "core/products/product_job.hpp"

namespace samebits::detail::cpu {

void run_products(const product_job& given, const cpu_product_plan& plan);

void run_product_segments(const product_job& given, const cpu_product_plan& plan);
void run_enclosed_bins(const product_job& given, const cpu_product_plan& plan);
void run_exact_bins(const product_job& given, const cpu_product_plan& plan);

// Raises the faults of an index with a key for each slice, which must be known before any kept total changes.
void check_keys(const product_job& given, int threads);
// For a job that keeps its totals. A thread holds plan.bins_per_pass bins at a time, and the input is sorted
// in plan.pieces pieces.
void run_kept_bins(const product_job& given, const cpu_product_plan& plan);

// Rounds the job's kept totals into its result. Of its values and weights, only the types are read.
void round_kept_bins(const product_job& given);

}  // namespace samebits::detail::cpu

// Chooses how a GPU runs a product_job.
#pragma once

#include "core/plans/gpu_plan.hpp"
#include "core/plans/product_plan.hpp"
#include "core/products/product_job.hpp"
#include "plan/gpu/tuning.hpp"

namespace samebits::detail {

// From sweeps on an H100. None can change a result.
struct gpu_product_tuning {
  using number = std::int64_t;

  number blocks_per_multiprocessor = 4;
  // Rows of fewer threads than this get lanes along their segments, each with at least so many slices.
  number columns_without_lanes = 8;
  number least_slices_per_lane = 8;
  // Without keys, a segment that would give a lane more than this is shared by a block,
  number longest_lane = 256;
  // or more than this, if the lanes would not fill the GPU.
  number longest_lonely_lane = 16;
  number least_line_elements = 1 << 14;
  number line_elements_per_block = 1 << 13;
  // An open bin among more than this is added again by one block.
  number most_open_bins = 1024;

  // Exact bins in shared memory beat grouping for narrow rows, if there are enough to pay for rounding them.
  number exact_row_elements = 8;
  number least_exact_elements = 1 << 20;
  number exact_elements_per_bin = 256;
  number most_exact_slices = 3;
  number exact_elements_per_thread = 16;

  // Fewer elements are grouped within the cache, in less time than a partition's kernels take to start.
  number least_partitioned_elements = 1 << 21;
  // For a sum of ordinary data and the sum of its squares together.
  number float32_part_limbs = 8;
  number float64_part_limbs = 11;
};

// An index has a key for each slice and is aligned, unless the totals are kept. Throws memory_error if
// nothing fits the scratch limit.
gpu_product_plan plan_products_for_gpu(const product_job& given, const gpu_facts& facts,
                                       const gpu_tuning& tuning, const plan_request& request);

}  // namespace samebits::detail

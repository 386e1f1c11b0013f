// How each of a GPU's strategies is planned.
#pragma once

#include <algorithm>

#include "core/job.hpp"
#include "core/keys/edge_grid.hpp"
#include "core/plans/gpu_plan.hpp"
#include "plan/gpu/tuning.hpp"

namespace samebits::detail {

// Counters in shared memory have 32 bits.
inline constexpr int64_t max_block_elements = int64_t{1} << 30;
inline constexpr int word_bytes = sizeof(uint32_t);

inline int floor_log2(int64_t number) { return bit_width(std::max<int64_t>(number, 1)) - 1; }
inline int ceil_log2(int64_t number) { return bit_width(std::max<int64_t>(number, 1) - 1); }

inline bool lies_on(const void* address, int64_t bytes) {
  return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
}

// The bits of a number once it is widened.
inline int precision_of(dtype type) {
  return is_float(type) ? (type == dtype::float64 ? 53 : 24) : 8 * size_of(type);
}

// All that a plan depends on.
struct gpu_planning {
  const job& work;
  const gpu_facts& facts;
  const gpu_tuning& tuning;
  int64_t scratch_limit;

  int64_t elements = work.shape.elements();
  int64_t bins = work.bins();
  table_layout table = full_layout(work.total);
  int value_bytes = term_bytes(work.moved_total().kind);

  bool is_count() const { return work.total.kind == total_kind::count; }
  int full_range() const { return table.window.count; }
  // With the word of flags that goes with limbs.
  int flagged_full_range() const { return full_range() > 0 ? full_range() + 1 : 0; }

  // The limbs that a sample's products, or their factors, get in shared memory.
  int limbs_for_bits(int bits) const {
    return divide_up<int>(bits + tuning.product_spread_bits, limb_bits) + (bits > 24 ? 1 : 0);
  }
  int factor_limbs() const {
    const product_format& format = work.total.products;
    return work.multiplies() && format.sums_factors ? limbs_for_bits(precision_of(format.factor)) : 0;
  }

  int sampled_limbs() const {
    if (const product_format& format = work.total.products; work.multiplies())
      return factor_limbs() + limbs_for_bits(precision_of(format.value) + precision_of(format.factor));
    const bool is_narrow = work.total.kind == total_kind::float32_sum;
    return std::min<int>(full_range(), is_narrow ? tuning.float32_sampled_limbs : tuning.wide_sampled_limbs);
  }

  // A bin in shared memory: its limbs, and its count or fold.
  int shared_bin_bytes(int limbs) const {
    return word_bytes * (limbs + (table.has_counts ? 1 : 0)) + (table.has_words ? value_bytes : 0);
  }

  int shared_room(int blocks_per_multiprocessor = 1) const {
    return (facts.shared_bytes + driver_shared_bytes) / blocks_per_multiprocessor - driver_shared_bytes -
           static_shared_bytes;
  }

  int64_t resident_gather_threads() const {
    return facts.multiprocessors * tuning.gather_blocks_per_multiprocessor * gather_threads;
  }

  // The bound in docs/contract.md, for a caller who sets no limit.
  int64_t promised_scratch() const;

  // So few bins are named that a cost for each bin would outweigh the rest.
  bool hashes_bins() const { return bins / tuning.hashed_bins_per_element >= elements; }

  // The 64-bit words that one direct pass may have.
  int64_t cached_words() const {
    return facts.cache_bytes * tuning.cached_words_percent / 100 / int64_t{sizeof(uint64_t)};
  }

  int staged_bytes() const {
    const listed_axis& axis = work.keys.axes[0].listed;
    if (work.keys.axis_count != 1 || axis.tree == nullptr) return 0;
    return staged_tree_bytes + (axis.in_order != nullptr ? edge_grid::strips * word_bytes : 0);
  }

  // The bytes and the most bins that one block of private_bins has.
  int private_room() const { return shared_room() - spare_bin_bytes - staged_bytes(); }
  int private_capacity() const { return private_room() / shared_bin_bytes(sampled_limbs()); }

  // The bins of a pass that has a full-range table of at most `bytes`, beside the scratch that is already
  // taken.
  int64_t table_bins(int64_t bytes, const scratch_layout& scratch) const {
    bytes = std::min(bytes, scratch_limit - scratch.bytes - scratch_alignment);
    return std::min(bins, std::max(bytes / table.bytes_per_bin(), tuning.least_pass_bins));
  }
};

// Each sets its own part of the plan and takes its scratch, or returns false if it cannot run the job.
bool plan_single_block(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch);
bool plan_one_bin(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch);
bool plan_private_bins(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch);
// Adds to a plan for products: private bins for those that its bounds leave open.
bool plan_open_bins(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch);
bool plan_partition(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch);
bool plan_segments(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch);
bool plan_direct(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch);
// Adds to a partition's plan, if that may pay.
void plan_direct_for_local_keys(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch);
bool plan_chains(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch);

// Whether a sum or mean can take cuda/segments/plain_rows.cuh, with `width` columns to a thread.
bool has_plain_rows(const job& work, int width);
// `entries` counts those of all keys together.
bool plan_short_segments(const gpu_planning& given, int width, int lane_shift, int64_t entries,
                         short_segments_plan& plan);

grouping_plan size_groups(int64_t length, int64_t size, const gpu_facts& facts, const gpu_tuning& tuning);
void lay_out_groups(int64_t length, int64_t size, grouping_plan& plan, scratch_layout& lasting,
                    scratch_layout& scratch);

}  // namespace samebits::detail

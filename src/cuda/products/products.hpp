// A GPU's ways to run a product_job. Each raises the faults that it meets, and then writes nothing.
#pragma once

#include "core/plans/product_plan.hpp"
#include "core/products/product_job.hpp"
#include "cuda/runtime/runtime.hpp"

namespace samebits::detail::cuda {

// The job has a fault word if it can meet a fault.
void run_products(const queue& on, const product_job& given, const gpu_product_plan& plan);

// What a place in the grouped order stands for.
struct alignas(weighted_slice_bytes) weighted_slice {
  // Of the values, or UINT32_MAX if its gather is dropped.
  uint32_t slice;
  float weight;
};

struct product_segments {
  product_gather_plan plan;
  // All null without keys.
  group_arrays groups;
  // Null unless there is a gather, or the loader needs them.
  weighted_slice* listed;
  // For each slot, outer and inner.
  void* partial_totals;
  // If set, a bin that stays open is marked here, and its place in the tables is cleared.
  uint32_t* open;
  product_tables tables;

  SAMEBITS_INLINE bool has_keys() const { return groups.starts != nullptr; }
  // Null if it would only count up.
  SAMEBITS_INLINE const uint32_t* order() const {
    return has_keys() && groups.summary->is_sorted == 0 ? groups.order : nullptr;
  }
};

// Writes `listed`, and raises the faults of the gather.
void list_weighted_slices(const queue& on, const product_job& given, const product_segments& list);
// These two finish the bins that have one piece, and leave the totals of the others in slots.
void enclose_segments(const queue& on, const product_job& given, const product_segments& list);
void enclose_line(const queue& on, const product_job& given, const product_segments& list);
void merge_slots(const queue& on, const product_job& given, const product_segments& list);

struct exact_pass {
  exact_bins_plan plan;
  product_tables tables;
  int64_t first_bin = 0;
  // If set, only the bins that are marked here are added.
  const uint32_t* open = nullptr;
};

void add_exactly(const queue& on, const product_job& given, const exact_pass& current);
void finish_exactly_added(const queue& on, const product_job& given, const exact_pass& current);

// For product_method::partition.
void partition_squares(const queue& on, product_job given, const gpu_plan& plan, std::byte* scratch);

}  // namespace samebits::detail::cuda

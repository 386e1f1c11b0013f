// Rows and axes. Slices are grouped by key, if there are keys, and then threads gather a few columns of one
// bin in registers. A short segment has a thread or a few lanes, and a long one whole blocks.
#pragma once

#include "cuda/strategies.hpp"

namespace samebits::detail::cuda {

// A slice that is left out, or past the end of its segment.
inline constexpr uint32_t no_entry = UINT32_MAX;

// An entry is what a loader takes at once: a slice, or along a bin's own elements a vector of them.
struct segment {
  uint32_t begin = 0;
  uint32_t end = 0;
};

struct alignas(weighted_slice_bytes) weighted_slice {
  uint32_t slice;
  float weight;
};

struct segment_list {
  gather_plan plan;
  // All null without keys: each bin's one segment is then every entry, in order.
  group_arrays groups;
  // With a gather, the slice of the values for each place in the grouped order, or no_entry.
  uint32_t* gathered;
  // The same with each slice's weight, for the loader of weighted rows.
  weighted_slice* weighted;
  // For each slot and tile: how many pieces have ended, which starts at zero, and their totals.
  uint32_t* arrivals;
  void* partial_totals;
  // If set, a long bin that stays open is only marked here, as pass::open_bins describes.
  uint32_t* open_bins;

  SAMEBITS_INLINE bool has_keys() const { return groups.starts != nullptr; }

  SAMEBITS_INLINE segment of_key(uint32_t key) const {
    return has_keys() ? segment{groups.starts[key], groups.starts[key + 1]} : segment{0, plan.entries};
  }

  // These two are null if they would only count up.
  SAMEBITS_INLINE const uint32_t* positions() const {
    return has_keys() && groups.summary->is_sorted == 0 ? groups.order : nullptr;
  }
  SAMEBITS_INLINE const uint32_t* entries() const { return gathered != nullptr ? gathered : positions(); }

  // Where the entry at a place of the grouped order lay in the job. Only a gather makes the two differ.
  SAMEBITS_INLINE uint32_t position_of(uint32_t entry, uint32_t at) const {
    if (gathered == nullptr || entry == no_entry) return entry;
    return positions() != nullptr ? positions()[at] : at;
  }

  SAMEBITS_INLINE uint32_t piece_count() const { return has_keys() ? groups.summary->pieces : plan.slots; }

  SAMEBITS_INLINE segment_piece piece(uint32_t number) const {
    if (has_keys()) return groups.pieces[number];
    const uint32_t begin = number * plan.piece_entries;
    return {0, begin, smaller(begin + plan.piece_entries, plan.entries), number, plan.slots, 0};
  }
};

group_arrays arrays_in(std::byte* memory, const grouping_plan& plan);

// Groups a job's slices into `groups`, raises the faults of its index, and zeroes `scratch` up to
// `cleared_bytes`.
void group_slices(const queue& on, const job& work, const grouping_plan& plan, const group_arrays& groups,
                  std::byte* scratch, int64_t cleared_bytes);

// Writes the list's `gathered` or `weighted`, and raises the faults of the gather.
void list_slices(const queue& on, const job& work, const segment_list& list);

// Each starts the kernel for the plan's loader.
void gather_totals(const queue& on, const job& work, const segment_list& list);
void gather_products(const queue& on, const job& work, const segment_list& list);
void gather_float32_rows(const queue& on, const job& work, const segment_list& list);

}  // namespace samebits::detail::cuda

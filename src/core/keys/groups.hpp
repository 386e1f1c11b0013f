// Slices grouped by key: for one job, or once for many.
#pragma once

#include <memory>

#include "samebits/dtype.hpp"

namespace samebits::detail {

// A long segment is gathered by whole blocks, a piece at a time. If it has several, each leaves its totals in
// a slot, and the last to end merges them.
struct segment_piece {
  uint32_t key;
  uint32_t begin;
  uint32_t end;
  uint32_t number;
  uint32_t count;
  uint32_t first_slot;
};

struct alignas(16) group_summary {
  uint32_t pieces;
  uint32_t slots;
  // The slices are grouped as they lie, and `order` is not written.
  uint32_t is_sorted;
};

// In a GPU's memory. Key k has the slices order[starts[k]] to order[starts[k + 1] - 1], in any order.
struct group_arrays {
  group_summary* summary;
  uint32_t* keys;
  uint32_t* starts;
  uint32_t* order;
  segment_piece* pieces;
  // A segment with more slices than this has pieces.
  uint32_t short_limit;
};

// Nothing changes these once they are made.
struct key_groups {
  int64_t length = 0;
  int64_t size = 0;
  // A checked copy of the index.
  const void* keys = nullptr;
  dtype key_type = dtype::int32;

  group_arrays on_gpu{};
  group_summary summary{};
  // As on a GPU, but each key's slices are in ascending order.
  const int64_t* cpu_starts = nullptr;
  const int64_t* cpu_order = nullptr;

  std::shared_ptr<void> memory;
};

}  // namespace samebits::detail

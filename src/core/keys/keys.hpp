// Which bin each element goes to.
#pragma once

#include "core/keys/axis.hpp"
#include "core/keys/groups.hpp"

namespace samebits::detail {

inline constexpr int max_job_axes = 8;

enum class key_kind : std::uint8_t { none, index, axes };

// Element (o, l, i) with key k belongs to bin (o * size + k) * inner + i.
struct job_keys {
  key_kind kind = key_kind::none;
  int64_t size = 1;

  column index;
  // The index depends on l alone, so whole slices share a key.
  bool index_per_slice = true;
  // An error then names position l * position_step: more than 1 for an index that was broadcast over slices.
  int64_t position_step = 1;
  // Also covers the terms' gather.
  bool drop_bad = false;
  // `size` is added to an index that is negative. Never set with `drop_bad`.
  bool counts_from_end = false;
  // If set, `index` is their copy. Only the host may follow this.
  const key_groups* groups = nullptr;

  // The key counts through the axes' slots in row-major order. Such jobs are lines.
  int axis_count = 0;
  job_axis axes[max_job_axes];
};

}  // namespace samebits::detail

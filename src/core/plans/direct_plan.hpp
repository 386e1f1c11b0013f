// How a GPU is to add straight into words in global memory.
#pragma once

#include "samebits/detail/config.hpp"

namespace samebits::detail {

inline constexpr int direct_threads = 512;
inline constexpr int slices_per_direct_item = 4;
inline constexpr int64_t stray_digit_bytes = 16;

// A float64 spans two digits, which share a request to memory.
SAMEBITS_INLINE constexpr int digits_side_by_side(bool sums_float64) { return sums_float64 ? 2 : 1; }

enum class bin_counting : std::uint8_t { never, for_odd_results, always };

struct direct_plan {
  int64_t blocks = 1;
  bool is_cluster = false;
  uint32_t items = 0;
  // The bins; or if rows of bins are hashed into 2^slot_shift slots, the bins of those.
  uint32_t places = 0;
  int slot_shift = 0;
  int digit_bits = 32;
  // A sample may ask for more.
  int usual_digits = 0;
  bin_counting counting = bin_counting::never;
  bool seeks_hot_rows = false;
  // If not zero, this stands by a partition, and takes the job only if neighbouring elements have
  // neighbouring keys, in shorter runs than this.
  uint32_t longest_run = 0;
  // The first items, if rows go by a dense index that can be loaded in vectors, and no option or hashing
  // applies.
  uint32_t plain_items = 0;
  uint32_t slices_ahead = 0;
  // Sums are only rounded or added, into results of the terms' type that can be stored in vectors.
  bool stores_vectors = false;
  int stray_shift = 0;
  // The words of a pass that should stay in the cache, and all that there is room for.
  uint32_t cached_words = 0;
  uint32_t most_words = 0;

  int64_t state = 0;
  int64_t votes = 0;
  int64_t strays = 0;
  int64_t row_tags = 0;
  int64_t flags = 0;
  int64_t words = 0;
};

}  // namespace samebits::detail

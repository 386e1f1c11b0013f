// Many bins, in two steps. The split sorts each tile of the input by part, a range of bins that fits shared
// memory, and leaves it in place; so it needs no count beforehand and writes whole lines. The fill then reads
// one part's run from every tile.
#pragma once

#include "cuda/strategies.hpp"

namespace samebits::detail::cuda {

struct partition_arrays {
  int64_t first_bin;
  int bins;
  int parts;

  partition_state* state;
  part_chunk* chunks;
  int* slot_parts;
  std::byte* slot_tables;
  // For each tile, where each part's run begins, and where the last one ends.
  std::uint16_t* offsets;
  // Bins counted from the first of their part.
  std::uint16_t* keys;
  void* values;
};

void split_into_parts(const pass& current, const partition_arrays& arrays);

}  // namespace samebits::detail::cuda

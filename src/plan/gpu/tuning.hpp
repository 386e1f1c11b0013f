// Every threshold of the GPU's planner, from sweeps on an H100. None can change a result.
#pragma once

#include <cstdint>

namespace samebits::detail {

struct gpu_tuning {
  using number = std::int64_t;

  // Half of the allowance that the contract gives every job. A strategy may spend it freely.
  number free_scratch_bytes = 32 << 20;

  // One block ends so few elements sooner than several launches begin.
  number single_block_elements = 8192;

  // Enough loads in flight to fill the memory bus, with registers to spare.
  number one_bin_threads = 256;
  number one_bin_blocks_per_multiprocessor = 4;
  // A thread's hand-over to its block costs about as much as this many elements.
  number one_bin_elements_per_thread = 16;

  // Limbs enough for ordinary data of any scale, if the few other values may go elsewhere.
  number float32_sampled_limbs = 3;
  number wide_sampled_limbs = 4;
  // Copies of the bins are added only up to this size, which leaves the L1 cache room for loads in flight.
  number copies_bytes = 96 * 1024;
  // Private bins that take more slices than this read the input too often to beat a partition.
  number count_slices = 5;
  number value_slices = 4;
  // A block should have this many elements for each word that it clears and merges, and this many in all.
  number elements_per_private_word = 1;
  number least_private_block_elements = 4096;
  // All blocks merge their words into one table, so past this many words a partition is faster for short
  // inputs: those with fewer than `short_input_per_word` elements for each word.
  number cheap_merge_words = 16 * 1024;
  number short_input_per_word = 40;
  // Under a scratch limit a pass covers at least this many bins: each halving doubles the passes.
  number least_pass_bins = 256;
  // The most that an accumulator keeps between batches.
  number kept_scratch_bytes = 4 << 20;

  // Fewer parts give longer runs to read back; more give every multiprocessor a part of its own.
  number count_parts = 32;
  number value_parts = 256;
  // Past this many parts, each takes all of a multiprocessor.
  number many_parts = 512;
  // Larger tiles give longer runs.
  number split_threads = 1024;
  // The split's words for each part may take one in this many bytes of its shared memory.
  number part_words_share = 3;
  // Parts get more shared memory than ordinary data needs only up to this size, for the same reason as
  // copies.
  number fill_bytes = 128 * 1024;
  // Hot parts are cut so that the work ends together.
  number chunks_per_multiprocessor = 2;
  // A part is cut once it has this many elements for every hundred of a chunk.
  number cut_from_percent = 150;
  // What the slots of hot parts may take beside the free scratch.
  number slot_bytes_per_element = 8;

  // Narrower rows waste a warp when they are gathered.
  number gathered_row_elements = 4;
  number private_row_elements = 16;
  number long_segment = 256;
  number slices_per_lane = 32;
  number slices_per_thread = 64;
};

}  // namespace samebits::detail

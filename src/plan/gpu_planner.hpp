// Chooses how a GPU runs a job, from the job's shape and the device's facts. It never sees the data.
#pragma once

#include "core/gpu_plan.hpp"
#include "core/job.hpp"

namespace samebits::detail {

// Every threshold of the GPU planner. The values come from sweeps on an H100.
struct gpu_tuning {
  int64_t single_block_elements = 8192;

  int one_bin_threads = 256;
  int one_bin_blocks_per_multiprocessor = 4;

  // Copies of the bins are added only up to this size, which leaves the L1 cache room for loads in flight.
  int copies_bytes = 96 * 1024;
  // Private bins that take more slices than this read the input too often to beat a partition.
  int count_slices = 5;
  int value_slices = 4;
  // A block should have this many elements for each word that it clears and merges.
  int elements_per_private_word = 1;
  // All blocks merge their words into one table, so past this many words a partition is faster for short
  // inputs: those with fewer than `short_input_per_word` elements for each word.
  int cheap_merge_words = 16 * 1024;
  int short_input_per_word = 40;
  int64_t private_table_bytes = 32 << 20;
  // The most that an accumulator keeps between batches.
  int64_t kept_scratch_bytes = 4 << 20;

  // Fewer parts give longer runs to read back; more give every multiprocessor a part of its own.
  int count_parts = 32;
  int value_parts = 256;
  // Past this many parts, each takes all of a multiprocessor.
  int many_parts = 512;
  int split_threads = 1024;
  // Parts get more shared memory than ordinary data needs only up to this size, for the same reason as
  // copies.
  int fill_bytes = 128 * 1024;
  int chunks_per_multiprocessor = 2;

  // Narrower rows waste a warp when they are gathered.
  int gathered_row_elements = 4;
  int private_row_elements = 16;
  // Twice this in a job that is long enough to hide such a chunk.
  int long_segment = 256;
  // In a large job each lane takes at least this many of a segment's slices, to pay for merging the lanes.
  int slices_per_lane = 32;
  // A thread takes as many keys as have this many slices between them, on average.
  int slices_per_thread = 64;
};

// Throws memory_error if no strategy fits the scratch limit.
gpu_plan plan_for_gpu(const job& work, const gpu_facts& facts, const gpu_tuning& tuning,
                      const plan_request& request);

}  // namespace samebits::detail

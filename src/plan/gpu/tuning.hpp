// Every threshold of the GPU's planner, from sweeps on an H100. None can change a result.
#pragma once

#include <cstdint>

namespace samebits::detail {

struct gpu_tuning {
  using number = std::int64_t;

  // Half of the scratch that the contract allows every job, whatever its size. Any strategy may take this
  // much.
  number free_scratch_bytes = 32 << 20;

  // For so few elements, one block is done sooner than several kernels could be launched.
  number single_block_elements = 8192;
  // It rounds one bin with each thread.
  number single_block_bins = 1024;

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

  // A product has this many bits more in shared memory than its own, for the spread of ordinary data.
  number product_spread_bits = 44;
  // Products go to private bins in up to this many slices, if their rows are narrower than the second number,
  number product_slices = 3;
  number gathered_product_row = 8;
  // and if there are this many in all, and for each bin. Fewer do not pay for the rounding of long limbs.
  number least_private_products = 1 << 20;
  number products_per_private_bin = 256;
  // Fewer are grouped within the cache, in less time than a partition's kernels take to start.
  number least_partitioned_products = 1 << 21;
  // A dense line of products gets a block for each so many, if that makes at least two.
  number line_products_per_block = 1 << 13;
  // Among this many bins or fewer, one that stays open is added again by the whole GPU, and not by one block.
  number most_open_bins = 1024;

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

  // A row that updates fewer words is added directly: grouping a slice costs about four requests to memory.
  number gathered_row_words = 16;
  // If the words take several passes, each reads the input again. Then this many over all passes are enough,
  number gathered_words_over_passes = 8;
  // unless a row has fewer elements than this.
  number least_gathered_row = 3;
  // Rows of any width are added directly up to here, which saves a launch and the grouping.
  number small_direct_elements = 1 << 18;
  // Beyond this, a partition's reading the input twice costs less than an atomic for each element.
  number direct_scalars = 12 << 20;
  // Where bins count their elements, that is another atomic but nothing more to move. This is for elements or
  // bins.
  number counted_direct_scalars = 1 << 20;
  // Yet if neighbours have neighbouring keys, atomics are faster, until so many in a row queue for one bin.
  number longest_direct_run = 2048;
  // Elements with an index each are read at most this often.
  number most_direct_passes = 3;
  // Private bins win if each bin takes this many requests, or if there are this many in all.
  number direct_requests_per_bin = 32;
  number direct_over_private_requests = 1 << 20;
  // A sector of memory holds this many words.
  number words_per_request = 4;
  // Past this, scalars that are gathered at random no longer stay in the cache.
  number grouped_scalars = 6 << 20;

  // The share of the L2 cache that a pass's words may take, beside the input that streams through.
  number cached_words_percent = 70;
  // Digits beyond the usual that there is room for, in case the sample asks for them.
  number spare_digits = 4;
  // In a longer job, the wait for stray digits is too small a share to pay for avoiding them.
  number short_direct_elements = 1 << 22;
  // Wider digits would seldom add up to a word that one float64 holds.
  number most_digit_bits = 48;
  // A sample leaves at most about one value in a thousand outside its digits.
  number elements_per_stray = 256;
  number least_strays = 1024;
  // Fewer slices cannot queue for long, even on one word.
  number hot_row_slices = 16384;
  // With this many bins for each element, only those that are named get words.
  number hashed_bins_per_element = 16;
  // Fewer blocks wait for each other faster, so a small job takes only as many as it can keep busy.
  number direct_blocks_per_multiprocessor = 2;
  number direct_items_per_block = 256;
  // Every warp pays for each step, so blocks share a multiprocessor only if each has this many items.
  number direct_items_per_later_block = 2048;
  number direct_bins_per_thread = 4;
  number grouping_slices_per_block = 1024;
  number grouping_keys_per_thread = 4;
  // Every warp pays for each step of the grouping, so a block with a small tile has fewer, down to this many.
  number least_grouping_threads = 512;
  // A cluster starts sooner than a grid whose blocks wait for each other, and has its barrier in hardware.
  number cluster_blocks = 16;
  // It groups the slices of this many times its blocks sooner than a grid of those would.
  number cluster_overload = 3;
  // Up to this many slices for each block, and keys, a cluster's tables are faster than ranges of keys.
  number table_slices = 4096;
  number table_keys = 12288;
  // One block takes as long for this many slices as all take to draw tickets.
  number most_range_slices = 16384;
  // In a long index, all draw this many while one block groups one slice.
  number tickets_per_range_slice = 32;
  // Larger tiles give longer runs.
  number tile_slices = 4096;
  // More would leave the L1 cache no room for loads in flight. Ranges differ in size, so some of it is spare.
  number staged_slices = 40 * 1024;
  number spare_staged_percent = 10;

  // One thread follows a whole chain, which bounds the time that a hot bin takes.
  number longest_chained_line = 8192;
  // More would leave room for too few blocks on a multiprocessor, and fewer would leave their threads idle.
  number chained_bins = 16384;
  number least_chained_bins = 1024;

  // A segment is short up to one slice for this many in the job, which its thread ends well before the job
  // does,
  number slices_per_short_slice = 8192;
  number least_short_limit = 32;
  number hidden_short_limit = 256;
  // or up to this many times the mean, while that is within the limit.
  number short_limit_in_means = 3;
  number most_short_limit = 1024;
  // A piece must pay for merging its block's threads, and the last piece merges all the others.
  number least_piece_slices = 1024;
  number most_pieces_of_a_segment = 1024;

  // Segments with keys differ in length, and a smaller block waits less for its longest.
  number gather_block_threads = 128;
  number gather_blocks_per_multiprocessor = 4;
  // The vectors across a piece's tile. Its block's other threads lie along the piece.
  number tile_vectors = 8;
  // In a job this large, no one piece holds up the end, and rows that lie apart are read in longer stretches.
  number wide_tile_elements = 1 << 24;
  number wide_tile_vectors = 16;
  number wide_tile_columns = 64;
  // Blocks for pieces that may not exist cost time, so there are at most this many GPUs' worth.
  number piece_waves = 4;
  // Without keys, one GPU's worth has the least to merge. If it would leave the GPU less full than this, two
  // are taken.
  number least_wave_percent = 80;
  number least_piece_entries_per_lane = 8;
  // Lanes are added until this many bytes are read together, or with keys until a row has this many threads,
  number coalesced_bytes = 128;
  number keyed_lanes = 4;
  // or until there are this many GPUs' worth of threads, or until none has more entries than the most.
  number gather_waves = 1;
  number most_entries_per_lane = 64;
  // But a lane must pay for being merged.
  number least_entries_per_lane = 4;
  // Without keys, a segment that would give a lane more is shared by a block.
  number longest_lane = 128;
  // If the lanes would not fill the GPU, it takes this many to pay for clearing and merging pieces.
  number longest_lonely_lane = 32;
  // A thread takes several keys while they have few entries between them, and threads are plenty.
  number entries_per_thread = 32;
  number waves_before_key_runs = 4;
  number key_run_columns = 8;
  // Empty rows are filled faster in shorter runs, where a warp finds them at once.
  number filled_run_keys = 8;
};

}  // namespace samebits::detail

// For a small index. Each block of one cluster counts its own slices in a table of all the keys, and reads
// the others' tables in their shared memory. Where there are no clusters, one block does it all.
#pragma once

#include "cuda/grouping/grouping.cuh"

namespace samebits::detail::cuda {

class cluster_groups {
 public:
  __device__ __forceinline__ explicit cluster_groups(const grouping& task)
      : task_(task), table_(dynamic_shared_memory()), range_shift_(bit_width(task.size / gridDim.x)) {
    for (uint32_t at = threadIdx.x; at < divide_up(task.size + 1, 4U); at += blockDim.x)
      reinterpret_cast<uint4*>(table_)[at] = {};
    if (threadIdx.x < most_cluster_blocks) notes().range_sizes[threadIdx.x] = 0;
  }

  // A block has just one tile.
  __device__ __forceinline__ slice_tile tile() const {
    const uint32_t slices = divide_up(task_.length, gridDim.x);
    return {blockIdx.x, blockIdx.x * slices, smaller((blockIdx.x + 1) * slices, task_.length)};
  }

  // By the whole cluster, and ends in its barrier. Lanes need not merge their counts first: an increment that
  // returns nothing costs the same however many share its key.
  __device__ __forceinline__ void count(const uint32_t (&keys)[keys_in_flight], bool falls) const {
    falls = __syncthreads_or(falls) != 0;
    if (threadIdx.x == 0) notes().falls = falls;
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (keys[i] == task_.size) continue;
      atomicAdd(&table_[keys[i]], 1);
      atomicAdd(&notes().range_sizes[keys[i] >> range_shift_], 1);
    }
    wait_for_cluster();
  }

  // By the whole cluster, and ends in its barrier. Each block takes a range of the keys. In every block's
  // table, it replaces a key's count by the position where that block's slices of the key begin. Returns
  // whether the index is sorted, in which case no slice need be placed.
  __device__ __forceinline__ bool find_starts() const {
    const uint32_t block = threadIdx.x / most_cluster_blocks;
    const uint32_t range = threadIdx.x % most_cluster_blocks;
    const block_notes* const other = block < gridDim.x ? in_cluster_block(&notes(), block) : nullptr;
    const bool falls = other != nullptr && other->falls != 0;
    uint32_t placed =
        prefix_in_block(other != nullptr && range < blockIdx.x ? other->range_sizes[range] : 0).total;
    const bool is_sorted = __syncthreads_or(falls) == 0;

    const uint32_t end = smaller((blockIdx.x + 1) << range_shift_, task_.size + 1);
#pragma unroll 1
    for (uint32_t first = blockIdx.x << range_shift_; first < end; first += blockDim.x) {
      const uint32_t key = first + threadIdx.x;
      uint32_t counts[most_cluster_blocks];
      uint32_t own = 0;
#pragma unroll
      for (int at = 0; at < most_cluster_blocks; ++at)
        counts[at] = key < end && at < gridDim.x ? *in_cluster_block(table_ + key, at) : 0;
#pragma unroll
      for (const uint32_t count : counts) own += count;
      __syncthreads();
      const auto [before, total] = prefix_in_block(own);
      uint32_t begin = placed + before;
      placed += total;
      if (key >= end) continue;
      task_.groups.starts[key] = begin;
      if (own > task_.groups.short_limit) list_pieces(task_, key, {begin, begin + own});
#pragma unroll
      for (int at = 0; at < most_cluster_blocks; ++at) {
        if (!is_sorted && counts[at] != 0) *in_cluster_block(table_ + key, at) = begin;
        begin += counts[at];
      }
    }
    wait_for_cluster();
    return is_sorted;
  }

  __device__ __forceinline__ void place(const uint32_t (&keys)[keys_in_flight]) const {
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (keys[i] != task_.size) task_.groups.order[atomicAdd(&table_[keys[i]], 1)] = tile().slice(i);
    }
  }

 private:
  struct block_notes {
    uint32_t range_sizes[most_cluster_blocks];
    uint32_t falls;
  };

  static __device__ __forceinline__ block_notes& notes() {
    __shared__ block_notes own;
    return own;
  }

  const grouping& task_;
  uint32_t* table_;
  int range_shift_;
};

}  // namespace samebits::detail::cuda

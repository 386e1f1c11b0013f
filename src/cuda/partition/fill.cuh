// The second step of a partition: a block fills one part in shared memory and rounds it there. A hot part is
// cut into chunks, which merge in a slot in global memory.
//
// A Part says what a bin holds. It is made from the job and the partition_state, and has
//   total        whose values the split moves,
//   layout       of a table that holds every total of the values that the split saw,
//   add_four     into a block's bins,
//   finish       for those, and finish_from for a bin of a slot.
#pragma once

#include "cuda/partition/partition.cuh"
#include "cuda/partition/run_reader.cuh"
#include "cuda/totals/block_totals.cuh"

namespace samebits::detail::cuda {

__device__ __forceinline__ bin_table slot_table(const partition_plan& plan, const partition_arrays& arrays,
                                                int slot, const table_layout& layout) {
  return {arrays.slot_tables + slot * plan.slot_bytes, int64_t{1} << plan.part_shift, layout};
}

// Every block counts the hot parts. The first lists their chunks, and block s clears slot s if it is used.
template <class Part>
__global__ void __launch_bounds__(1024)
    cut_hot_parts(const __grid_constant__ job work, partition_plan plan, partition_arrays arrays) {
  follow_earlier_kernels();
  if (arrays.state->is_added_directly != 0) return;
  uint32_t slots = 0;
  uint32_t chunks = 0;
  for (int base = 0; base < arrays.parts; base += blockDim.x) {
    const int part = base + threadIdx.x;
    const auto size = static_cast<int64_t>(part < arrays.parts ? arrays.state->part_sizes[part] : 0);
    const auto count =
        static_cast<int>(size < plan.cut_from ? 0 : (size + plan.chunk_elements / 2) / plan.chunk_elements);
    // Both sums stay far below 2^16, so one scan gives the two.
    const auto [before, total] = prefix_in_block(count << 16 | (count > 0 ? 1 : 0));
    if (blockIdx.x == 0 && count > 0) {
      const int slot = slots + (before & 0xffff);
      arrays.slot_parts[slot] = part;
      for (int number = 0; number < count; ++number)
        arrays.chunks[chunks + (before >> 16) + number] = {part, number, count, slot};
    }
    slots += total & 0xffff;
    chunks += total >> 16;
    __syncthreads();
  }
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    arrays.state->slot_count = slots;
    arrays.state->chunk_count = chunks;
  }
  if (blockIdx.x >= slots) return;
  auto* const slot = reinterpret_cast<uint4*>(arrays.slot_tables + blockIdx.x * plan.slot_bytes);
  const int64_t vectors =
      (Part(work, *arrays.state).layout.bytes_per_bin() << plan.part_shift) / sizeof(uint4);
  for (int64_t at = threadIdx.x; at < vectors; at += blockDim.x) slot[at] = {};
}

// Chunks come first, then the parts that were not cut, which have no slot. The part is negative after the
// last.
__device__ __forceinline__ part_chunk claim_work(const partition_plan& plan, const partition_arrays& arrays) {
  __shared__ part_chunk claimed;
  partition_state& state = *arrays.state;
  __syncthreads();
  if (threadIdx.x == 0) {
    int item = 0;
    int part = 0;
    do {
      item = static_cast<int>(atomicAdd(&state.next_item, 1));
      part = item - state.chunk_count;
    } while (part >= 0 && part < arrays.parts &&
             static_cast<int64_t>(state.part_sizes[part]) >= plan.cut_from);
    claimed = part < 0 ? arrays.chunks[item] : part_chunk{part < arrays.parts ? part : -1, 0, 1, -1};
  }
  __syncthreads();
  return claimed;
}

// A block claims one part or chunk after another. Its warps read that part's runs from the tiles, and each
// thread adds four elements at a time to the block's bins.
template <class Part>
__global__ void __launch_bounds__(1024)
    fill_parts(const __grid_constant__ job work, const __grid_constant__ partition_plan plan,
               const __grid_constant__ partition_arrays arrays) {
  using Total = typename Part::total;
  if (!follow_if_faultless(work) || arrays.state->is_added_directly != 0) return;
  const run_reader<Total> reader(plan, arrays, dynamic_shared_memory());
  uint32_t* const words = dynamic_shared_memory() + reader.shared_words();
  const Part part(work, *arrays.state);
  const table_layout& layout = part.layout;
  const int bin_words = block_totals<Total>::words_per_bin(work, layout.window);
  const bool has_flags = arrays.state->has_specials != 0;
  // Values that span many limbs leave room for only a slice of the part at a time.
  const int capacity = ((plan.fill.shared_bytes - spare_bin_bytes) / 4 - reader.shared_words()) /
                       (bin_words + (has_flags ? 1 : 0));

  for (part_chunk chunk = claim_work(plan, arrays); chunk.part >= 0; chunk = claim_work(plan, arrays)) {
    const int part_first = chunk.part << plan.part_shift;
    const int part_bins = smaller(1 << plan.part_shift, arrays.bins - part_first);
    const bool is_empty = arrays.state->tile_ends[chunk.part] == 0;
    const bool is_cut = chunk.slot >= 0;
    const bin_table slot = slot_table(plan, arrays, larger(chunk.slot, 0), layout);
    for (int first_key = 0; first_key < part_bins; first_key += capacity) {
      const int bins = smaller(capacity, part_bins - first_key);
      uint32_t* const flags = !has_flags ? nullptr
                              : is_cut   ? slot.flags + first_key
                                         : words + bins * bin_words + 1;
      const block_totals<Total> totals(work, words, {bins, 0}, layout.window, {flags});
      totals.clear();
      if (has_flags && !is_cut) clear_shared(flags, bins);
      __syncthreads();
      if (!is_empty)
        reader.read(chunk, first_key,
                    [&](const uint32_t* keys, const auto* values) { part.add_four(totals, keys, values); });
      if (is_cut) {
        totals.merge_into(slot, first_key);
      } else {
        part.finish(totals, arrays.first_bin + part_first + first_key);
      }
      __syncthreads();
    }
  }
}

// A thread finishes one bin of a slot.
template <class Part>
__global__ void finish_hot_parts(const __grid_constant__ job work, partition_plan plan,
                                 partition_arrays arrays) {
  if (!follow_if_faultless(work)) return;
  const Part part(work, *arrays.state);
  for_each_item(int64_t{arrays.state->slot_count} << plan.part_shift, [&](int64_t item) {
    const auto slot = static_cast<int>(item >> plan.part_shift);
    const int key = static_cast<int>(item) & ((1 << plan.part_shift) - 1);
    const int bin = (arrays.slot_parts[slot] << plan.part_shift) + key;
    if (bin < arrays.bins)
      part.finish_from(slot_table(plan, arrays, slot, part.layout), key, arrays.first_bin + bin);
  });
}

template <class Part>
void split_and_fill(const pass& current) {
  const job& work = current.work;
  const partition_plan& plan = current.plan.partition;
  const partition_arrays arrays{current.first_bin,
                                static_cast<int>(current.bins),
                                static_cast<int>(divide_up(current.bins, int64_t{1} << plan.part_shift)),
                                current.at<partition_state>(plan.state),
                                current.at<part_chunk>(plan.chunks),
                                current.at<int>(plan.slot_parts),
                                current.at<std::byte>(plan.slot_tables),
                                current.at<std::uint16_t>(plan.offsets),
                                current.at<std::uint16_t>(plan.keys),
                                current.at<void>(plan.values)};
  current.clear_scratch(plan.chunks);
  const bool may_add_directly = current.plan.direct.longest_run != 0;
  if (may_add_directly) choose_direct_by_sample(current, &arrays.state->is_added_directly);
  split_into_parts(current, arrays);
  if (plan.slots > 0) launch_next(current.on, cut_hot_parts<Part>, {plan.slots, 1024}, work, plan, arrays);
  launch_next(current.on, fill_parts<Part>, plan.fill, work, plan, arrays);
  if (plan.slots > 0) {
    launch_shape shape = over_items(int64_t{plan.slots} << plan.part_shift);
    shape.blocks = smaller(shape.blocks, 8 * plan.fill.blocks);
    launch_next(current.on, finish_hot_parts<Part>, shape, work, plan, arrays);
  }
  if (may_add_directly) run_direct(current, &arrays.state->is_added_directly);
}

}  // namespace samebits::detail::cuda

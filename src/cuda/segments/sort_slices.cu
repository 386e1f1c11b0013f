// Sorts the slices by key, and finds where each key's segment starts.
#include "cuda/ranking/sort.hpp"
#include "cuda/segments/segment_list.cuh"

namespace samebits::detail::cuda {
namespace {

// Slices that are left out get the key after the last, and so sort to the end.
__global__ void list_keys(const __grid_constant__ job work, uint32_t* keys, uint32_t* order, bool gathered) {
  follow_earlier_kernels();
  for_each_item(work.shape.length, [&](int64_t along) {
    const int64_t key =
        key_from_index(work, load_at(work.keys.index, {0, along, 0}), {0, along, 0}, work.finish.fault);
    const int64_t slice = value_slice(work, along, work.finish.fault);
    keys[along] = static_cast<uint32_t>(key == no_bin || slice == no_bin ? work.keys.size : key);
    order[along] = static_cast<uint32_t>(gathered ? slice : along);
  });
}

__global__ void find_starts(const uint32_t* keys, uint32_t length, int64_t size, uint32_t* starts) {
  follow_earlier_kernels();
  for_each_item(size + 1, [&](int64_t key) {
    uint32_t below = 0;
    for (uint32_t step = 1U << (31 - __clz(length)); step > 0; step /= 2) {
      if (below + step <= length && keys[below + step - 1] < key) below += step;
    }
    starts[key] = below;
  });
}

}  // namespace

void sort_slices(const pass& current, segment_list& list) {
  const job& work = current.work;
  const segments_plan& plan = list.plan;
  const sort_buffers<uint32_t> buffers{
      {current.at<uint32_t>(plan.keys[0]), current.at<uint32_t>(plan.keys[1])},
      {current.at<uint32_t>(plan.order[0]), current.at<uint32_t>(plan.order[1])}};
  launch_next(current.on, list_keys, over_items(divide_up<int64_t>(work.shape.length, 4)), work,
              buffers.keys[0], buffers.order[0], list.is_gathered);
  const int sorted = sort_pairs(current.on, buffers, work.shape.length, bit_width(work.keys.size),
                                current.at<void>(plan.sort_space), plan.sort_bytes);
  list.keys = buffers.keys[sorted];
  list.order = buffers.order[sorted];
  list.starts = current.at<uint32_t>(plan.starts);
  launch_next(current.on, find_starts, over_items(work.keys.size + 1), list.keys,
              static_cast<uint32_t>(work.shape.length), work.keys.size, current.at<uint32_t>(plan.starts));
}

}  // namespace samebits::detail::cuda

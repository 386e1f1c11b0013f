#include "cuda/ranking/sort.hpp"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

namespace samebits::detail::cuda {
namespace {

// CUB is asked once how much space it needs, and then runs.
template <class Run>
void with_space(const queue& on, Run&& run) {
  // CUB takes the thread's last error for its own, though the caller may have dealt with it long ago.
  cudaGetLastError();
  std::size_t needed = 0;
  check(run(nullptr, needed), "sorting");
  const std::shared_ptr<void> space = on.scratch(static_cast<int64_t>(needed));
  check(run(space.get(), needed), "sorting");
}

}  // namespace

int sort_pairs(const queue& on, const sort_buffers& buffers, int64_t count, int bits) {
  cub::DoubleBuffer<uint64_t> keys(buffers.keys[0], buffers.keys[1]);
  cub::DoubleBuffer<uint32_t> order(buffers.order[0], buffers.order[1]);
  with_space(on, [&](void* memory, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, keys, order, static_cast<uint32_t>(count), 0, bits,
                                           on.stream);
  });
  return keys.selector;
}

void running_sums(const queue& on, uint32_t* numbers, int64_t count) {
  with_space(on, [&](void* memory, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(memory, bytes, numbers, numbers, static_cast<uint32_t>(count),
                                         on.stream);
  });
}

}  // namespace samebits::detail::cuda

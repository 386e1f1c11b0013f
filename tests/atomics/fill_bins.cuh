#pragma once

#include "on_gpu.cuh"
#include "perform.hpp"
#include "samebits/block_bins.hpp"

namespace samebits::test {

// Flushes half-way as well, which must leave the bins empty and ready.
template <reduction Reduce, class T, class Total>
__global__ void fill_bins(Total* totals, int size, int bytes, const element* elements, int count,
                          int* refused) {
  extern __shared__ std::uint64_t shared[];
  block_bins<Reduce, T> bins(shared, bytes, totals, size);
#pragma unroll 1
  for (int half = 0; half < 2; ++half) {
    for_each_in_grid((count + 1 - half) / 2, [&](int i) {
      const element next = elements[2 * i + half];
      if constexpr (Reduce == reduction::count) {
        if (!bins.add(next.key)) atomicAdd(refused, 1);
      } else {
        if (!bins.add(next.key, unpack<T>(next.value))) atomicAdd(refused, 1);
      }
    });
    bins.flush();
  }
}

template <reduction Reduce, class T, class Total = typename block_bins<Reduce, T>::total_type>
binned_outcome through_block_bins(const keyed_trial& trial, Total initial) {
  const int usual = static_cast<int>(block_bins<Reduce, T>::shared_bytes(trial.size));
  const int bytes = trial.shared_bytes < 0 ? usual : trial.shared_bytes;
  const on_gpu elements(trial.elements);
  const on_gpu totals{std::vector<Total>(trial.size, initial)};
  const on_gpu refused{std::vector<int>(1)};
  const dim3 threads = trial.threads % 2 == 0 ? dim3(trial.threads / 2, 2) : dim3(trial.threads);
  fill_bins<Reduce, T><<<trial.blocks, threads, bytes>>>(totals.data(), trial.size, bytes, elements.data(),
                                                         elements.size(), refused.data());
  return {pack_all(totals.read()), refused.read()[0]};
}

}  // namespace samebits::test

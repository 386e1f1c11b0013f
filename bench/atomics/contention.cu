// Cells, float maxima and private bins, each beside what a CUDA programmer would otherwise write.
#include <cmath>
#include <cuda/atomic>

#include "arrays.cuh"
#include "samebits/block_bins.hpp"
#include "samebits/fixed.hpp"

namespace bench {
namespace {

using samebits::exact;
using samebits::reduction;
using fixed_cell = samebits::fixed<float, -32>;

constexpr int elements = 1 << 26;
constexpr int many_targets = 1 << 20;
constexpr int few_bins = 256;

// A key names a row of `Width` targets. With nine, this is the shape of Gaussian splatting's backward pass.
template <int Width, class Target, class Update>
__global__ void update_targets(Target* targets, const int* keys, const float* values, Update update) {
  Target* const row = targets + Width * keys[element_index()];
  const float value = values[element_index()];
#pragma unroll
  for (int column = 0; column < Width; ++column) update(row + column, value * (column + 1));
}

// One thread for each element, after setting every byte of the targets.
template <int Width = 1, class Target, class Update>
work per_element(const device_array<Target>& targets, int byte, const input& data, Update update) {
  return [&targets, &data, byte, update] {
    targets.set_bytes(byte);
    update_targets<Width><<<data.blocks(), block_size>>>(targets.data(), data.keys(), data.values(), update);
  };
}

struct cuda_add {
  __device__ void operator()(float* target, float value) const { atomicAdd(target, value); }
};
struct cuda_count {
  __device__ void operator()(unsigned* target, float) const { atomicAdd(target, 1U); }
};
struct cuda_max {
  __device__ void operator()(float* target, float value) const {
    cuda::atomic_ref<float, cuda::thread_scope_device>(*target).fetch_max(value, cuda::memory_order_relaxed);
  }
};
struct cell_add {
  template <class Cell>
  __device__ void operator()(Cell* target, float value) const {
    samebits::atomic_add(target, value);
  }
};
struct store_max {
  __device__ void operator()(float* target, float value) const { samebits::atomic_store_max(target, value); }
};

// The check on exact sums: fixed point in units of 2^-80, which holds every normal deviate drawn here.
struct wide_total {
  unsigned long long digits[3];
};
struct wide_total_add {
  __device__ void operator()(wide_total* target, float value) const {
    double rest = value * 0x1p26;
    for (unsigned long long& digit : target->digits) {
      atomicAdd(&digit, static_cast<unsigned long long>(static_cast<long long>(rest)));
      rest = (rest - trunc(rest)) * 0x1p27;
    }
  }
};

template <int Width = 1>
bool sums_are_right(const device_array<exact<float>>& cells, const input& data) {
  const device_array<wide_total> reference(Width * data.bins);
  per_element<Width>(reference, 0, data, wide_total_add{})();
  const auto matches = [](const exact<float>& cell, const wide_total& expected) {
    __int128 total = 0;
    for (const unsigned long long digit : expected.digits)
      total = (total << 27) + static_cast<long long>(digit);
    return cell.value() == std::ldexp(static_cast<float>(total), -80) &&
           cell.value<double>() == std::ldexp(static_cast<double>(total), -80);
  };
  return std::ranges::equal(cells.to_host(), reference.to_host(), matches);
}

struct whole_units_add {
  __device__ void operator()(long long* total, float value) const {
    atomicAdd(reinterpret_cast<unsigned long long*>(total), __double2ll_rn(value * 0x1p32));
  }
};

template <int Width>
bool sums_are_right(const device_array<fixed_cell>& cells, const input& data) {
  const device_array<long long> reference(Width * data.bins);
  per_element<Width>(reference, 0, data, whole_units_add{})();
  const auto matches = [](const fixed_cell& cell, long long units) {
    return cell.value<double>() == std::ldexp(static_cast<double>(units), -32);
  };
  return std::ranges::equal(cells.to_host(), reference.to_host(), matches);
}

template <class Cell, int Width = 1>
void time_cells(const session& run, const char* name, const input& data, double factor) {
  const device_array<Cell> ours(Width * data.bins);
  const device_array<float> peer(Width * data.bins);
  race(run, data.named(name), per_element<Width>(ours, 0, data, cell_add{}), "atomicAdd",
       per_element<Width>(peer, 0, data, cuda_add{}), factor,
       [&] { return sums_are_right<Width>(ours, data); });
}

void time_maxima(const session& run, const char* name, const input& data, double factor) {
  constexpr int very_negative = 0xfe;
  const device_array<float> ours(data.bins);
  const device_array<float> peer(data.bins);
  race(run, data.named(name), per_element(ours, very_negative, data, store_max{}), "cuda::atomic_ref",
       per_element(peer, very_negative, data, cuda_max{}), factor,
       [&] { return ours.to_host() == peer.to_host(); });
}

__global__ void count_keys(unsigned* totals, const int* keys, int size) {
  using counts = samebits::block_bins<reduction::count, unsigned>;
  __shared__ counts::storage<few_bins> storage;
  counts bins(storage, totals);
  for (int i = element_index(); i < size; i += gridDim.x * blockDim.x) {
    if (!bins.add(keys[i])) __trap();
  }
  bins.flush();
}

__global__ void sum_weights(exact<float>* totals, const int* keys, const float* weights, int size) {
  using sums = samebits::block_bins<reduction::sum, float>;
  __shared__ sums::storage<few_bins> storage;
  sums bins(storage, totals);
  for (int i = element_index(); i < size; i += gridDim.x * blockDim.x) {
    if (!bins.add(keys[i], weights[i])) __trap();
  }
  bins.flush();
}

int resident_blocks() {
  int processors = 0;
  check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  return 8 * processors;
}

void time_counts(const session& run, const input& data) {
  const device_array<unsigned> ours(data.bins);
  const device_array<unsigned> peer(data.bins);
  const auto launch = [&, blocks = resident_blocks()] {
    ours.set_bytes(0);
    count_keys<<<blocks, block_size>>>(ours.data(), data.keys(), data.elements);
  };
  race(run, data.named("counts"), launch, "atomicAdd", per_element(peer, 0, data, cuda_count{}), 1.0 / 30,
       [&] { return ours.to_host() == peer.to_host(); });
}

void time_weights(const session& run, const input& data) {
  const device_array<exact<float>> ours(data.bins);
  const device_array<float> peer(data.bins);
  const auto launch = [&, blocks = resident_blocks()] {
    ours.set_bytes(0);
    sum_weights<<<blocks, block_size>>>(ours.data(), data.keys(), data.values(), data.elements);
  };
  race(run, data.named("exact weights"), launch, "atomicAdd", per_element(peer, 0, data, cuda_add{}),
       1.0 / 30, [&] { return sums_are_right(ours, data); });
}

// 2^26 adds to exact cells, beside atomicAdd.
BENCHMARK(atomics, exact_cells) {
  time_cells<exact<float>>(run, "one cell", {run, elements, 1, key_shape::equal}, 1.0 / 25);
  time_cells<exact<float>>(run, "2^20 cells", {run, elements, many_targets, key_shape::uniform}, 2.5);
}

// 2^26 adds to fixed cells, beside atomicAdd.
BENCHMARK(atomics, fixed_cells) {
  time_cells<fixed_cell>(run, "one cell", {run, elements, 1, key_shape::equal}, 1.0 / 25);
  time_cells<fixed_cell>(run, "2^20 cells", {run, elements, many_targets, key_shape::uniform}, 1.25);
}

// Each thread adds to nine cells, as in Gaussian splatting's backward pass.
BENCHMARK(atomics, nine_adds) {
  for (const int rows : {1 << 13, 1 << 16}) {
    for (const key_shape shape : {key_shape::uniform, key_shape::sorted}) {
      const input data(run, elements / 16, rows, shape);
      time_cells<exact<float>, 9>(run, "nine exact adds", data, 2.5);
      time_cells<fixed_cell, 9>(run, "nine fixed adds", data, 1.25);
    }
  }
}

// atomic_store_max of floats, beside cuda::atomic_ref.
BENCHMARK(atomics, float_maxima) {
  time_maxima(run, "one variable", {run, elements, 1, key_shape::equal}, 1.0 / 30);
  for (const key_shape shape : key_shapes)
    time_maxima(run, "2^20 variables", {run, elements, many_targets, shape}, 1.0 / 2);
}

// Counts and exact sums in 256 block_bins, beside atomicAdd.
BENCHMARK(atomics, block_bins) {
  for (const key_shape shape : key_shapes) {
    const input data(run, elements, few_bins, shape);
    time_counts(run, data);
    time_weights(run, data);
  }
}

}  // namespace
}  // namespace bench

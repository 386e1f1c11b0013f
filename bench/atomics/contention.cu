// Cells, float maxima and private bins, each beside what a CUDA programmer would otherwise write.
#include <cmath>
#include <cuda/atomic>

#include "harness.cuh"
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
constexpr key_shape all_shapes[] = {key_shape::uniform, key_shape::skewed, key_shape::equal,
                                    key_shape::sorted};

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
std::function<void()> per_element(const device_array<Target>& targets, int byte, const input& data,
                                  Update update) {
  return [&targets, &data, byte, update] {
    targets.set_bytes(byte);
    update_targets<Width>
        <<<data.blocks(), block_size>>>(targets.data(), data.keys.data(), data.values.data(), update);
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
void time_cells(const char* row, const char* name, const input& data, double allowed) {
  const device_array<Cell> ours(Width * data.bins);
  const device_array<float> peer(Width * data.bins);
  const timings times =
      time_both(per_element<Width>(ours, 0, data, cell_add{}), per_element<Width>(peer, 0, data, cuda_add{}));
  report(data, {row, name, "atomicAdd", times, allowed, sums_are_right<Width>(ours, data)});
}

void time_maxima(const char* name, const input& data, double allowed) {
  constexpr int very_negative = 0xfe;
  const device_array<float> ours(data.bins);
  const device_array<float> peer(data.bins);
  const timings times = time_both(per_element(ours, very_negative, data, store_max{}),
                                  per_element(peer, very_negative, data, cuda_max{}));
  report(data, {"G16", name, "cuda::atomic_ref", times, allowed, ours.to_host() == peer.to_host()});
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

void time_counts(const input& data) {
  const device_array<unsigned> ours(data.bins);
  const device_array<unsigned> peer(data.bins);
  const auto run = [&, blocks = resident_blocks()] {
    ours.set_bytes(0);
    count_keys<<<blocks, block_size>>>(ours.data(), data.keys.data(), data.elements);
  };
  const timings times = time_both(run, per_element(peer, 0, data, cuda_count{}));
  report(data, {"G17", "counts", "atomicAdd", times, 1.0 / 30, ours.to_host() == peer.to_host()});
}

void time_weights(const input& data) {
  const device_array<exact<float>> ours(data.bins);
  const device_array<float> peer(data.bins);
  const auto run = [&, blocks = resident_blocks()] {
    ours.set_bytes(0);
    sum_weights<<<blocks, block_size>>>(ours.data(), data.keys.data(), data.values.data(), data.elements);
  };
  const timings times = time_both(run, per_element(peer, 0, data, cuda_add{}));
  report(data, {"G17", "exact weights", "atomicAdd", times, 1.0 / 30, sums_are_right(ours, data)});
}

}  // namespace

void exact_cells() {
  time_cells<exact<float>>("G15", "one cell", {elements, 1, key_shape::equal}, 1.0 / 25);
  time_cells<exact<float>>("G15", "2^20 cells", {elements, many_targets, key_shape::uniform}, 2.5);
}

void fixed_cells() {
  time_cells<fixed_cell>("K1", "one cell", {elements, 1, key_shape::equal}, 1.0 / 25);
  time_cells<fixed_cell>("K1", "2^20 cells", {elements, many_targets, key_shape::uniform}, 1.25);
}

void nine_adds() {
  for (const int rows : {1 << 13, 1 << 16}) {
    for (const key_shape shape : {key_shape::uniform, key_shape::sorted}) {
      const input data(elements / 16, rows, shape);
      time_cells<exact<float>, 9>("K3", "nine exact adds", data, 2.5);
      time_cells<fixed_cell, 9>("K3", "nine fixed adds", data, 1.25);
    }
  }
}

void float_maxima() {
  time_maxima("one variable", {elements, 1, key_shape::equal}, 1.0 / 30);
  for (const key_shape shape : all_shapes)
    time_maxima("2^20 variables", {elements, many_targets, shape}, 1.0 / 2);
}

void private_bins() {
  for (const key_shape shape : all_shapes) {
    const input data(elements, few_bins, shape);
    time_counts(data);
    time_weights(data);
  }
}

}  // namespace bench

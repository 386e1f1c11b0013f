#include "peers.hpp"

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>

#include "harness.hpp"

namespace bench {
namespace {

template <class T>
struct alignas(16) four {
  T at[4];
};

template <class T>
T* elements(const buffer& array) {
  return static_cast<T*>(array.data());
}

int multiprocessors() {
  int count = 0;
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
  return count;
}

void clear(const buffer& array) {
  check(cudaMemsetAsync(array.data(), 0, array.size() * size_of(array.type())));
}

struct vector_arrays {
  const uint4* data[3];
  std::int64_t lengths[3];
};

__global__ void __launch_bounds__(512) read_vectors(vector_arrays arrays, unsigned* never) {
  unsigned seen = 0;
  const std::int64_t step = std::int64_t{gridDim.x} * blockDim.x;
#pragma unroll
  for (int array = 0; array < 3; ++array) {
#pragma unroll 4
    for (std::int64_t at = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; at < arrays.lengths[array];
         at += step) {
      const uint4 words = arrays.data[array][at];
      seen ^= words.x ^ words.y ^ words.z ^ words.w;
    }
  }
  if (seen == 0x5eed5eed) *never = seen;
}

__global__ void add_vectors(const float4* a, const float4* b, float4* sums, std::int64_t count) {
  const std::int64_t at = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (at >= count) return;
  const float4 x = a[at];
  const float4 y = b[at];
  sums[at] = {x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w};
}

// Without values, each key adds 1.
template <class T>
__device__ __forceinline__ void add_all(const four<int>* keys, const four<T>* values, std::int64_t count,
                                        T* bins) {
  const std::int64_t step = std::int64_t{gridDim.x} * blockDim.x;
#pragma unroll 2
  for (std::int64_t at = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; at < count; at += step) {
    const four<int> key = keys[at];
    const four<T> value = std::is_integral_v<T> ? four<T>{{1, 1, 1, 1}} : values[at];
#pragma unroll
    for (int i = 0; i < 4; ++i) atomicAdd(bins + key.at[i], value.at[i]);
  }
}

template <class T>
__global__ void add_in_global(const four<int>* __restrict__ keys, const four<T>* __restrict__ values,
                              std::int64_t count, T* out) {
  add_all(keys, values, count, out);
}

template <class T>
__global__ void __launch_bounds__(1024)
    add_in_shared(const four<int>* __restrict__ keys, const four<T>* __restrict__ values, std::int64_t count,
                  T* out, int size) {
  extern __shared__ double memory[];
  T* const bins = reinterpret_cast<T*>(memory);
  for (int bin = threadIdx.x; bin < size; bin += blockDim.x) bins[bin] = 0;
  __syncthreads();
  add_all(keys, values, count, bins);
  __syncthreads();
  for (int bin = threadIdx.x; bin < size; bin += blockDim.x) atomicAdd(out + bin, bins[bin]);
}

template <class T>
work add_atomically(const T* values, const buffer& keys, const buffer& out, bool in_shared) {
  const std::int64_t count = keys.size() / 4;
  const int blocks =
      static_cast<int>(std::min<std::int64_t>(multiprocessors() * (in_shared ? 2 : 8), count / 256 + 1));
  return [=] {
    clear(out);
    const auto* const fours = reinterpret_cast<const four<T>*>(values);
    if (in_shared) {
      add_in_shared<<<blocks, 1024, out.size() * sizeof(T)>>>(elements<four<int>>(keys), fours, count,
                                                              elements<T>(out), static_cast<int>(out.size()));
    } else {
      add_in_global<<<blocks, 256>>>(elements<four<int>>(keys), fours, count, elements<T>(out));
    }
  };
}

// CUB's scratch is allocated beforehand, which spares it a cost that our time includes.
template <class Call>
work with_space(Call call) {
  std::size_t bytes = 0;
  check(call(nullptr, bytes));
  const buffer space(samebits::context::cuda(), dtype::uint8, {static_cast<std::int64_t>(bytes)});
  return [=]() mutable { check(call(space.data(), bytes)); };
}

template <class T>
work cub_sum_of(const buffer& values, const buffer& total) {
  return with_space([=](void* space, std::size_t& bytes) {
    return cub::DeviceReduce::Sum(space, bytes, elements<T>(values), elements<T>(total),
                                  static_cast<int>(values.size()));
  });
}

template <class Key>
work cub_count_of(const buffer& keys, const buffer& counts) {
  const auto bins = static_cast<int>(counts.size());
  return with_space([=](void* space, std::size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(space, bytes, elements<Key>(keys), elements<unsigned>(counts),
                                               bins + 1, 0, bins, static_cast<int>(keys.size()));
  });
}

}  // namespace

work read_only(const std::vector<buffer>& arrays) {
  vector_arrays vectors{};
  for (std::size_t at = 0; at < arrays.size(); ++at) {
    vectors.data[at] = elements<uint4>(arrays[at]);
    vectors.lengths[at] = arrays[at].size() * size_of(arrays[at].type()) / 16;
  }
  const buffer never(samebits::context::cuda(), dtype::uint32, {});
  return [=, blocks = 4 * multiprocessors()] {
    read_vectors<<<blocks, 512>>>(vectors, elements<unsigned>(never));
  };
}

work vector_add(const buffer& a, const buffer& b, const buffer& sums) {
  return [=, count = a.size() / 4] {
    add_vectors<<<(count + 255) / 256, 256>>>(elements<float4>(a), elements<float4>(b),
                                              elements<float4>(sums), count);
  };
}

work cub_sum(const buffer& values, const buffer& total) {
  return values.type() == dtype::float32 ? cub_sum_of<float>(values, total)
                                         : cub_sum_of<double>(values, total);
}

work cub_count(const buffer& keys, const buffer& counts) {
  if (counts.size() > 1 << 20) return {};
  return keys.type() == dtype::uint8 ? cub_count_of<std::uint8_t>(keys, counts)
                                     : cub_count_of<int>(keys, counts);
}

work atomic_count(const buffer& keys, const buffer& counts) {
  return add_atomically<unsigned>(nullptr, keys, counts, false);
}

work atomic_scatter(const buffer& values, const buffer& keys, const buffer& out, bool in_shared) {
  return values.type() == dtype::float32 ? add_atomically(elements<float>(values), keys, out, in_shared)
                                         : add_atomically(elements<double>(values), keys, out, in_shared);
}

}  // namespace bench

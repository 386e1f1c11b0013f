// The usual scatter of rows: a thread for each element, or each vector of them, and one float atomic.
#include <cuda_bf16.h>

#include "harness/cuda/harness.hpp"

namespace bench {
namespace {

struct alignas(16) eight_bfloat16 {
  unsigned pairs[4];
};

template <class T>
__device__ void add(T* target, T amount) {
  atomicAdd(target, amount);
}

// Before sm_90 there are no vector atomics, and bfloat16 is added in pairs.
__device__ void add(float4* target, float4 amount) {
#if __CUDA_ARCH__ >= 900
  atomicAdd(target, amount);
#else
  for (int at = 0; at < 4; ++at) atomicAdd(&target->x + at, (&amount.x)[at]);
#endif
}

__device__ void add(eight_bfloat16* target, eight_bfloat16 amount) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "red.global.add.noftz.v4.bf16x2 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(target)),
      "r"(amount.pairs[0]), "r"(amount.pairs[1]), "r"(amount.pairs[2]), "r"(amount.pairs[3]));
#elif __CUDA_ARCH__ >= 800
  for (int at = 0; at < 4; ++at)
    atomicAdd(reinterpret_cast<__nv_bfloat162*>(target) + at, reinterpret_cast<__nv_bfloat162*>(&amount)[at]);
#else
  __trap();
#endif
}

template <class Vector>
__global__ void add_rows(const Vector* __restrict__ values, const std::int64_t* __restrict__ keys,
                         unsigned count, unsigned width, Vector* out) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count) add(out + keys[at / width] * width + at % width, values[at]);
}

// Empty if a row is no whole number of vectors.
template <class Vector>
work scatter_as(const buffer& values, const buffer& keys, const buffer& out) {
  const std::int64_t row_bytes = values.size() / keys.size() * size_of(values.type());
  if (row_bytes % sizeof(Vector) != 0) return {};
  const auto width = static_cast<unsigned>(row_bytes / sizeof(Vector));
  const auto count = static_cast<unsigned>(keys.size() * width);
  return [=] {
    check(cudaMemsetAsync(out.data(), 0, out.size() * size_of(out.type())));
    add_rows<<<(count + 255) / 256, 256>>>(static_cast<const Vector*>(values.data()),
                                           static_cast<const std::int64_t*>(keys.data()), count, width,
                                           static_cast<Vector*>(out.data()));
  };
}

}  // namespace

std::map<std::string, work> racy_row_scatters(const buffer& values, const buffer& keys, const buffer& out) {
  if (values.type() == dtype::float64) return {{"atomics", scatter_as<double>(values, keys, out)}};
  if (values.type() == dtype::bfloat16)
    return {{"vector atomics", scatter_as<eight_bfloat16>(values, keys, out)}};
  return {{"atomics", scatter_as<float>(values, keys, out)},
          {"vector atomics", scatter_as<float4>(values, keys, out)}};
}

}  // namespace bench

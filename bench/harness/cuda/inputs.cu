#include "inputs.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <curand_kernel.h>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

#include "harness.hpp"

namespace bench {
namespace {

using generator = curandStatePhilox4_32_10_t;

template <class Visit>
__global__ void visit_all(std::int64_t count, int seed, Visit visit) {
  const std::int64_t thread = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  generator random;
  curand_init(seed, thread, 0, &random);
  for (std::int64_t at = thread; at < count; at += std::int64_t{gridDim.x} * blockDim.x) visit(at, random);
}

template <class Visit>
void generate(std::int64_t count, int seed, Visit visit) {
  visit_all<<<2048, 256>>>(count, seed, visit);
  check(cudaDeviceSynchronize());
}

struct key_maker {
  std::int64_t count;
  std::int64_t bins;
  key_shape shape;

  __device__ std::int64_t operator()(std::int64_t at, generator& random) const {
    if (shape == key_shape::equal) return bins / 3;
    if (shape == key_shape::sorted) return at * bins / count;
    if (shape == key_shape::distinct) return scattered(at);
    const double unit = 1 - curand_uniform_double(&random);
    if (shape == key_shape::uniform) return static_cast<std::int64_t>(unit * bins) % bins;
    if (shape == key_shape::mild) return scattered(static_cast<std::int64_t>(unit * unit * bins));
    // Rank r is proposed with chance log(1 + 1/r), and kept so that the chance becomes 1/r exactly.
    double rank = floor(pow(bins + 1.0, unit));
    while (rank > bins || curand_uniform_double(&random) * rank * log1p(1 / rank) > 0.6931) {
      rank = floor(pow(bins + 1.0, curand_uniform_double(&random)));
    }
    return scattered(static_cast<std::int64_t>(rank));
  }

  __device__ std::int64_t scattered(std::int64_t rank) const {
    constexpr std::int64_t prime = 2147483647;
    return rank * (prime % bins == bins - 1 ? 1000003 : prime) % bins;
  }
};

template <class Key>
struct store_key {
  Key* keys;
  key_maker make;
  __device__ void operator()(std::int64_t at, generator& random) const {
    keys[at] = static_cast<Key>(make(at, random));
  }
};

struct store_coordinate {
  float* coordinates;
  key_maker make;
  __device__ void operator()(std::int64_t at, generator& random) const {
    coordinates[at] =
        static_cast<float>((make(at, random) + 1 - curand_uniform_double(&random)) * 10 / make.bins - 5);
  }
};

template <class Real>
struct store_value {
  Real* values;
  int spread;
  __device__ void operator()(std::int64_t at, generator& random) const {
    const int exponent = static_cast<int>(curand(&random) % (2 * spread + 1)) - spread;
    values[at] = static_cast<Real>(ldexp(curand_normal_double(&random), exponent));
  }
};

template <class A, class B>
struct find_difference {
  const A* a;
  const B* b;
  int* found;
  __device__ void operator()(std::int64_t at, generator& /*random*/) const {
    if (a[at] != b[at]) *found = 1;
  }
};

template <class A, class B>
bool all_equal(const void* a, const void* b, std::int64_t count) {
  const auto found = samebits::buffer::from_host(samebits::context::cuda(), std::array{0});
  generate(count, 0,
           find_difference<A, B>{static_cast<const A*>(a), static_cast<const B*>(b),
                                 static_cast<int*>(found.data())});
  return found.to_vector<int>()[0] == 0;
}

}  // namespace

void fill_keys(const samebits::buffer& keys, std::int64_t bins, key_shape shape, int seed) {
  const key_maker make{keys.size(), bins, shape};
  if (keys.type() == samebits::dtype::uint8) {
    generate(keys.size(), seed + 100, store_key<std::uint8_t>{static_cast<std::uint8_t*>(keys.data()), make});
  } else {
    generate(keys.size(), seed + 100, store_key<int>{static_cast<int*>(keys.data()), make});
  }
}

void fill_index(const samebits::buffer& keys, std::int64_t bins, key_shape shape) {
  auto* const first = static_cast<std::int64_t*>(keys.data());
  const bool sorts = shape == key_shape::sorted;
  generate(keys.size(), 100,
           store_key<std::int64_t>{first, {keys.size(), bins, sorts ? key_shape::uniform : shape}});
  if (sorts) thrust::sort(thrust::device, first, first + keys.size());
}

void fill_coordinates(const samebits::buffer& coordinates, std::int64_t bins, key_shape shape, int seed) {
  generate(coordinates.size(), seed + 200,
           store_coordinate{static_cast<float*>(coordinates.data()), {coordinates.size(), bins, shape}});
}

void fill_values(const samebits::buffer& values, int spread, int seed) {
  if (values.type() == samebits::dtype::float32) {
    generate(values.size(), seed, store_value<float>{static_cast<float*>(values.data()), spread});
  } else if (values.type() == samebits::dtype::float16) {
    generate(values.size(), seed, store_value<__half>{static_cast<__half*>(values.data()), spread});
  } else if (values.type() == samebits::dtype::bfloat16) {
    generate(values.size(), seed,
             store_value<__nv_bfloat16>{static_cast<__nv_bfloat16*>(values.data()), spread});
  } else {
    generate(values.size(), seed, store_value<double>{static_cast<double*>(values.data()), spread});
  }
}

bool same_bytes(const samebits::buffer& a, const samebits::buffer& b) {
  return all_equal<std::uint8_t, std::uint8_t>(a.data(), b.data(), a.size() * size_of(a.type()));
}

bool same_counts(const samebits::buffer& ours, const samebits::buffer& peers) {
  return all_equal<std::int64_t, std::uint32_t>(ours.data(), peers.data(), ours.size());
}

}  // namespace bench

// One bin of dense floats, at the speed of memory. Each block leaves its totals in a slot.
#include "cuda/products/enclosure.cuh"

namespace samebits::detail::cuda {
namespace {

using loaded = vector<uint32_t, 4>;

// Bounds of 53 bits are enough for a short run of narrow products, unless the result is float64.
template <int Bytes, bool HasWeights, int Vectors>
__device__ __forceinline__ void add_vectors(const product_job& given, const loaded (&values)[Vectors],
                                            const loaded (&weights)[Vectors], product_sums& sums) {
  const auto for_each_pair = [&](auto&& visit) {
#pragma unroll
    for (int at = 0; at < Vectors; ++at) {
#pragma unroll
      for (int i = 0; i < vector_bytes / Bytes; ++i) {
        const double value = float_in<Bytes>(values[at], i, given.values().type);
        visit(value, HasWeights ? float_in<Bytes>(weights[at], i, given.values().type) : value);
      }
    }
  };
  if (Bytes < 8 && given.work.finish.out.type != dtype::float64) {
    bounds products;
    bounds factors;
    for_each_pair([&](double value, double factor) {
      products.add_product(value, factor);
      factors.add(factor, factor);
    });
    sums.products.add(products);
    sums.factors.add(factors);
    return;
  }
  for_each_pair([&](double value, double factor) { sums.products.add_product(value, factor); });
  if (given.sums_factors) for_each_pair([&](double /*value*/, double factor) { sums.factors.add(factor); });
}

template <int Bytes, bool HasWeights>
__global__ void __launch_bounds__(product_threads, 4)
    enclose_dense_line(const __grid_constant__ product_job given, product_sums* slots) {
  constexpr int in_flight = HasWeights ? 2 : 4;
  constexpr int tile_vectors = in_flight * product_threads;
  constexpr int per_vector = vector_bytes / Bytes;
  const int64_t length = given.work.shape.length;
  const int64_t vectors = length / per_vector;
  let_next_kernel_start();

  product_sums sums;
#pragma unroll 1
  for (int64_t first = int64_t{blockIdx.x} * tile_vectors + threadIdx.x; first < vectors;
       first += int64_t{gridDim.x} * tile_vectors) {
    loaded values[in_flight] = {};
    loaded weights[in_flight] = {};
#pragma unroll
    for (int at = 0; at < in_flight; ++at) {
      const int64_t number = first + at * product_threads;
      if (number >= vectors) continue;
      values[at] = bit_cast<loaded>(__ldcs(given.values().as<uint4>() + number));
      if (HasWeights) weights[at] = bit_cast<loaded>(__ldcs(given.weights.as<uint4>() + number));
    }
    add_vectors<Bytes, HasWeights>(given, values, weights, sums);
  }
  if (const int64_t last = vectors * per_vector + threadIdx.x; blockIdx.x == 0 && last < length) {
    const dtype type = given.values().type;
    const double factor = to_double(load_bits(given.factors().data + last * Bytes, type), type);
    sums.products.add_product(to_double(load_bits(given.values().data + last * Bytes, type), type), factor);
    sums.factors.add(factor);
  }
  sums.merge_block(1);
  sums.count = blockIdx.x == 0 ? length : 0;
  if (threadIdx.x == 0) slots[blockIdx.x] = sums;
}

template <int Bytes>
auto kernel_for(bool has_weights) {
  return has_weights ? enclose_dense_line<Bytes, true> : enclose_dense_line<Bytes, false>;
}

}  // namespace

void enclose_line(const queue& on, const product_job& given, const product_segments& list) {
  const int bytes = size_of(given.values().type);
  const auto kernel = (bytes == 8   ? kernel_for<8>
                       : bytes == 4 ? kernel_for<4>
                                    : kernel_for<2>)(given.weights.present);
  launch(on, kernel, {list.plan.slots, product_threads}, given,
         static_cast<product_sums*>(list.partial_totals));
}

}  // namespace samebits::detail::cuda

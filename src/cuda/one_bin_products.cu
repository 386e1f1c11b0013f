// The products of one dense line of floats, at the speed of memory. The segments kernel can run these jobs
// too, but its last block takes about 13 us longer to merge them on an H200, which is a tenth of a norm of
// 2^27 floats.
#include "cuda/strategies.hpp"
#include "cuda/totals/product_sums.cuh"

namespace samebits::detail::cuda {
namespace {

using product_sums = thread_total<product_total>;
static_assert(sizeof(product_sums) <= partial_total_bytes(true));

// By the whole block. Thread 0 ends with the merge of every thread's sums.
__device__ __forceinline__ void merge_block(const job& work, product_sums (&own)[1]) {
  __shared__ vector<uint64_t, sizeof(product_sums) / 8, 8> of_warps[warp_lanes];
  uint32_t unused_count = 0;
  merge_lanes(work, own, unused_count, 1, warp_lanes);
  if (threadIdx.x % warp_lanes == 0)
    of_warps[threadIdx.x / warp_lanes] = bit_cast<std::decay_t<decltype(of_warps[0])>>(own[0]);
  __syncthreads();
  if (threadIdx.x >= warp_lanes) return;
  own[0] =
      threadIdx.x < blockDim.x / warp_lanes ? bit_cast<product_sums>(of_warps[threadIdx.x]) : product_sums{};
  merge_lanes(work, own, unused_count, 1, blockDim.x / warp_lanes);
}

// Blocks take turns at tiles of the line, and a thread adds a few vectors of each. A block leaves its sums in
// its own slot.
template <class Stored, bool HasWeights>
__global__ void __launch_bounds__(gather_threads, 4)
    add_line_of_products(const __grid_constant__ job work, product_sums* slots) {
  constexpr int in_flight = HasWeights ? 2 : 4;
  constexpr int per_vector = vector_bytes / sizeof(Stored);
  constexpr int tile = in_flight * gather_threads;
  using loader = column_loader<Stored, per_vector>;
  const int64_t vectors = work.shape.length / per_vector;
  let_next_kernel_start();
  product_sums own[1];
#pragma unroll 1
  for (int64_t first = int64_t{blockIdx.x} * tile + threadIdx.x; first < vectors;
       first += int64_t{gridDim.x} * tile) {
    typename loader::raw values[in_flight] = {};
    typename loader::raw weights[in_flight] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const int64_t number = first + i * gather_threads;
      if (number >= vectors) continue;
      values[i] = loader::load(work.terms.values, number * per_vector);
      if (HasWeights) weights[i] = loader::load(work.terms.weights, number * per_vector);
    }
    own[0].add_vectors<Stored>(work, values, HasWeights ? weights : values);
  }
  if (const int64_t last = vectors * per_vector + threadIdx.x; blockIdx.x == 0 && last < work.shape.length) {
    const auto number_in = [&](const column& from) {
      return to_double(load_bits(from.data + last * sizeof(Stored), from.type), from.type);
    };
    own[0].products.add_product(number_in(work.terms.values), number_in(work.factors()));
    own[0].factors.add(number_in(work.factors()));
  }
  merge_block(work, own);
  if (threadIdx.x == 0) slots[blockIdx.x] = own[0];
}

// One block merges the slots, and its first thread finishes the bin or marks it as open. The block also
// clears the scratch before the slots, which the kernels after it need.
__global__ void finish_line_of_products(const __grid_constant__ job work, uint32_t* scratch,
                                        uint32_t* open_bins, const product_sums* slots, int slot_count) {
  follow_earlier_kernels();
  for (uint32_t* word = scratch + threadIdx.x; word < reinterpret_cast<const uint32_t*>(slots);
       word += blockDim.x)
    *word = 0;
  product_sums own[1];
  for (int slot = threadIdx.x; slot < slot_count; slot += blockDim.x) own[0].merge(work, slots[slot]);
  merge_block(work, own);
  if (threadIdx.x != 0) return;
  const enclosed_bin totals{own[0].products.as_ball(), own[0].factors.as_ball(), work.shape.length};
  if (!try_finish_enclosed(work.finish, work.total.products, 0, totals)) open_bins[0] = open_bins[1] = 1;
}

}  // namespace

void run_one_bin_of_products(const pass& current) {
  const one_bin_plan& plan = current.plan.one_bin;
  auto* const slots = current.at<product_sums>(plan.table);
  auto* const open_bins = current.at<uint32_t>(current.plan.open_bins);
  with_float_vectors(
      current.work, [&]<class Stored, bool HasWeights>(Stored, std::bool_constant<HasWeights>) {
        launch(current.on, add_line_of_products<Stored, HasWeights>, plan.launch, current.work, slots);
      });
  launch_next(current.on, finish_line_of_products, {1, 2 * gather_threads}, current.work,
              current.at<uint32_t>(0), open_bins, slots, static_cast<int>(plan.launch.blocks));
}

}  // namespace samebits::detail::cuda

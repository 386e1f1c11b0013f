// A whole array into one bin. Each thread gathers its share in the cheapest form that is exact, and hands it
// to the block's bin at the end. The blocks merge into one table, and the last of them rounds it. The scratch
// starts as zeros and ends so.
#include "cuda/loaders/loaders.cuh"
#include "cuda/strategies.hpp"
#include "cuda/totals/block_totals.cuh"
#include "cuda/totals/thread_total.cuh"

namespace samebits::detail::cuda {
namespace {

// Counts, integer sums and folds stay in a register. Zero leaves every kind of total as it is.
template <class Total>
struct thread_share {
  thread_total<Total> own;

  __device__ __forceinline__ thread_share(double* /*classes*/) {}

  __device__ __forceinline__ void add_four(const job& work, const block_totals<Total>& /*block*/,
                                           const typename Total::value (&values)[4]) {
    own.add_terms(work, values);
  }

  __device__ __forceinline__ void spill(const block_totals<Total>& block) const {
    if constexpr (is_fold<Total>) block.add_uncounted(0, own.total);
    if constexpr (is_sum<Total>) block.sums().template add_inside<1>(0, integer_term(own.total));
  }
};

// One float64 in shared memory for each 16 exponents. Infinities and NaN take care of themselves in the last.
template <>
struct thread_share<sum_total<float>> {
  double* classes;

  __device__ __forceinline__ thread_share(double* all_classes) : classes(all_classes) {
#pragma unroll
    for (int number = 0; number < exponent_classes; ++number) classes[number * blockDim.x + threadIdx.x] = 0;
  }

  __device__ __forceinline__ void add_four(const job& /*work*/,
                                           const block_totals<sum_total<float>>& /*block*/,
                                           const float (&values)[4]) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      classes[(__float_as_uint(values[i]) << 1 >> 28) * blockDim.x + threadIdx.x] += values[i];
  }

  // A warp takes one class of all the threads. In that class's units they are integers below 2^53.
  __device__ __forceinline__ void spill(const block_totals<sum_total<float>>& block) const {
    __syncthreads();
#pragma unroll 1
    for (int number = threadIdx.x / 32; number < exponent_classes; number += blockDim.x / 32) {
      const int position = larger(16 * number - 1, 0);
      const double units_in_one =
          __hiloint2double((1023 - sum_total<float>::unit_exponent - position) << 20, 0);
      int64_t units = 0;
      uint32_t special = 0;
      for (int thread = threadIdx.x % 32; thread < blockDim.x; thread += 32) {
        const double sum = classes[number * blockDim.x + thread];
        special |= take_apart(bit_cast<uint64_t>(sum), float64_format()).special;
        units += isfinite(sum) ? __double2ll_rz(sum * units_in_one) : 0;
      }
      if (special != 0) block.sums().overflow.flag(0, special);
      block.sums().add_term(0, make_term(units, position));
    }
  }
};

// A double-double, which takes values only for as long as it drops nothing. The others go to the block's
// limbs.
template <>
struct thread_share<sum_total<double>> {
  double high = 0;
  double low = 0;

  __device__ __forceinline__ thread_share(double* /*classes*/) {}

  __device__ __forceinline__ void add_four(const job& /*work*/, const block_totals<sum_total<double>>& block,
                                           const double (&values)[4]) {
    double upper = high;
    double lower = low;
    bool all_taken = true;
#pragma unroll
    for (int i = 0; i < 4; ++i) all_taken &= two_sum(lower, two_sum(upper, values[i])) == 0;
    // An overflow, an infinity or a NaN leaves a rest of NaN.
    if (all_taken) {
      high = upper;
      low = lower;
      return;
    }
    const uint32_t bins[4] = {};
    block.sums().add_each<4>(bins, values);
  }

  __device__ __forceinline__ void spill(const block_totals<sum_total<double>>& block) const {
    const uint32_t bins[2] = {};
    const double halves[] = {high, low};
    block.sums().add_each<2>(bins, halves);
  }
};

template <class Total>
__device__ __noinline__ void finish_only_bin(const job& work, void* totals) {
  if (!may_finish(work.finish.fault)) return publish_fault(work, work.finish.fault);
  finish_from_global<Total>(work, 0, {totals, 1, full_layout<Total>(work.total.counted)}, 0);
}

// For the whole block, once it has merged its bin.
template <class Total>
__device__ __forceinline__ void finish_if_last(const job& work, job_header* header, uint32_t* totals) {
  __threadfence();
  __syncthreads();
  if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(&header->faultless_blocks, 1) == gridDim.x - 1)) return;
  __threadfence();
  uint32_t* const copy = dynamic_shared_memory();
  const int64_t words = full_layout<Total>(work.total.counted).bytes_per_bin() / 4;
#pragma unroll 1
  for (int word = threadIdx.x; word < words; word += blockDim.x) {
    copy[word] = totals[word];
    totals[word] = 0;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  finish_only_bin<Total>(work, copy);
  *header = {};
}

// Blocks take turns at tiles of the line. A thread adds its packs to its own share, and hands that to its
// block's bin at the end. Without `InRegisters`, floats go straight to the block's limbs: the route for GPUs
// whose float64 is slow.
template <class Total, class Loader, bool InRegisters>
__global__ void __launch_bounds__(512, 2)
    reduce_to_one_bin(const __grid_constant__ job work, job_header* header, uint32_t* totals) {
  constexpr int copy_shift = 5;
  const bin_table table(totals, 1, full_layout<Total>(work.total.counted));
  const limb_window window = full_layout<Total>(false).window;
  uint32_t* const words = dynamic_shared_memory();
  const block_totals<Total> block(work, words, {1, copy_shift}, window, sum_overflow::into(table, 0));
  block.clear();
  follow_earlier_kernels();
  __syncthreads();

  if constexpr (InRegisters) {
    thread_share<Total> share(
        reinterpret_cast<double*>(words + (block.words_per_bin(work, window) << copy_shift)));
    uint32_t count = 0;
    for_each_pack<Loader>(work, blockIdx.x, gridDim.x, 0, [&](const auto& elements) {
#pragma unroll
      for (int at = 0; at < Loader::width; at += 4) {
        typename Total::value values[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const bool taken = elements.bins[at + i] == 0;
          values[i] = taken ? elements.values[at + i] : typename Total::value{};
          count += taken ? 1 : 0;
        }
        share.add_four(work, block, values);
      }
    });
    share.spill(block);
    block.add_count(0, count);
  } else {
    for_each_pack<Loader>(work, blockIdx.x, gridDim.x, 0, [&](const auto& elements) {
#pragma unroll
      for (int at = 0; at < Loader::width; at += 4) block.add_four(elements.bins + at, elements.values + at);
    });
  }
  __syncthreads();
  block.merge_into(table, 0);
  finish_if_last<Total>(work, header, totals);
}

template <class Total, class Values, int Width = larger<int>(4, 16 / sizeof(typename Values::stored))>
using keyless = line_loader<Total, no_keys, Values, Width>;

template <class Total, class Visit>
void with_loader(const job& work, Visit&& visit) {
  using value = typename Total::value;
  const term_kind term = work.total.term;
  const dtype type = work.terms.values.type;
  if (has_plain_values(work)) {
    if constexpr (is_float_sum<Total>) {
      if (term == term_kind::pair_sum && type == dtype_of<value> && is_plain_line(work.terms.pair.addend)) {
        return visit(keyless<Total, pair_values<value>>{});
      }
      if (term == term_kind::value) {
        if constexpr (std::is_same_v<value, float>) {
          if (type == dtype::float16) return visit(keyless<Total, float_values<float16>>{});
          if (type == dtype::bfloat16) return visit(keyless<Total, float_values<bfloat16>>{});
        }
        return visit(keyless<Total, float_values<value>>{});
      }
    } else if constexpr (!is_count<Total>) {
      if (term != term_kind::pair_sum) {
        if constexpr (sizeof(value) == 8) {
          if (size_of(type) == 8) return visit(keyless<Total, word_values<uint64_t>>{});
        }
        if (size_of(type) == 4) return visit(keyless<Total, word_values<uint32_t>>{});
        if (size_of(type) == 2) return visit(keyless<Total, word_values<std::uint16_t>>{});
        return visit(keyless<Total, word_values<std::uint8_t>, 8>{});
      }
    }
  }
  visit(general_loader<Total>{});
}

}  // namespace

void run_one_bin(const pass& current) {
  const one_bin_plan& plan = current.plan.one_bin;
  with_total(current.work.total.kind, [&]<class Total>(Total) {
    with_loader<Total>(current.work, [&]<class Loader>(Loader) {
      // The general loader is too slow to gain from float64.
      constexpr bool at_best = Loader::has_vectors || !is_float_sum<Total>;
      const auto kernel = current.plan.use_float64 ? reduce_to_one_bin<Total, Loader, at_best>
                                                   : reduce_to_one_bin<Total, Loader, !is_float_sum<Total>>;
      launch_next(current.on, kernel, plan.launch, current.work, current.at<job_header>(0),
                  current.at<uint32_t>(plan.table));
    });
  });
}

}  // namespace samebits::detail::cuda

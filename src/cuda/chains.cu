// Lines with an index each, whose bins mostly take one element or none. A block links the elements of each
// bin in shared memory, and the thread of the last one adds them up. An empty bin costs only its result.
#include "cuda/backend.hpp"
#include "cuda/loaders/load_each.cuh"
#include "cuda/strategies.hpp"
#include "cuda/totals/block_totals.cuh"
#include "cuda/totals/empty_bins.cuh"
#include "cuda/totals/round_sum.cuh"

namespace samebits::detail::cuda {
namespace {

template <class Total>
struct line_chains {
  using value = typename Total::value;
  static constexpr chain_link elsewhere = UINT16_MAX;

  // For each bin of the slice, the last element to join it.
  uint32_t* heads;
  value* terms;
  chain_link* links;
  chain_link* bins;

  __device__ __forceinline__ line_chains(uint32_t slice_bins, uint32_t length)
      : heads(dynamic_shared_memory()),
        terms(reinterpret_cast<value*>(heads + slice_bins)),
        links(reinterpret_cast<chain_link*>(terms + length)),
        bins(links + length) {}

  template <class Visit>
  __device__ __forceinline__ void for_each_term(uint32_t link, Visit&& visit) const {
#pragma unroll 1
    for (; link != 0; link = links[link - 1]) visit(terms[link - 1]);
  }
};

template <class Total>
__device__ __forceinline__ void link_elements(const job& work, const line_chains<Total>& chains,
                                              uint32_t line, uint32_t first_key, uint32_t bins) {
  constexpr int in_flight = 4;
  const auto length = static_cast<uint32_t>(work.shape.length);
  const column& values = work.terms.values;
#pragma unroll 1
  for (uint32_t first = threadIdx.x; first < length; first += in_flight * chain_threads) {
    uint32_t places[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) places[i] = smaller(first + i * chain_threads, length - 1);
    uint32_t keys[in_flight];
    uint64_t bits[in_flight];
    load_keys(work.keys.index.simple_address({line, 0, 0}), work.keys.index, places, keys);
    load_each(values.simple_address({line, 0, 0}), values, places, bits);
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (first + i * chain_threads >= length) break;
      if (keys[i] >= static_cast<uint32_t>(work.keys.size))
        keys[i] = key_of_any_index(work, {line, places[i], 0});
      const auto term = chains.terms[places[i]] = take_single<Total>(work, bits[i]);
      const uint32_t bin = keys[i] - first_key;
      const bool joins = bin < bins && !(work.terms.skip_nan && isnan(term));
      chains.bins[places[i]] = joins ? static_cast<chain_link>(bin) : chains.elsewhere;
      if (joins)
        chains.links[places[i]] = static_cast<chain_link>(atomicExch(chains.heads + bin, places[i] + 1));
    }
  }
}

// For a chain of finite terms whose bounds left its result open.
template <class Total>
__device__ __noinline__ void finish_chain_in_limbs(const job& work, line_chains<Total> chains, uint32_t head,
                                                   int64_t bin, uint32_t count) {
  int32_t limbs[Total::full_range] = {};
  const limb_span span{limbs, 1, {0, Total::full_range}};
  chains.for_each_term(head, [&](auto term) { deposit(make_term<int64_t>(Total::parts_of(term)), span); });
  finish_limbs(work.finish, bin, span, Total::unit_exponent, 0, count);
}

// A multiprocessor before Ampere holds only 1,024 threads.
constexpr int resident_blocks =
#if __CUDA_ARCH__ >= 800
    3;
#else
    2;
#endif

// A block takes one slice of the bins of one line. Its threads link the elements, and then each adds up the
// chains that end in its own elements.
template <class Total>
__global__ void __launch_bounds__(chain_threads, resident_blocks)
    sum_chains(const __grid_constant__ job work, const __grid_constant__ chains_plan plan) {
  uint32_t line = blockIdx.x;
  const uint32_t first_key = plan.slices.split(line) * plan.slice_bins;
  const auto size = static_cast<uint32_t>(work.keys.size);
  const uint32_t bins = smaller(plan.slice_bins, size - smaller(first_key, size));
  const auto length = static_cast<uint32_t>(work.shape.length);
  const line_chains<Total> chains(plan.slice_bins, length);
  for (uint32_t at = threadIdx.x; at < plan.slice_bins / 4; at += chain_threads)
    reinterpret_cast<uint4*>(chains.heads)[at] = {};
  follow_earlier_kernels();
  if (work.finish.fault.word != nullptr && !is_faultless(work)) return;

  const int64_t first_bin = bin_at(work, {line, 0, 0}, first_key);
  if (!work.finish.adds_to_old())
    store_as_empty(work.finish.out, first_bin, bins, threadIdx.x, chain_threads);
  __syncthreads();
  link_elements(work, chains, line, first_key, bins);
  __syncthreads();
#pragma unroll 1
  for (uint32_t at = threadIdx.x; at < length; at += chain_threads) {
    const uint32_t bin = chains.bins[at];
    if (bin == chains.elsewhere || chains.heads[bin] != at + 1) continue;
    float_sum sum;
    uint32_t count = 0;
    chains.for_each_term(at + 1, [&](auto term) {
      const decltype(term) one[] = {term};
      sum.add_all(one);
      ++count;
    });
    if (!try_store_quickly(work.finish, first_bin + bin, sum, count) &&
        !try_finish_sum<Total>(work.finish, first_bin + bin, sum, count))
      finish_chain_in_limbs(work, chains, at + 1, first_bin + bin, count);
  }
}

}  // namespace

void run_chains(const pass& current) {
  const chains_plan& plan = current.plan.chains;
  job work = current.work;
  if (plan.checks_first) {
    current.clear_scratch(current.plan.scratch_bytes);
    const check_indices_task check = checking_indices(work);
    for_each(current.on, check.indexed.elements(), check);
  }
  work.keys.drop_bad = true;
  launch_next(current.on,
              work.total.kind == total_kind::float32_sum ? sum_chains<sum_total<float>>
                                                         : sum_chains<sum_total<double>>,
              plan.launch, work, plan);
}

}  // namespace samebits::detail::cuda

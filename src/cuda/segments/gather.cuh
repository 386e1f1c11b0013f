// The kernel of the segments strategy, for any loader.
#pragma once

#include "cuda/segments/plain_rows.cuh"
#include "cuda/segments/row_loaders.cuh"
#include "cuda/totals/block_totals.cuh"
#include "cuda/totals/round_sum.cuh"

namespace samebits::detail::cuda {

template <class Total>
struct counted_total {
  thread_total<Total> total;
  uint32_t count = 0;

  __device__ __forceinline__ void merge(const job& work, const counted_total& other) {
    merge_totals<Total>(work, total, other.total);
    count += other.count;
  }
};

// Adds the entries from `at` on that lie `step` apart. Pieces keep memory busy without a prefetch.
template <class Total, bool Prefetches, class Loader>
__device__ __forceinline__ uint32_t gather(const job& work, const segment_list& list, const Loader& rows,
                                           int64_t bin, const uint32_t* order, uint32_t at, uint32_t end,
                                           uint32_t step, thread_total<Total> (&totals)[Loader::width]) {
  uint32_t count = 0;
  if constexpr (Loader::has_whole_rounds) {
    if (!list.has_keys() && list.plan.steps.outer_axes == 0)
      count = rows.add_whole_rounds(work, list.plan, {at, end}, step, totals);
    at += count * step;
  }
#pragma unroll 1
  for (; at < end; at += Loader::in_flight * step) {
    uint32_t entries[Loader::in_flight];
#pragma unroll
    for (int i = 0; i < Loader::in_flight; ++i) {
      const uint32_t place = at + i * step;
      entries[i] = place >= end ? no_entry : order != nullptr ? order[place] : place;
    }
    if (order != nullptr && at + Loader::in_flight * step < end)
      prefetch_to_l1(order + smaller(at + (2 * Loader::in_flight - 1) * step, end - 1));
    // Neighbouring threads ask for a different entry of the next round each.
    const uint32_t ahead = at + (Loader::in_flight + threadIdx.x % Loader::in_flight) * step;
    if (Prefetches && ahead < end && list.gathered == nullptr)
      rows.prefetch(list.plan, order != nullptr ? order[ahead] : ahead);
    count += rows.add_round(work, list, bin, entries, at, step, totals);
  }
  return count;
}

// Leaves every lane with the merge of those that differ from it only in the bits from `nearest` up to, but
// not including, `beyond`. For whole warps.
template <class Total, int Width>
__device__ __forceinline__ void merge_lanes(const job& work, thread_total<Total> (&totals)[Width],
                                            uint32_t& count, uint32_t nearest, uint32_t beyond) {
#pragma unroll 1
  for (uint32_t distance = nearest; distance < beyond; distance *= 2) {
    count += __shfl_xor_sync(whole_warp, count, distance);
#pragma unroll
    for (thread_total<Total>& total : totals) {
      auto words = bit_cast<vector<uint32_t, sizeof(total) / 4, 4>>(total);
#pragma unroll
      for (uint32_t& word : words.at) word = __shfl_xor_sync(whole_warp, word, distance);
      merge_totals<Total>(work, total, bit_cast<thread_total<Total>>(words));
    }
  }
}

template <class Total>
__device__ __forceinline__ bool try_finish(const job& work, int64_t bin, const thread_total<Total>& total,
                                           uint32_t count) {
  if constexpr (is_float_sum<Total>) {
    return try_finish_sum<Total>(work.finish, bin, total, count);
  } else {
    finish_exact_total<Total>(work, bin, total, count);
    return true;
  }
}

// The exact way, for a bin whose slack left its result open. Its values are all finite, or NaN that is
// skipped. `place.along` is the key, and this thread takes every `step`-th element from `first` on.
template <class Total>
__device__ __noinline__ void add_in_limbs(const job& work, const segment_list& list, element_place place,
                                          uint32_t first, uint32_t step, limb_row row) {
  const segment span =
      list.has_keys() ? list.of_key(place.along) : segment{0, static_cast<uint32_t>(work.shape.length)};
  const uint32_t* const order = list.entries();
#pragma unroll 1
  for (uint32_t at = span.begin + first; at < span.end; at += step) {
    const uint32_t slice = order != nullptr ? order[at] : at;
    if (slice == no_entry) continue;
    const uint64_t bits = load_at(work.terms.values, {place.outer, slice, place.inner});
    const auto term = make_term<int64_t>(Total::parts_of(take_single<Total>(work, bits)));
    step == 1 ? deposit(term, row) : deposit(term, atomic_row{row});
  }
}

template <class Total>
__device__ __noinline__ void finish_alone_in_limbs(const job& work, const segment_list& list,
                                                   element_place place, uint32_t count) {
  int32_t limbs[Total::full_range] = {};
  const limb_row row{limbs, 1, {0, Total::full_range}};
  add_in_limbs<Total>(work, list, place, 0, 1, row);
  finish_limbs(work.finish, bin_at(work, place, place.along), row, Total::unit_exponent, 0, count);
}

// Neighbouring bins that took elements. Their results are of the values' type, and aligned for one store.
template <class Stored, class Total, int Width>
__device__ __forceinline__ void store_folds(const job& work, int64_t bin,
                                            const exact_total<Total> (&totals)[Width]) {
  const fold_code& code = work.total().code;
  auto* const target = reinterpret_cast<vector<Stored, Width>*>(work.finish.out.data + bin * sizeof(Stored));
  vector<Stored, Width> all{};
  if (work.finish.out.accumulate) all = *target;
#pragma unroll
  for (int column = 0; column < Width; ++column) {
    const uint32_t old = work.finish.out.accumulate ? code.encode(uint32_t{all.at[column]}) : 0;
    all.at[column] = static_cast<Stored>(code.decode(folded(code.how, totals[column].total, old)));
  }
  store_streaming(target, all);
}

// The same for positions, as int64.
template <class Total, int Width>
__device__ __forceinline__ void store_positions(const job& work, int64_t bin,
                                                const exact_total<Total> (&totals)[Width]) {
  vector<uint64_t, Width> all;
#pragma unroll
  for (int column = 0; column < Width; ++column)
    all.at[column] = ~static_cast<uint32_t>(totals[column].total);
  *reinterpret_cast<decltype(all)*>(work.finish.out.data + bin * sizeof(uint64_t)) = all;
}

template <class Total, class Loader>
__device__ __forceinline__ void finish_row(const job& work, const segment_list& list,
                                           const element_place& place,
                                           const thread_total<Total> (&totals)[Loader::width],
                                           uint32_t count) {
  const int64_t bin = bin_at(work, place, place.along);
  if constexpr (is_float_sum<Total>) {
    if (list.plan.stores_vectors && rounds_quickly(work.finish, count) &&
        try_store_quickly<typename Loader::stored>(work.finish, bin, totals, count))
      return;
  } else if constexpr (std::is_same_v<Total, fold_total<uint32_t>>) {
    if (list.plan.stores_vectors && count != 0)
      return store_folds<typename Loader::stored>(work, bin, totals);
  } else if constexpr (is_fold<Total>) {
    if (list.plan.stores_vectors && count != 0) return store_positions(work, bin, totals);
  }
#pragma unroll
  for (int column = 0; column < Loader::width; ++column) {
    if (try_finish<Total>(work, bin + column, totals[column], count)) continue;
    if constexpr (is_float_sum<Total>)
      finish_alone_in_limbs<Total>(work, list, {place.outer, place.along, place.inner + column}, count);
  }
}

template <class Total, class Loader>
__device__ __forceinline__ void gather_short_segments(const job& work, const segment_list& list) {
  const gather_plan& plan = list.plan;
  const uint32_t block = blockIdx.x - plan.piece_blocks;
  const uint32_t* const order = list.entries();
  uint32_t keys = 0;
  if constexpr (Loader::may_be_plain) {
    if (plan.has_plain_rows) {
      keys = finish_plain_rows(work, plan.short_segments, list.groups, block, unweighted_slices{order},
                               plain_row<typename Loader::stored, Loader::width>{});
      if (!has_any(plan.short_segments, keys)) return;
    }
  }
  const short_item<Loader::width> item(work, plan.short_segments, list.groups, block);
  if (!plan.has_plain_rows) keys = item.finish_empty_keys();
  if (!has_any(plan.short_segments, keys)) return;

  const Loader rows{work.terms.values.address({item.outer, 0, item.inner})};
#pragma unroll 1
  do {
    const segment span = item.segment_of(keys);
    const int64_t bin = item.bin(item.first_of(keys));
    if (keys != 0 && plan.reads_results)
      prefetch_to_l1(work.finish.out.data + bin * int64_t{sizeof(typename Loader::stored)});
    thread_total<Total> totals[Loader::width];
    uint32_t count = gather<Total, true>(work, list, rows, bin, order, span.begin + item.lane, span.end,
                                         item.lanes(), totals);
    merge_lanes<Total>(work, totals, count, item.lane_distance(), item.lane_distance() * item.lanes());
    if (keys != 0 && item.lane == 0)
      finish_row<Total, Loader>(work, list, item.place(item.first_of(keys)), totals, count);
    keys &= keys - 1;
  } while (keys != 0);
}

// Takes entries from the start of `span` for as long as their bounds meet. It looks often, since those after
// the last look are read again.
template <class Total, class Loader>
__device__ __forceinline__ uint32_t gather_plainly(const job& work, const segment_list& list,
                                                   const Loader& rows, segment& span, uint32_t step,
                                                   thread_total<Total> (&totals)[Loader::width]) {
  constexpr uint32_t entries_per_look = 64;
  plain_row<typename Loader::stored, Loader::width> row;
  uint32_t count = 0;
#pragma unroll 1
  for (; span.begin < span.end; span.begin += entries_per_look * step) {
    row.gather(work, unweighted_slices{list.entries()}, rows.origin,
               {span.begin, smaller(span.end, span.begin + entries_per_look * step)}, step);
    if (!row.is_exact()) break;
#pragma unroll
    for (int column = 0; column < Loader::width; ++column) totals[column].pair.high = row.sums[column].upper;
    count = row.count;
  }
  return count;
}

// What a block's threads know of one tile of one long segment. A thread below `columns` holds that column's
// total.
template <class Total>
struct tile_totals {
  const job& work;
  uint32_t columns;
  counted_total<Total> own{};

  static __device__ __forceinline__ counted_total<Total>* shared() {
    return reinterpret_cast<counted_total<Total>*>(dynamic_shared_memory());
  }

  // From `rows` rows of totals in shared memory, after they were written.
  __device__ __forceinline__ void merge_rows(uint32_t rows) {
    __syncthreads();
    if (threadIdx.x < columns) own = shared()[threadIdx.x];
#pragma unroll 1
    for (uint32_t row = 1; row < rows && threadIdx.x < columns; ++row)
      own.merge(work, shared()[row * columns + threadIdx.x]);
    __syncthreads();
  }

  // Leaves the totals in the piece's slot. True in the block that comes last, which then has those of all.
  __device__ __forceinline__ bool arrives_last(const segment_piece& piece, counted_total<Total>* slots,
                                               uint32_t* arrivals) {
    if (threadIdx.x < columns) slots[piece.number * columns + threadIdx.x] = own;
    __threadfence();
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(arrivals, 1) == piece.count - 1)) return false;
    __threadfence();

    constexpr int in_flight = 4;
    counted_total<Total> merged{};
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < piece.count * columns; first += in_flight * blockDim.x) {
      counted_total<Total> loaded[in_flight] = {};
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (const uint32_t at = first + i * blockDim.x; at < piece.count * columns) loaded[i] = slots[at];
      }
#pragma unroll
      for (const counted_total<Total>& other : loaded) merged.merge(work, other);
    }
    thread_total<Total> totals[] = {merged.total};
    merge_lanes<Total>(work, totals, merged.count, columns, 32);
    const uint32_t per_row = larger(columns, 32U);
    if (threadIdx.x % per_row < columns)
      shared()[threadIdx.x / per_row * columns + threadIdx.x % per_row] = {totals[0], merged.count};
    merge_rows(blockDim.x / per_row);
    return true;
  }
};

// By the whole block, for the columns of the threads that are `open`.
template <class Total>
__device__ __noinline__ void finish_together_in_limbs(const job& work, const segment_list& list,
                                                      element_place first, uint32_t columns, bool open,
                                                      uint32_t count) {
  __shared__ int32_t limbs[Total::full_range];
  const limb_row row{limbs, 1, {0, Total::full_range}};
#pragma unroll 1
  for (uint32_t column = 0; column < columns; ++column) {
    if (!__syncthreads_or(open && threadIdx.x == column)) continue;
    const element_place place{first.outer, first.along, first.inner + column};
    clear_shared(reinterpret_cast<uint32_t*>(limbs), Total::full_range);
    __syncthreads();
    add_in_limbs<Total>(work, list, place, threadIdx.x, blockDim.x, row);
    __syncthreads();
    if (threadIdx.x == column)
      finish_limbs(work.finish, bin_at(work, place, place.along), row, Total::unit_exponent, 0, count);
  }
}

template <class Total>
__device__ __noinline__ void finish_tile(const job& work, const segment_list& list, uint32_t item,
                                         uint32_t columns) {
  const gather_plan& plan = list.plan;
  const uint32_t tile = plan.tiles.split(item);
  const uint32_t outer = plan.outers.split(item);
  const segment_piece piece = list.piece(item);
  tile_totals<Total> totals{work, columns};
  totals.merge_rows(blockDim.x / 32);
  if (piece.count > 1) {
    const int64_t slot = int64_t{outer * plan.tiles.value() + tile} * plan.slots + piece.first_slot;
    auto* const slots = static_cast<counted_total<Total>*>(list.partial_totals) + slot * columns;
    if (!totals.arrives_last(piece, slots, list.arrivals + slot)) return;
  }
  const element_place first{outer, piece.key, int64_t{tile} * columns};
  const bool is_open = threadIdx.x < columns && first.inner + threadIdx.x < work.shape.inner &&
                       !try_finish<Total>(work, bin_at(work, first, piece.key) + threadIdx.x,
                                          totals.own.total, totals.own.count);
  if constexpr (is_float_sum<Total>) {
    if (__syncthreads_or(is_open))
      finish_together_in_limbs<Total>(work, list, first, columns, is_open, totals.own.count);
  }
}

// A block takes a tile of columns of one piece, with all its other threads along the piece.
template <class Total, class Loader>
__device__ __forceinline__ void gather_pieces(const job& work, const segment_list& list) {
  const gather_plan& plan = list.plan;
  const uint32_t across = 1U << plan.tile_shift;
  const uint32_t items = list.piece_count() * plan.outers.value() * plan.tiles.value();
#pragma unroll 1
  for (uint32_t item = blockIdx.x; item < items; item += plan.piece_blocks) {
    uint32_t number = item;
    const uint32_t inner = (plan.tiles.split(number) * across + (threadIdx.x & (across - 1))) * Loader::width;
    const uint32_t outer = plan.outers.split(number);
    const segment_piece piece = list.piece(number);
    thread_total<Total> totals[Loader::width];
    uint32_t count = 0;
    if (inner < work.shape.inner) {
      const Loader rows{work.terms.values.address({outer, 0, inner})};
      segment own{piece.begin + (threadIdx.x >> plan.tile_shift), piece.end};
      const uint32_t step = blockDim.x >> plan.tile_shift;
      if constexpr (Loader::may_be_plain) {
        if (plan.has_plain_rows) count = gather_plainly<Total>(work, list, rows, own, step, totals);
      }
      if (own.begin < own.end) {
        count += gather<Total, false>(work, list, rows, bin_at(work, {outer, 0, inner}, piece.key),
                                      list.entries(), own.begin, own.end, step, totals);
      }
    }
    merge_lanes<Total>(work, totals, count, across, 32);
    if (threadIdx.x % 32 < across) {
#pragma unroll
      for (int column = 0; column < Loader::width; ++column)
        tile_totals<Total>::shared()[(threadIdx.x / 32 * across + threadIdx.x % 32) * Loader::width +
                                     column] = {totals[column], count};
    }
    finish_tile<Total>(work, list, item, across * Loader::width);
  }
}

// The pieces come first, since they take longest.
template <class Total, class Loader>
__global__ void __launch_bounds__(gather_threads, gather_blocks(Loader::width))
    gather_segments(const __grid_constant__ job work, const __grid_constant__ segment_list list) {
  static_assert(sizeof(counted_total<Total>) <= partial_total_bytes);
  follow_earlier_kernels();
  if (work.finish.fault.word != nullptr && !is_faultless(work)) return;
  if (blockIdx.x < list.plan.piece_blocks) {
    gather_pieces<Total, Loader>(work, list);
  } else {
    gather_short_segments<Total, Loader>(work, list);
  }
}

template <class Total, class Loader>
void launch_gather(const queue& on, const job& work, const segment_list& list) {
  launch_next(on, gather_segments<Total, Loader>, list.plan.launch, work, list);
}

}  // namespace samebits::detail::cuda

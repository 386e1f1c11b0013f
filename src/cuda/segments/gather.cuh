// The kernel of the segments strategy. Its two policies are a thread_total, which says what a bin holds, and
// a loader, which says how its elements are read.
#pragma once

#include "cuda/segments/open_bins.cuh"
#include "cuda/segments/row_loaders.cuh"

namespace samebits::detail::cuda {

template <class Total>
struct counted_total {
  thread_total<Total> total;
  uint32_t count = 0;

  __device__ __forceinline__ void merge(const job& work, const counted_total& other) {
    total.merge(work, other.total);
    count += other.count;
  }
};

// Adds the entries of `span` that lie `step` apart, and returns how many elements each bin took. Pieces keep
// memory busy without a prefetch.
template <class Total, bool Prefetches, class Loader>
__device__ __forceinline__ uint32_t gather(const job& work, const segment_list& list, const Loader& rows,
                                           int64_t bin, const uint32_t* order, segment span, uint32_t step,
                                           thread_total<Total> (&totals)[Loader::width]) {
  uint32_t count = 0;
  if constexpr (requires { rows.add_start(work, list, span, step, totals); })
    count = rows.add_start(work, list, span, step, totals);
  if constexpr (requires { Loader::in_flight; }) {
    const uint32_t end = span.end;
#pragma unroll 1
    for (uint32_t at = span.begin; at < end; at += Loader::in_flight * step) {
      uint32_t entries[Loader::in_flight];
#pragma unroll
      for (int i = 0; i < Loader::in_flight; ++i) {
        const uint32_t place = at + i * step;
        entries[i] = place >= end ? no_entry : order != nullptr ? order[place] : place;
      }
      if (order != nullptr && at + Loader::in_flight * step < end)
        prefetch_to_l1(order + smaller(at + (2 * Loader::in_flight - 1) * step, end - 1));
      if constexpr (Prefetches && requires { rows.prefetch(list.plan, at); }) {
        // Neighbouring threads ask for a different entry of the next round each.
        const uint32_t ahead = at + (Loader::in_flight + threadIdx.x % Loader::in_flight) * step;
        if (ahead < end && list.gathered == nullptr)
          rows.prefetch(list.plan, order != nullptr ? order[ahead] : ahead);
      }
      count += rows.add_round(work, list, bin, entries, at, step, totals);
    }
  }
  return count;
}

// Neighbouring bins that took elements. Their results are of the values' type, and aligned for one store.
template <class Stored, class Total, int Width>
__device__ __forceinline__ void store_folds(const job& work, int64_t bin,
                                            const thread_total<Total> (&totals)[Width]) {
  const fold_code& code = work.total.code;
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
                                                const thread_total<Total> (&totals)[Width]) {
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
  using exact = typename thread_total<Total>::exact;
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
    if (totals[column].try_finish(work, bin + column, count)) continue;
    if constexpr (!std::is_void_v<exact>)
      finish_open_bin<exact>(work, list, {place.outer, place.along, place.inner + column}, count);
  }
}

template <class Total, class Loader>
__device__ __forceinline__ void gather_short_segments(const job& work, const segment_list& list) {
  const gather_plan& plan = list.plan;
  const uint32_t block = blockIdx.x - plan.piece_blocks;
  const uint32_t* const order = list.entries();
  uint32_t keys = 0;
  if constexpr (!std::is_void_v<typename Loader::plain>) {
    if (plan.has_plain_rows) {
      keys = finish_plain_rows<typename Loader::plain>(work, list, block);
      if (!has_any(plan.short_segments, keys)) return;
    }
  }
  const short_item<Loader::width> item(work, plan.short_segments, list.groups, block);
  if (!plan.has_plain_rows) keys = item.finish_empty_keys();
  if (!has_any(plan.short_segments, keys)) return;

  const Loader rows(work, item.outer, item.inner);
#pragma unroll 1
  do {
    const segment span = item.segment_of(keys);
    const int64_t bin = item.bin(item.first_of(keys));
    if (keys != 0 && plan.reads_results)
      prefetch_to_l1(work.finish.out.data + bin * int64_t{sizeof(typename Loader::stored)});
    thread_total<Total> totals[Loader::width];
    uint32_t count = gather<Total, true>(work, list, rows, bin, order, {span.begin + item.lane, span.end},
                                         item.lanes(), totals);
    merge_lanes(work, totals, count, item.lane_distance(), item.lane_distance() * item.lanes());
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
  typename Loader::plain row;
  uint32_t count = 0;
#pragma unroll 1
  for (; span.begin < span.end; span.begin += entries_per_look * step) {
    row.gather(work, unweighted_slices(list), rows.origin,
               {span.begin, smaller(span.end, span.begin + entries_per_look * step)}, step);
    if (!row.is_exact()) break;
#pragma unroll
    for (int column = 0; column < Loader::width; ++column) totals[column].high = row.sums[column].upper;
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

  // From shared memory, where threads have just written so many copies of the tile.
  __device__ __forceinline__ void merge_shared(uint32_t copies) {
    __syncthreads();
    if (threadIdx.x < columns) own = shared()[threadIdx.x];
#pragma unroll 1
    for (uint32_t copy = 1; copy < copies && threadIdx.x < columns; ++copy)
      own.merge(work, shared()[copy * columns + threadIdx.x]);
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
    merge_lanes(work, totals, merged.count, columns, 32);
    const uint32_t per_copy = larger(columns, 32U);
    if (threadIdx.x % per_copy < columns)
      shared()[threadIdx.x / per_copy * columns + threadIdx.x % per_copy] = {totals[0], merged.count};
    merge_shared(blockDim.x / per_copy);
    return true;
  }
};

template <class Total>
__device__ __noinline__ void finish_tile(const job& work, const segment_list& list, uint32_t item,
                                         uint32_t columns) {
  const gather_plan& plan = list.plan;
  const uint32_t tile = plan.tiles.split(item);
  const uint32_t outer = plan.outers.split(item);
  const segment_piece piece = list.piece(item);
  tile_totals<Total> totals{work, columns};
  totals.merge_shared(blockDim.x / 32);
  if (piece.count > 1) {
    const int64_t slot = int64_t{outer * plan.tiles.value() + tile} * plan.slots + piece.first_slot;
    auto* const slots = static_cast<counted_total<Total>*>(list.partial_totals) + slot * columns;
    if (!totals.arrives_last(piece, slots, list.arrivals + slot)) return;
  }
  const element_place first{outer, piece.key, int64_t{tile} * columns};
  const int64_t bin = bin_at(work, first, piece.key) + threadIdx.x;
  const bool is_open = threadIdx.x < columns && first.inner + threadIdx.x < work.shape.inner &&
                       !totals.own.total.try_finish(work, bin, totals.own.count);
  using exact = typename thread_total<Total>::exact;
  if (is_product<Total> && list.open_bins != nullptr) {
    if (is_open) list.open_bins[bin] = list.open_bins[work.bins()] = 1;
  } else if constexpr (!std::is_void_v<exact>) {
    if (__syncthreads_or(is_open))
      finish_open_bins<exact>(work, list, first, columns, is_open, totals.own.count);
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
      const Loader rows(work, outer, inner);
      segment own{piece.begin + (threadIdx.x >> plan.tile_shift), piece.end};
      const uint32_t step = blockDim.x >> plan.tile_shift;
      if constexpr (is_float_sum<Total> && !std::is_void_v<typename Loader::plain>) {
        if (plan.has_plain_rows) count = gather_plainly<Total>(work, list, rows, own, step, totals);
      }
      if (own.begin < own.end) {
        count += gather<Total, false>(work, list, rows, bin_at(work, {outer, 0, inner}, piece.key),
                                      list.entries(), own, step, totals);
      }
    }
    merge_lanes(work, totals, count, across, 32);
    if (threadIdx.x % 32 < across) {
#pragma unroll
      for (int column = 0; column < Loader::width; ++column)
        tile_totals<Total>::shared()[(threadIdx.x / 32 * across + threadIdx.x % 32) * Loader::width +
                                     column] = {totals[column], count};
    }
    finish_tile<Total>(work, list, item, across * Loader::width);
  }
}

// The first blocks take the long segments, since those take longest: a block has a tile of columns of one
// piece. In the other blocks, a thread has a few columns of a short segment, or shares them with a few lanes
// of its warp.
template <class Total, class Loader>
__global__ void __launch_bounds__(gather_threads, gather_blocks(Loader::width))
    gather_segments(const __grid_constant__ job work, const __grid_constant__ segment_list list) {
  static_assert(sizeof(counted_total<Total>) <= partial_total_bytes(is_product<Total>));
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

// For a plain_loader. A thread takes one float32, four of them, or `HalfWidth` floats of 16 bits.
template <class Total, class Sum, class Slices, int HalfWidth>
void launch_plain_gather(const queue& on, const job& work, const segment_list& list) {
  const auto as = [&]<class Stored, int Width>() {
    using row = plain_row<Sum, Slices, Stored, Width>;
    launch_gather<Total, plain_loader<Total, row>>(on, work, list);
  };
  const dtype type = work.terms.values.type;
  if (type == dtype::float16) return as.template operator()<float16, HalfWidth>();
  if (type == dtype::bfloat16) return as.template operator()<bfloat16, HalfWidth>();
  list.plan.width == 1 ? as.template operator()<float, 1>() : as.template operator()<float, 4>();
}

}  // namespace samebits::detail::cuda

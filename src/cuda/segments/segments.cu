// Rows and axes. Slices are sorted by key, if there are keys, and then each thread gathers a few columns of
// one bin in registers. A long segment is shared out in chunks, which merge in a slot in global memory.
#include <algorithm>

#include "cuda/segments/row_loaders.cuh"
#include "cuda/segments/short_segments.cuh"

namespace samebits::detail::cuda {
namespace {

// Adds this lane's slices, and returns how many the whole group took. Slices are numbered from an origin, so
// that the loop needs only 32 bits.
template <class Rows, class Own>
__device__ __forceinline__ int64_t gather(const job& work, const segment_list& list,
                                          const segment_share& share, Own (&totals)[Rows::width]) {
  const lane_group lanes{list.plan.lane_shift};
  const int64_t origin = list.order == nullptr ? share.span.begin : 0;
  const Rows rows(work, {share.outer, origin, share.inner});
  const auto end = static_cast<uint32_t>(share.span.end - origin);
  const int64_t bin = bin_at(work, {share.outer, 0, share.inner}, share.span.key);
  uint32_t taken = 0;
#pragma unroll 1
  for (auto at = static_cast<uint32_t>(share.span.begin - origin) + lanes.lane(); at < end;
       at += Rows::in_flight << lanes.shift) {
    const slices_in_flight<Rows> slices(work, list, rows, at, end);
    if constexpr (Rows::adds_rounds) {
      const bool is_full = at + ((Rows::in_flight - 1) << lanes.shift) < end;
      if (is_full && rows.try_add_round(slices.loaded, totals)) continue;
    }
#pragma unroll
    for (int i = 0; i < Rows::in_flight; ++i) {
      if (i > 0 && at + (i << lanes.shift) >= end) break;
      if (rows.add(work, slices.loaded[i], slices.entries[i], bin, totals)) ++taken;
    }
  }
  if (Rows::counts_all) return share.span.end - share.span.begin;
  int64_t count = taken;
  lanes.sum(count);
  return count;
}

template <class Total>
struct limb_total {
  limb_row row;
  uint32_t flags = 0;

  __device__ __forceinline__ void add(const job& /*work*/, typename Total::value number) {
    const float_parts parts = Total::parts_of(number);
    flags |= parts.special;
    deposit(make_term<typename limb_scale<typename Total::value>::mantissa>(parts), row);
  }
};

// One column in integer limbs: for values that two float64 cannot hold, and for GPUs whose float64 is slow.
template <class Total>
__device__ __noinline__ void gather_in_limbs(const job& work, const segment_list& list, segment_share share) {
  int32_t limbs[Total::full_range] = {};
  limb_total<Total> totals[] = {{{limbs, 1, {0, Total::full_range}}}};
  const int64_t count = gather<general_rows<Total, 2>>(work, list, share, totals);

  const lane_group lanes{list.plan.lane_shift};
  lanes.merge(totals[0].flags, [](uint32_t& own, uint32_t other) { own |= other; });
  int64_t carry = 0;
  for (int limb = 0; lanes.shift > 0 && limb < Total::full_range; ++limb) {
    int64_t sum = limbs[limb];
    lanes.sum(sum);
    limbs[limb] = static_cast<int32_t>(sum + carry);
    carry = left_over(sum + carry, 0);
  }
  if (lanes.lane() != 0) return;

  const destination to = share.target(work, list);
  if (to.slot < 0)
    return finish_limbs(work.finish, to.bin, totals[0].row, Total::unit_exponent, totals[0].flags, count);
  deposit(const_limb_row(totals[0].row), atomic_row{list.slots.row(to.slot)});
  atomic_fold(fold::bit_or, list.slots.flags + to.slot, totals[0].flags);
  if (list.slots.counts != nullptr) atomic_add_64(list.slots.counts + to.slot, count);
}

template <class Total>
__device__ __noinline__ void deliver(const job& work, const bin_table& slots, thread_total<Total> total,
                                     destination to, int64_t count) {
  total.deliver(work, slots, to, count);
  if (to.slot >= 0 && slots.counts != nullptr) atomic_add_64(slots.counts + to.slot, count);
}

template <class Total, class Rows>
__device__ __forceinline__ void gather_share(const job& work, const segment_list& list,
                                             const segment_share& share) {
  const lane_group lanes{list.plan.lane_shift};
  thread_total<Total> totals[Rows::width];
  const int64_t count = gather<Rows>(work, list, share, totals);
  uint32_t inexact = 0;
#pragma unroll
  for (int column = 0; column < Rows::width; ++column) {
    if (lanes.shift > 0) totals[column].merge(work, lanes);
    // Lanes merge in different orders, so they need not agree on whether anything was lost.
    inexact |= totals[column].is_exact() ? 0 : 1 << column;
  }
  if constexpr (is_float_sum<Total>)
    lanes.merge(inexact, [](uint32_t& own, uint32_t other) { own |= other; });
  const destination first = share.target(work, list);
  if constexpr (is_float_sum<Total>) {
    if (inexact == 0 && first.slot < 0 &&
        (lanes.lane() != 0 || try_store_plain_sums(work.finish, first.bin, totals)))
      return;
  }
#pragma unroll
  for (int column = 0; column < Rows::width; ++column) {
    if (lanes.lane() != 0 || (inexact >> column & 1) != 0) continue;
    deliver(work, list.slots, totals[column], {first.bin + column, first.slot < 0 ? -1 : first.slot + column},
            count);
  }
  if constexpr (is_float_sum<Total>) {
    for (; inexact != 0; inexact &= inexact - 1) {
      gather_in_limbs<Total>(work, list,
                             {share.span, share.outer, share.inner + lowest_set_bit(inexact), share.slot});
    }
  }
}

// `place.along` numbers a piece or a key, as find_share does.
template <class Total, class Rows>
__device__ __forceinline__ void gather_item(const job& work, const segment_list& list, element_place place,
                                            bool use_float64) {
  segment_share share{{}, place.outer, place.inner * Rows::width, -1};
  if (!find_share(work, list, place.along, share)) return;
  if constexpr (is_float_sum<Total> && !Rows::counts_all) {
    if (!use_float64) return gather_in_limbs<Total>(work, list, share);
  }
  gather_share<Total, Rows>(work, list, share);
}

template <class Total, class Rows>
__device__ __noinline__ void gather_item_apart(const job& work, const segment_list& list,
                                               element_place place) {
  gather_item<Total, Rows>(work, list, place, true);
}

template <class Total, class Rows>
inline constexpr bool has_short_path = (Rows::counts_all && is_float_sum<Total>);

// A block's registers are held until its slowest warp ends, so blocks are small.
constexpr int gather_threads = 64;

template <class Total, class Rows>
__global__ void __launch_bounds__(gather_threads, 14)
    gather_segments(const __grid_constant__ job work, const __grid_constant__ segment_list list,
                    const __grid_constant__ job_shape shares, bool use_float64) {
  if (!follow_if_faultless(work)) return;
  for_each_item(shares.elements() << list.plan.lane_shift, [&](int64_t item) {
    element_place place = place_of(shares, item >> list.plan.lane_shift);
    // The pieces go last: being all of a size, they end together.
    place.along = shares.length - 1 - place.along;
    if constexpr (has_short_path<Total, Rows>) {
      uint32_t unfinished = 1;
      if (place.along >= list.pieces() && !needs_limbs<Total>(work)) {
        const int64_t first_key = (place.along - list.pieces()) * list.plan.keys_per_thread;
        unfinished = gather_short_segments<Total, Rows>(work, list,
                                                        {place.outer, first_key, place.inner * Rows::width});
        place.along = list.pieces() + first_key;
      }
      for (; unfinished != 0; unfinished &= unfinished - 1) {
        gather_item_apart<Total, Rows>(work, list,
                                       {place.outer, place.along + lowest_set_bit(unfinished), place.inner});
      }
    } else {
      gather_item<Total, Rows>(work, list, place, use_float64);
    }
  });
}

// Visits the bins of the slots that a long segment owns, to clear them before the gather or finish them
// after. Most slots have no owner, so only `columns` threads look at each row of one.
template <class Total, bool Finish>
__global__ void visit_slots(const __grid_constant__ job work, const __grid_constant__ segment_list list,
                            int64_t columns) {
  if (!follow_if_faultless(work)) return;
  const bin_table& slots = list.slots;
  const job_shape visitors{work.shape.outer, list.plan.slots, columns};
  for_each_item(visitors.elements(), [&](int64_t item) {
    element_place place = place_of(visitors, item);
    const segment span = list.around(work, place.along * list.plan.chunk_length);
    if (!list.is_long(span) || list.slot_of(span) != place.along) return;
#pragma unroll 1
    for (; place.inner < work.shape.inner; place.inner += columns) {
      const int64_t at = list.slot_bin(work, place);
      if constexpr (Finish) {
        finish_from_global<Total>(work, bin_at(work, place, span.key), slots, at);
      } else {
        if (slots.counts != nullptr) slots.counts[at] = 0;
        if (slots.words != nullptr) slots.words[at] = 0;
        if (slots.flags != nullptr) slots.flags[at] = 0;
        for (int limb = 0; limb < slots.window.count; ++limb) slots.row(at)[limb] = 0;
      }
    }
  });
}

// Threads take several items each, once that still leaves `plenty` of threads.
int64_t items_per_thread(int64_t items, int64_t plenty) { return std::clamp<int64_t>(items / plenty, 1, 4); }

}  // namespace

void run_segments(const pass& current) {
  const job& work = current.work;
  const segments_plan& plan = current.plan.segments;
  current.clear_scratch(plan.table);
  with_total(work.total().kind, [&]<class Total>(Total) {
    with_rows<Total>(work, current.plan.use_float64, [&]<class Rows>(std::type_identity<Rows>) {
      const bin_table slots(current.at<void>(plan.table), work.shape.outer * plan.slots * work.shape.inner,
                            full_layout<Total>(work.total().counted));
      segment_list list{plan, nullptr, nullptr, nullptr, Rows::counts_all, slots};
      if (work.keys.kind == key_kind::index) sort_slices(current, list);

      if (!has_short_path<Total, Rows> || needs_limbs<Total>(work)) list.plan.keys_per_thread = 1;
      const job_shape shares{work.shape.outer,
                             list.pieces() + divide_up<int64_t>(work.keys.size, list.plan.keys_per_thread),
                             work.shape.inner / Rows::width};
      const int64_t columns = divide_up(work.shape.inner, items_per_thread(slots.bins, 1 << 19));
      const launch_shape visit = over_items(work.shape.outer * plan.slots * columns);
      const int64_t items = shares.elements() << plan.lane_shift;
      const launch_shape gather =
          over_items(divide_up(items, items_per_thread(items, 1 << 22)), gather_threads);

      if (slots.bins > 0) launch_next(current.on, visit_slots<Total, false>, visit, work, list, columns);
      launch_next(current.on, gather_segments<Total, Rows>, gather, work, list, shares,
                  current.plan.use_float64);
      if (slots.bins > 0) launch_next(current.on, visit_slots<Total, true>, visit, work, list, columns);
    });
  });
}

}  // namespace samebits::detail::cuda

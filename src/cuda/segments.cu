// Rows and axes. Slices are sorted by key, if there are keys, and then each thread gathers a few columns of
// one bin in registers. A long segment is shared out in chunks, which merge in a slot in global memory.
#include <algorithm>

#include "cuda/row_loaders.cuh"

namespace samebits::detail::cuda {
namespace {

// Adds this lane's slices, and returns how many the whole group took. Slices are numbered from an origin, so
// that the loop needs only 32 bits.
template <class Rows, class Total>
__device__ __forceinline__ int64_t gather(const job& work, const segment_list& list,
                                          const segment_share& share, Total (&totals)[Rows::width]) {
  const lane_group lanes{list.plan.lane_shift};
  const int64_t origin = list.order == nullptr ? share.span.begin : 0;
  const Rows rows(work, {share.outer, origin, share.inner});
  const auto end = static_cast<uint32_t>(share.span.end - origin);
  const int64_t bin = bin_at(work, {share.outer, 0, share.inner}, share.span.key);
  uint32_t taken = 0;
#pragma unroll 1
  for (auto at = static_cast<uint32_t>(share.span.begin - origin) + lanes.lane(); at < end;
       at += Rows::in_flight << lanes.shift) {
    // Past the end, the last slice is loaded again and not added.
    uint32_t entries[Rows::in_flight];
    typename Rows::raw loaded[Rows::in_flight];
#pragma unroll
    for (int i = 0; i < Rows::in_flight; ++i) entries[i] = smaller(at + (i << lanes.shift), end - 1);
    if (list.order != nullptr) {
#pragma unroll
      for (uint32_t& entry : entries) entry = list.order[entry];
    }
#pragma unroll
    for (int i = 0; i < Rows::in_flight; ++i) loaded[i] = rows.load(work, list, entries[i]);
#pragma unroll
    for (int i = 0; i < Rows::in_flight; ++i) {
      if (i > 0 && at + (i << lanes.shift) >= end) break;
      if (rows.add(work, loaded[i], entries[i], bin, totals)) ++taken;
    }
  }
  if (Rows::counts_all) return share.span.end - share.span.begin;
  int64_t count = taken;
  lanes.sum(count);
  return count;
}

template <class Operation>
struct limb_total {
  limb_row row;
  uint32_t flags = 0;

  __device__ __forceinline__ void add(const job& /*work*/, typename Operation::value number) {
    const float_parts parts = Operation::parts_of(number);
    flags |= parts.special;
    deposit(make_term<typename limb_scale<typename Operation::value>::mantissa>(parts), row);
  }
};

// One column in integer limbs: for values that two float64 cannot hold, and for GPUs whose float64 is slow.
template <class Operation>
__device__ __noinline__ void gather_in_limbs(const job& work, const segment_list& list, segment_share share) {
  int32_t limbs[Operation::full_range] = {};
  limb_total<Operation> totals[] = {{{limbs, 1, {0, Operation::full_range}}}};
  const int64_t count = gather<general_rows<Operation, 2>>(work, list, share, totals);

  const lane_group lanes{list.plan.lane_shift};
  lanes.merge(totals[0].flags, [](uint32_t& own, uint32_t other) { own |= other; });
  int64_t carry = 0;
  for (int limb = 0; lanes.shift > 0 && limb < Operation::full_range; ++limb) {
    int64_t sum = limbs[limb];
    lanes.sum(sum);
    limbs[limb] = static_cast<int32_t>(sum + carry);
    carry = left_over(sum + carry, 0);
  }
  if (lanes.lane() != 0) return;

  const destination to = share.target(work, list);
  if (to.slot < 0)
    return finish_limbs(work.result, to.bin, totals[0].row, Operation::unit_exponent, totals[0].flags, count);
  deposit(const_limb_row(totals[0].row), atomic_row{list.slots.row(to.slot)});
  atomic_fold(fold::bit_or, list.slots.flags + to.slot, totals[0].flags);
  if (list.slots.counts != nullptr) atomic_add_64(list.slots.counts + to.slot, count);
}

template <class Operation>
__device__ __noinline__ void deliver(const job& work, const bin_table& slots, thread_total<Operation> total,
                                     destination to, int64_t count) {
  total.deliver(work, slots, to, count);
  if (to.slot >= 0 && slots.counts != nullptr) atomic_add_64(slots.counts + to.slot, count);
}

template <class Operation, class Rows>
__device__ __forceinline__ void gather_share(const job& work, const segment_list& list,
                                             const segment_share& share) {
  const lane_group lanes{list.plan.lane_shift};
  thread_total<Operation> totals[Rows::width];
  const int64_t count = gather<Rows>(work, list, share, totals);
  uint32_t inexact = 0;
#pragma unroll
  for (int column = 0; column < Rows::width; ++column) {
    if (lanes.shift > 0) totals[column].merge(work, lanes);
    // Lanes merge in different orders, so they need not agree on whether anything was lost.
    inexact |= totals[column].is_exact() ? 0 : 1 << column;
  }
  if constexpr (is_float_sum<Operation>)
    lanes.merge(inexact, [](uint32_t& own, uint32_t other) { own |= other; });
  const destination first = share.target(work, list);
  if constexpr (is_float_sum<Operation>) {
    if (inexact == 0 && first.slot < 0 &&
        (lanes.lane() != 0 || try_store_plain_sums(work.result, first.bin, totals)))
      return;
  }
#pragma unroll
  for (int column = 0; column < Rows::width; ++column) {
    if (lanes.lane() != 0 || (inexact >> column & 1) != 0) continue;
    deliver(work, list.slots, totals[column], {first.bin + column, first.slot < 0 ? -1 : first.slot + column},
            count);
  }
  if constexpr (is_float_sum<Operation>) {
    for (; inexact != 0; inexact &= inexact - 1) {
      gather_in_limbs<Operation>(
          work, list, {share.span, share.outer, share.inner + lowest_set_bit(inexact), share.slot});
    }
  }
}

template <class Operation, class Rows>
__device__ __forceinline__ void gather_item(const job& work, const segment_list& list,
                                            const job_shape& shares, int64_t item, bool use_float64) {
  const element_place place = place_of(shares, item >> list.plan.lane_shift);
  segment_share share{{}, place.outer, place.inner * Rows::width, -1};
  if (!find_share(work, list, place.along, share)) return;
  if constexpr (is_float_sum<Operation> && !Rows::counts_all) {
    if (!use_float64) return gather_in_limbs<Operation>(work, list, share);
  }
  gather_share<Operation, Rows>(work, list, share);
}

template <class Operation, class Rows>
__device__ __noinline__ void gather_item_apart(const job& work, const segment_list& list,
                                               const job_shape& shares, int64_t item) {
  gather_item<Operation, Rows>(work, list, shares, item, true);
}

// For a short segment whose totals need no limbs. With only a few slices to a bin, gather_item's 64-bit
// places, and the registers that its calls spill, would cost more than the slices do.
template <class Operation, class Rows>
__device__ __forceinline__ bool try_short_segment(const job& work, const segment_list& list,
                                                  const job_shape& shares, uint32_t item) {
  const lane_group lanes{list.plan.lane_shift};
  const uint32_t row = (item >> lanes.shift) / static_cast<uint32_t>(shares.inner);
  const uint32_t inner = (item >> lanes.shift) - row * static_cast<uint32_t>(shares.inner);
  const uint32_t outer = shares.outer == 1 ? 0 : row / static_cast<uint32_t>(shares.length);
  const uint32_t number = row - outer * static_cast<uint32_t>(shares.length);
  if (number < list.pieces()) return false;
  const segment_share share{list.of_key(work, number - static_cast<uint32_t>(list.pieces())), outer,
                            int64_t{inner} * Rows::width, -1};
  if (list.is_long(share.span)) return true;

  thread_total<Operation> totals[Rows::width];
  if (share.span.begin == share.span.end && lanes.shift == 0)
    return try_finish_together(work, share.target(work, list).bin, 0, totals);
  const int64_t count = gather<Rows>(work, list, share, totals);
#pragma unroll
  for (thread_total<Operation>& total : totals) total.merge(work, lanes);
  uint32_t finished =
      lanes.lane() == 0 && try_finish_together(work, share.target(work, list).bin, count, totals);
  lanes.merge(finished, [](uint32_t& own, uint32_t other) { own |= other; });
  return finished != 0;
}

template <class Operation, class Rows>
__global__ void __launch_bounds__(128, 7)
    gather_segments(const __grid_constant__ job work, const __grid_constant__ segment_list list,
                    const __grid_constant__ job_shape shares, bool use_float64) {
  if (!follow_if_faultless(work)) return;
  const int64_t items = shares.elements() << list.plan.lane_shift;
  for_each_item(items, [&](int64_t item) {
    if constexpr (is_float_sum<Operation> && Rows::width > 1) {
      const bool needs_limbs = work.result.table.bins != 0 || (sizeof(typename Operation::value) == 8 &&
                                                               work.result.reduce == reduction::mean);
      if (needs_limbs || items > UINT32_MAX || !try_short_segment<Operation, Rows>(work, list, shares, item))
        gather_item_apart<Operation, Rows>(work, list, shares, item);
    } else {
      gather_item<Operation, Rows>(work, list, shares, item, use_float64);
    }
  });
}

// Visits the bins of the slots that a long segment owns, to clear them before the gather or finish them
// after. Most slots have no owner, so only `columns` threads look at each row of one.
template <class Operation, bool Finish>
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
        finish_from_global<Operation>(work, bin_at(work, place, span.key), slots, at);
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
  with_operation(work.bins_of, [&]<class Operation>(Operation) {
    with_rows<Operation>(work, current.plan.use_float64, [&]<class Rows>(std::type_identity<Rows>) {
      const bin_table slots(current.at<void>(plan.table), work.shape.outer * plan.slots * work.shape.inner,
                            full_layout<Operation>(work.counted));
      segment_list list{plan, nullptr, nullptr, nullptr, Rows::counts_all, slots};
      if (work.keys.kind == key_kind::index) sort_slices(current, list);

      const job_shape shares{work.shape.outer, list.pieces() + work.keys.size,
                             work.shape.inner / Rows::width};
      const int64_t columns = divide_up(work.shape.inner, items_per_thread(slots.bins, 1 << 19));
      const launch_shape visit = over_items(work.shape.outer * plan.slots * columns);
      const int64_t items = shares.elements() << plan.lane_shift;
      const launch_shape gather = over_items(divide_up(items, items_per_thread(items, 1 << 22)), 128);

      if (slots.bins > 0) launch_next(current.on, visit_slots<Operation, false>, visit, work, list, columns);
      launch_next(current.on, gather_segments<Operation, Rows>, gather, work, list, shares,
                  current.plan.use_float64);
      if (slots.bins > 0) launch_next(current.on, visit_slots<Operation, true>, visit, work, list, columns);
    });
  });
}

}  // namespace samebits::detail::cuda

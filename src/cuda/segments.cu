// Rows and axes. Slices are sorted by key, if there are keys, and then each thread gathers a few columns of
// one bin in registers. A long segment is shared out in chunks, which merge in a slot in global memory.
#include "cuda/sort.hpp"
#include "cuda/strategies.hpp"
#include "cuda/thread_total.cuh"

namespace samebits::detail::cuda {
namespace {

struct segment {
  int64_t key = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

struct segment_list {
  segments_plan plan;
  // All null without keys: the one segment is then every slice, in order.
  const uint32_t* keys;
  const uint32_t* starts;
  // Positions in sorted order; or, for a loader that needs no position, the source's slices, gathered
  // already.
  const uint32_t* order;
  bool is_gathered;
  bin_table slots;

  __device__ __forceinline__ segment of_key(const job& work, int64_t key) const {
    if (keys == nullptr) return {0, 0, work.shape.length};
    return key < work.keys.size ? segment{key, starts[key], starts[key + 1]} : segment{};
  }

  __device__ __forceinline__ segment around(const job& work, int64_t at) const {
    return of_key(work, keys == nullptr ? 0 : keys[at]);
  }
  __device__ __forceinline__ bool is_long(const segment& span) const {
    return span.end - span.begin > plan.chunk_length;
  }

  // A long segment holds the start of at least one chunk, and takes the slot of the first.
  __device__ __forceinline__ int64_t slot_of(const segment& span) const {
    return divide(span.begin + plan.chunk_length - 1, plan.chunk_length).quotient;
  }

  __device__ __forceinline__ int64_t slot_bin(const job& work, const element_place& place) const {
    return (place.outer * plan.slots + place.along) * work.shape.inner + place.inner;
  }

  // A chunk can meet two long segments, one at each end. Those pieces are numbered first, then the keys.
  SAMEBITS_INLINE int64_t pieces() const { return keys == nullptr ? plan.chunks : 2 * plan.chunks; }
};

// One thread's work: part or all of a segment, for the columns from `inner` on.
struct segment_share {
  segment span;
  int64_t outer;
  int64_t inner;
  // Negative for a whole segment.
  int64_t slot;

  __device__ __forceinline__ destination target(const job& work, const segment_list& list) const {
    return {bin_at(work, {outer, 0, inner}, span.key),
            slot < 0 ? -1 : list.slot_bin(work, {outer, slot, inner})};
  }
};

__device__ __forceinline__ bool find_share(const job& work, const segment_list& list, int64_t number,
                                           segment_share& share) {
  if (number >= list.pieces()) {
    share.span = list.of_key(work, number - list.pieces());
    share.slot = -1;
    return !list.is_long(share.span);
  }
  const bool is_tail = number >= list.plan.chunks;
  const int64_t begin = (is_tail ? number - list.plan.chunks : number) * list.plan.chunk_length;
  const int64_t end = smaller(begin + list.plan.chunk_length, work.shape.length);
  const segment whole = list.around(work, is_tail ? end - 1 : begin);
  share.span = {whole.key, larger(begin, whole.begin), smaller(end, whole.end)};
  share.slot = list.slot_of(whole);
  return list.is_long(whole) && (!is_tail || whole.begin > begin);
}

__device__ __noinline__ uint64_t load_anyhow(const job& work, element_place place, bool must_gather) {
  if (must_gather) place.along = source_slice(work, place.along, work.result.fault);
  return load_at(work.values.source, place);
}

// `Width` neighbouring columns of a type known here, with no NaN to skip and no position to keep.
template <class Operation, class Stored, int Width>
struct typed_rows {
  static constexpr int width = Width;
  static constexpr int in_flight = sizeof(Stored) * Width <= 8 ? 8 : 4;
  static constexpr bool counts_all = true;
  using loader = line_loader<Stored, Width>;
  using raw = typename loader::raw;

  static bool suits(const job& work) {
    const column& source = work.values.source;
    if (size_of(source.type) != sizeof(Stored) || !source.simple || !source.aligned) return false;
    if (work.values.skip_nan || work.values.take != transform::none) return false;
    const int64_t offsets = static_cast<int64_t>(reinterpret_cast<std::intptr_t>(source.data)) |
                            source.steps[0] | source.steps[1];
    return Width == 1 ||
           (source.steps[2] == sizeof(Stored) && work.shape.inner % Width == 0 && offsets % sizeof(raw) == 0);
  }

  const std::byte* origin;

  __device__ __forceinline__ typed_rows(const job& work, const element_place& first)
      : origin(work.values.source.simple_address(first)) {}

  __device__ __forceinline__ raw load(const job& work, const segment_list& /*list*/, uint32_t entry) const {
    return *reinterpret_cast<const raw*>(origin + entry * work.values.source.steps[1]);
  }

  __device__ __forceinline__ bool add(const job& work, const raw& loaded, uint32_t /*entry*/, int64_t /*bin*/,
                                      thread_total<Operation> (&totals)[Width]) const {
#pragma unroll
    for (int column = 0; column < Width; ++column) {
      if constexpr (is_fold<Operation>) {
        totals[column].add(work, work.values.code.encode(loader::element(loaded, column)));
      } else {
        totals[column].add(work, static_cast<typename Operation::value>(loader::element(loaded, column)));
      }
    }
    return true;
  }
};

template <class Operation, int InFlight = 4>
struct general_rows {
  static constexpr int width = 1;
  static constexpr int in_flight = InFlight;
  static constexpr bool counts_all = false;
  using raw = uint64_t;

  element_place origin;

  __device__ __forceinline__ general_rows(const job& /*work*/, const element_place& first) : origin(first) {}

  __device__ __forceinline__ raw load(const job& work, const segment_list& list, uint32_t entry) const {
    const column& source = work.values.source;
    const bool must_gather = work.values.gather.present && !list.is_gathered;
    if (!source.present) return 0;
    const element_place place{origin.outer, origin.along + entry, origin.inner};
    if (must_gather || !source.simple || !source.aligned) return load_anyhow(work, place, must_gather);
    return load_bits(source.simple_address(place), source.type);
  }

  template <class Total>
  __device__ __forceinline__ bool add(const job& work, raw bits, uint32_t entry, int64_t bin,
                                      Total (&totals)[1]) const {
    if (work.values.skip_nan && is_nan(bits, work.values.source.type)) return false;
    totals[0].add(work, take_single<Operation>(work, bits, {{0, origin.along + entry, 0}, bin}));
    return true;
  }
};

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
__global__ void __launch_bounds__(128, 7)
    gather_segments(const __grid_constant__ job work, const __grid_constant__ segment_list list,
                    job_shape shares, bool use_float64) {
  if (!check_faults(work)) return;
  for_each_item(shares.elements() << list.plan.lane_shift, [&](int64_t item) {
    const element_place place = place_of(shares, item >> list.plan.lane_shift);
    segment_share share{{}, place.outer, place.inner * Rows::width, -1};
    if (!find_share(work, list, place.along, share)) return;
    if constexpr (is_float_sum<Operation> && !Rows::counts_all) {
      if (!use_float64) return gather_in_limbs<Operation>(work, list, share);
    }
    gather_share<Operation, Rows>(work, list, share);
  });
}

// Visits the bins of the slots that a long segment owns, to clear them before the gather or finish them
// after.
template <class Operation, bool Finish>
__global__ void visit_slots(const __grid_constant__ job work, const __grid_constant__ segment_list list) {
  if (!may_finish(work.result.fault)) return;
  const bin_table& slots = list.slots;
  for_each_item(slots.bins, [&](int64_t at) {
    const element_place place = place_of({work.shape.outer, list.plan.slots, work.shape.inner}, at);
    const segment span = list.around(work, place.along * list.plan.chunk_length);
    if (!list.is_long(span) || list.slot_of(span) != place.along) return;
    if constexpr (Finish) {
      finish_from_global<Operation>(work, bin_at(work, place, span.key), slots, at);
    } else {
      if (slots.counts != nullptr) slots.counts[at] = 0;
      if (slots.words != nullptr) slots.words[at] = 0;
      if (slots.flags != nullptr) slots.flags[at] = 0;
      for (int limb = 0; limb < slots.window.count; ++limb) slots.row(at)[limb] = 0;
    }
  });
}

// Slices that are left out get the key after the last, and so sort to the end.
__global__ void list_keys(const __grid_constant__ job work, uint32_t* keys, uint32_t* order, bool gathered) {
  for_each_item(work.shape.length, [&](int64_t along) {
    const int64_t key =
        key_from_index(work, load_at(work.keys.index, {0, along, 0}), {0, along, 0}, work.result.fault);
    const int64_t slice = source_slice(work, along, work.result.fault);
    keys[along] = static_cast<uint32_t>(key == no_bin || slice == no_bin ? work.keys.size : key);
    order[along] = static_cast<uint32_t>(gathered ? slice : along);
  });
}

__global__ void find_starts(const uint32_t* keys, uint32_t length, int64_t size, uint32_t* starts) {
  for_each_item(size + 1, [&](int64_t key) {
    uint32_t below = 0;
    for (uint32_t step = 1U << (31 - __clz(length)); step > 0; step /= 2) {
      if (below + step <= length && keys[below + step - 1] < key) below += step;
    }
    starts[key] = below;
  });
}

void sort_slices(const pass& current, segment_list& list) {
  const job& work = current.work;
  const segments_plan& plan = list.plan;
  const sort_buffers<uint32_t> buffers{
      {current.at<uint32_t>(plan.keys[0]), current.at<uint32_t>(plan.keys[1])},
      {current.at<uint32_t>(plan.order[0]), current.at<uint32_t>(plan.order[1])}};
  launch(current.on, list_keys, over_items(divide_up<int64_t>(work.shape.length, 4)), work, buffers.keys[0],
         buffers.order[0], list.is_gathered);
  const int sorted = sort_pairs(current.on, buffers, work.shape.length, bit_width(work.keys.size),
                                current.at<void>(plan.sort_space), plan.sort_bytes);
  list.keys = buffers.keys[sorted];
  list.order = buffers.order[sorted];
  list.starts = current.at<uint32_t>(plan.starts);
  launch(current.on, find_starts, over_items(work.keys.size + 1), list.keys,
         static_cast<uint32_t>(work.shape.length), work.keys.size, current.at<uint32_t>(plan.starts));
}

template <class Operation, class Visit>
void with_rows(const job& work, bool use_float64, Visit&& visit) {
  const auto tried = [&]<class Rows>(std::type_identity<Rows> rows) {
    return Rows::suits(work) && (visit(rows), true);
  };
  const dtype type = work.values.source.type;
  if constexpr (std::is_same_v<Operation, sum_operation<float>>) {
    if (use_float64 && (tried(std::type_identity<typed_rows<Operation, float, 4>>{}) ||
                        tried(std::type_identity<typed_rows<Operation, float, 1>>{})))
      return;
    if (use_float64 && type == dtype::bfloat16 &&
        tried(std::type_identity<typed_rows<Operation, bfloat16, 4>>{}))
      return;
    if (use_float64 && type == dtype::float16 &&
        tried(std::type_identity<typed_rows<Operation, float16, 4>>{}))
      return;
  } else if constexpr (std::is_same_v<Operation, sum_operation<double>>) {
    if (use_float64 && (tried(std::type_identity<typed_rows<Operation, double, 2>>{}) ||
                        tried(std::type_identity<typed_rows<Operation, double, 1>>{})))
      return;
  } else if constexpr (std::is_same_v<Operation, fold_operation<uint32_t>>) {
    if (tried(std::type_identity<typed_rows<Operation, uint32_t, 4>>{}) ||
        tried(std::type_identity<typed_rows<Operation, uint32_t, 1>>{}))
      return;
  }
  visit(std::type_identity<general_rows<Operation>>{});
}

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
      if (slots.bins > 0)
        launch(current.on, visit_slots<Operation, false>, over_items(slots.bins), work, list);
      launch(current.on, gather_segments<Operation, Rows>,
             over_items(shares.elements() << plan.lane_shift, 128), work, list, shares,
             current.plan.use_float64);
      if (slots.bins > 0)
        launch(current.on, visit_slots<Operation, true>, over_items(slots.bins), work, list);
    });
  });
}

}  // namespace samebits::detail::cuda

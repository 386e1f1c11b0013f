// Plain rows are the everyday case: floats of up to 32 bits, with no option that needs a look at each value,
// and results of the same type. They take few instructions. Bounds settle nearly every result, and the others
// are left to the kernel's general code.
#pragma once

#include "cuda/segments/short_item.cuh"
#include "cuda/segments/whole_rounds.cuh"
#include "cuda/totals/thread_total.cuh"

namespace samebits::detail::cuda {

// What each place in the grouped order stands for. Products have a kind with weights.
struct unweighted_slices {
  struct entry {
    uint32_t slice = no_entry;

    template <class Sum>
    __device__ __forceinline__ void add_to(Sum& sum, float value) const {
      sum.add(value);
    }
  };

  // Null if it would only count up.
  const uint32_t* listed;

  __device__ __forceinline__ explicit unweighted_slices(const segment_list& list) : listed(list.entries()) {}

  __device__ __forceinline__ entry operator[](uint32_t at) const {
    return {listed != nullptr ? listed[at] : at};
  }
};

// Calls add(entry, row) for the places of `span` that lie `step` apart. `origin` is the first column's first
// slice.
template <class Stored, int Width, class Slices, class Add>
__device__ __forceinline__ void for_each_row(const job& work, const Slices& slices, const std::byte* origin,
                                             segment span, uint32_t step, Add&& add) {
  using loader = column_loader<Stored, Width>;
  constexpr int in_flight = Width == 1 ? 8 : 4;
  const auto slice_step = static_cast<uint32_t>(work.terms.values.steps[1]);
  // One number, or the compiler would add up its parts again for each row.
  make_opaque(origin);
  const uint32_t last = static_cast<uint32_t>(work.shape.length) - 1;
  if constexpr (Width == 1 && std::is_same_v<Slices, unweighted_slices>) {
    if (slices.listed == nullptr) {
      span.begin = for_each_whole_round<loader, in_flight>(origin, slice_step, span, step,
                                                           [&](uint32_t, const auto& rows) {
#pragma unroll
                                                             for (const auto& row : rows)
                                                               add(typename Slices::entry{}, row);
                                                           });
    }
  }
#pragma unroll 1
  for (uint32_t at = span.begin; at < span.end; at += in_flight * step) {
    typename Slices::entry entries[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (at + i * step < span.end) entries[i] = slices[at + i * step];
    }
    // Rows that lie apart are asked for a turn early. Neighbouring threads take a different one each.
    uint32_t later = no_entry;
    if (slices.listed != nullptr) {
      const uint32_t ahead = at + (in_flight + threadIdx.x % in_flight) * step;
      if (Width > 1 && ahead < span.end) later = slices[ahead].slice;
      prefetch_to_l1(slices.listed + smaller(at + 3 * in_flight * step, last));
    }
    typename loader::raw rows[in_flight] = {};
    const auto load = [&]<bool Streams>(std::bool_constant<Streams>) {
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (entries[i].slice != no_entry)
          rows[i] = loader::template load<Streams>(origin + uint64_t{entries[i].slice} * slice_step);
      }
    };
    // Only a gather reads a row twice, but memory sends a narrow row's neighbours with it.
    work.terms.gather.slices.present || slice_step < fetched_bytes ? load(std::false_type{})
                                                                   : load(std::true_type{});
    if (later != no_entry) prefetch_to_l2(origin + uint64_t{later} * slice_step);
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (entries[i].slice != no_entry) add(entries[i], rows[i]);
    }
  }
}

// One thread's sums of a few neighbouring columns. A Sum is one of the forms in core/bounds.
template <class Sum, class Slices, class Stored, int Width>
struct plain_row {
  using slices = Slices;
  using stored = Stored;
  using loader = column_loader<Stored, Width>;
  static constexpr int width = Width;

  Sum sums[Width];
  uint32_t count = 0;

  __device__ __forceinline__ void gather(const job& work, const Slices& listed, const std::byte* origin,
                                         segment span, uint32_t step) {
    for_each_row<Stored, Width>(work, listed, origin, span, step, [&](const auto& entry, const auto& row) {
      ++count;
#pragma unroll
      for (int column = 0; column < Width; ++column)
        entry.add_to(sums[column], static_cast<float>(loader::element(row, column)));
    });
  }

  __device__ __forceinline__ bool is_exact() const {
    bool all = true;
#pragma unroll
    for (const Sum& sum : sums) all &= sum.is_exact();
    return all;
  }

  // All the columns or none.
  __device__ __forceinline__ bool try_store(const job_finish& finish, Stored* first) {
    using results = vector<bits_of<Stored>, Width>;
    using real = typename Sum::real;
    constexpr uint32_t float32_counts = 1 << 24;
    if (count == 0 || (sizeof(real) == 4 && count >= float32_counts)) return false;
    if (finish.out.accumulate) {
      const auto olds = *reinterpret_cast<const typename loader::raw*>(first);
      ++count;
#pragma unroll
      for (int column = 0; column < Width; ++column)
        sums[column].add(static_cast<float>(loader::element(olds, column)));
    }
    if (finish.divides()) {
      const real reciprocal = reciprocal_of(static_cast<real>(count));
#pragma unroll
      for (Sum& sum : sums) sum.divide(count, reciprocal);
    }
    results all;
#pragma unroll
    for (int column = 0; column < Width; ++column) all.at[column] = sums[column].template rounded<Stored>();
    if (!is_exact()) {
      bool settled = true;
#pragma unroll
      for (const Sum& sum : sums) settled &= sum.template is_settled<Stored>();
      if (!settled) return false;
    }
    store_streaming(reinterpret_cast<results*>(first), all);
    return true;
  }
};

// The lanes of an item merge their totals as a warp, so they leave only as one.
__device__ __forceinline__ bool has_any(const short_segments_plan& plan, uint32_t keys) {
  return plan.lane_shift == 0 ? keys != 0 : __any_sync(whole_warp, keys != 0);
}

// By whole warps. Gives the keys of this thread's short_item whose results stay open.
template <class Row>
__device__ __forceinline__ uint32_t finish_plain_rows(const job& work, const segment_list& list,
                                                      uint32_t block) {
  const typename Row::slices slices(list);
  using stored = typename Row::stored;
  // So that the caller works its item out afresh, and keeps none of this one in registers meanwhile.
  make_opaque(block);
  const short_item<Row::width> item(work, list.plan.short_segments, list.groups, block);
  uint32_t keys = item.finish_empty_keys();
  const std::byte* const origin = work.terms.values.address({item.outer, 0, item.inner});
  stored* const results = reinterpret_cast<stored*>(work.finish.out.data) + item.bin(0);
  uint32_t open = 0;
  // An item with several lanes has one key, so those all pass here once.
#pragma unroll 1
  do {
    const segment span = item.segment_of(keys);
    stored* const target = results + uint64_t{item.first_of(keys)} * static_cast<uint32_t>(work.shape.inner);
    if (work.finish.out.accumulate && keys != 0) prefetch_to_l1(target);
    Row row;
    row.gather(work, slices, origin, {span.begin + item.lane, span.end}, item.lanes());
    merge_lanes(work, row.sums, row.count, item.lane_distance(), item.lane_distance() * item.lanes());
    if (item.lane == 0 && !row.try_store(work.finish, target)) open |= keys & -keys;
    keys &= keys - 1;
  } while (keys != 0);
  return item.lanes() == 1 ? open
                           : __shfl_sync(whole_warp, open, threadIdx.x - item.lane * item.lane_distance());
}

}  // namespace samebits::detail::cuda

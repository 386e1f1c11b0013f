// How a thread loads its columns of one slice after another.
#pragma once

#include "cuda/segments/segment_list.cuh"

namespace samebits::detail::cuda {

__device__ __noinline__ inline uint64_t load_anyhow(const job& work, element_place place, bool must_gather) {
  if (must_gather) place.along = value_slice(work, place.along, work.finish.fault);
  return load_at(work.terms.values, place);
}

// `Width` neighbouring columns of a type known here, with no NaN to skip and no position to keep.
template <class Total, class Stored, int Width>
struct typed_rows {
  static constexpr int width = Width;
  static constexpr int in_flight = sizeof(Stored) * Width <= 8 ? 8 : 4;
  static constexpr bool counts_all = true;
  static constexpr bool adds_rounds = std::is_same_v<Total, sum_total<float>>;
  using loader = column_loader<Stored, Width>;
  using raw = typename loader::raw;

  static bool suits(const job& work) {
    const column& values = work.terms.values;
    if (size_of(values.type) != sizeof(Stored) || !values.simple || !values.aligned) return false;
    if (work.terms.skip_nan || work.total().term != term_kind::value) return false;
    const int64_t offsets = static_cast<int64_t>(reinterpret_cast<std::intptr_t>(values.data)) |
                            values.steps[0] | values.steps[1];
    return Width == 1 ||
           (values.steps[2] == sizeof(Stored) && work.shape.inner % Width == 0 && offsets % sizeof(raw) == 0);
  }

  const std::byte* origin;

  __device__ __forceinline__ typed_rows(const job& work, const element_place& first)
      : origin(work.terms.values.simple_address(first)) {}

  __device__ __forceinline__ raw load(const job& work, const segment_list& /*list*/, uint32_t entry) const {
    const std::byte* const address = origin + entry * work.terms.values.steps[1];
    // Single columns share their sectors with later loads.
    return Width > 1 ? loader::load(address) : *reinterpret_cast<const raw*>(address);
  }

  template <class Own>
  __device__ __forceinline__ bool add(const job& work, const raw& loaded, uint32_t /*entry*/, int64_t /*bin*/,
                                      Own (&totals)[Width]) const {
#pragma unroll
    for (int column = 0; column < Width; ++column) {
      if constexpr (is_fold<Total>) {
        totals[column].add(work, work.total().code.encode(loader::element(loaded, column)));
      } else {
        totals[column].add(work, static_cast<typename Total::value>(loader::element(loaded, column)));
      }
    }
    return true;
  }

  // Adds a whole round with few additions, or nothing if it might lose a bit. Totals that have needed their
  // low halves are likely to again.
  __device__ __forceinline__ bool try_add_round(const raw (&loaded)[in_flight],
                                                thread_total<Total> (&totals)[Width]) const {
    bool exact = true;
#pragma unroll
    for (const thread_total<Total>& total : totals) exact &= total.pair.low == 0;
    if (!exact) return false;
    double sums[Width];
#pragma unroll
    for (int column = 0; column < Width; ++column) {
      sum_bounds sum{totals[column].pair.high, totals[column].pair.high};
#pragma unroll
      for (const raw& slice : loaded) {
        const auto number = static_cast<float>(loader::element(slice, column));
        sum.add({number, number});
      }
      exact &= sum.is_exact();
      sums[column] = sum.upper;
    }
    if (!exact) return false;
#pragma unroll
    for (int column = 0; column < Width; ++column) totals[column].pair.high = sums[column];
    return true;
  }
};

template <class Total, int InFlight = 4>
struct general_rows {
  static constexpr int width = 1;
  static constexpr int in_flight = InFlight;
  static constexpr bool counts_all = false;
  static constexpr bool adds_rounds = false;
  using raw = uint64_t;

  element_place origin;

  __device__ __forceinline__ general_rows(const job& /*work*/, const element_place& first) : origin(first) {}

  __device__ __forceinline__ raw load(const job& work, const segment_list& list, uint32_t entry) const {
    const column& values = work.terms.values;
    const bool must_gather = work.terms.gather.slices.present && !list.is_gathered;
    if (!values.present) return 0;
    const element_place place{origin.outer, origin.along + entry, origin.inner};
    if (must_gather || !values.simple || !values.aligned) return load_anyhow(work, place, must_gather);
    return load_bits(values.simple_address(place), values.type);
  }

  template <class Own>
  __device__ __forceinline__ bool add(const job& work, raw bits, uint32_t entry, int64_t bin,
                                      Own (&totals)[1]) const {
    if (work.terms.skip_nan && is_nan(bits, work.terms.values.type)) return false;
    totals[0].add(work, take_single<Total>(work, bits, {{0, origin.along + entry, 0}, bin}));
    return true;
  }
};

// One round of a lane's loads, from place `at` in the sorted order on. Past the end, the last slice is loaded
// again.
template <class Rows>
struct slices_in_flight {
  uint32_t entries[Rows::in_flight];
  typename Rows::raw loaded[Rows::in_flight];

  slices_in_flight() = default;

  __device__ __forceinline__ slices_in_flight(const job& work, const segment_list& list, const Rows& rows,
                                              uint32_t at, uint32_t end) {
#pragma unroll
    for (int i = 0; i < Rows::in_flight; ++i) entries[i] = smaller(at + (i << list.plan.lane_shift), end - 1);
    if (list.order != nullptr) {
#pragma unroll
      for (uint32_t& entry : entries) entry = list.order[entry];
    }
#pragma unroll
    for (int i = 0; i < Rows::in_flight; ++i) loaded[i] = rows.load(work, list, entries[i]);
  }
};

template <class Total, class Visit>
void with_rows(const job& work, bool use_float64, Visit&& visit) {
  const auto tried = [&]<class Rows>(std::type_identity<Rows> rows) {
    return Rows::suits(work) && (visit(rows), true);
  };
  const dtype type = work.terms.values.type;
  if constexpr (std::is_same_v<Total, sum_total<float>>) {
    if (use_float64 && (tried(std::type_identity<typed_rows<Total, float, 4>>{}) ||
                        tried(std::type_identity<typed_rows<Total, float, 1>>{})))
      return;
    if (use_float64 && type == dtype::bfloat16 && tried(std::type_identity<typed_rows<Total, bfloat16, 4>>{}))
      return;
    if (use_float64 && type == dtype::float16 && tried(std::type_identity<typed_rows<Total, float16, 4>>{}))
      return;
  } else if constexpr (std::is_same_v<Total, sum_total<double>>) {
    if (use_float64 && (tried(std::type_identity<typed_rows<Total, double, 2>>{}) ||
                        tried(std::type_identity<typed_rows<Total, double, 1>>{})))
      return;
  } else if constexpr (std::is_same_v<Total, fold_total<uint32_t>>) {
    if (tried(std::type_identity<typed_rows<Total, uint32_t, 4>>{}) ||
        tried(std::type_identity<typed_rows<Total, uint32_t, 1>>{}))
      return;
  }
  visit(std::type_identity<general_rows<Total>>{});
}

}  // namespace samebits::detail::cuda

// How a thread loads one entry after another and adds their terms. Each loader is made for one column of the
// values, and has
//   width       the neighbouring bins that it fills,
//   plain       the plain row that is tried first if the plan allows, or void,
// and one or both of these, which return how many elements each bin took:
//   add_start   takes as many entries of a span as it can in a loop of its own, and moves the span past them;
//   add_round   takes `in_flight` entries, any of which may be no_entry. `prefetch` may ask L2 for a later
//   one.
#pragma once

#include "core/terms/take.hpp"
#include "cuda/loaders/pack.cuh"
#include "cuda/segments/plain_rows.cuh"

namespace samebits::detail::cuda {

// The encoded 64-bit value above the inverted position.
using wide_positions = fold_total<uint128_t>;

// The term of an element whose type is known here, or for a fold or an integer sum, its size.
template <class Total, class Stored>
__device__ __forceinline__ typename Total::value term_of(const job& work, Stored element, uint32_t position) {
  using value = typename Total::value;
  if constexpr (is_float_sum<Total>) {
    return static_cast<value>(element);
  } else if constexpr (std::is_same_v<Total, wide_positions>) {
    return value{work.total.code.encode(element)} << 64 | ~position;
  } else if constexpr (is_fold<Total> && sizeof(value) == 8 && sizeof(Stored) < 8) {
    return uint64_t{work.total.code.encode(uint32_t{element})} << 32 | ~position;
  } else if constexpr (is_fold<Total> && sizeof(value) == 4) {
    return work.total.code.encode(uint32_t{element});
  } else {
    return take_single<Total>(work, element, {});
  }
}

struct column_start {
  const std::byte* origin;
  int64_t outer;
  int64_t inner;

  __device__ __forceinline__ column_start(const job& work, int64_t outer, int64_t inner)
      : origin(work.terms.values.address({outer, 0, inner})), outer(outer), inner(inner) {}
};

template <class Total, class Stored, int Width>
using plain_row_for = std::conditional_t<std::is_same_v<Total, sum_total<float>>,
                                         plain_row<interval<double>, unweighted_slices, Stored, Width>, void>;

// Neighbouring columns in one load.
template <class Total, class Stored, int Width>
struct across_loader : column_start {
  using stored = Stored;
  static constexpr int width = Width;
  using plain = plain_row_for<Total, Stored, Width>;
  static constexpr int in_flight = Width == 1 ? 8 : 4;
  using loader = column_loader<Stored, Width>;

  using column_start::column_start;

  __device__ __forceinline__ void prefetch(const gather_plan& plan, uint32_t entry) const {
    prefetch_to_l2(origin + plan.steps.offset(entry));
  }

  __device__ __forceinline__ uint32_t add_round(const job& work, const segment_list& list, int64_t /*bin*/,
                                                const uint32_t (&entries)[in_flight], uint32_t /*at*/,
                                                uint32_t /*step*/,
                                                thread_total<Total> (&totals)[Width]) const {
    typename loader::raw loaded[in_flight] = {};
    uint32_t taken = 0;
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (entries[i] == no_entry) continue;
      loaded[i] = loader::template load<(Width > 1)>(origin + list.plan.steps.offset(entries[i]));
      ++taken;
    }
    add_loaded(work, loaded, entries, totals);
    return taken;
  }

  // Float32 sums have plain rows for this.
  __device__ __forceinline__ uint32_t
  add_start(const job& work, const segment_list& list, segment& span, uint32_t step,
            thread_total<Total> (&totals)[Width]) const requires std::is_void_v<plain> {
    if (list.has_keys() || list.plan.steps.outer_axes != 0) return 0;
    uint32_t taken = 0;
    span.begin = for_each_whole_round<loader, in_flight>(origin, list.plan.steps.step, span, step,
                                                         [&](uint32_t first, const auto& loaded) {
                                                           uint32_t entries[in_flight];
#pragma unroll
                                                           for (int i = 0; i < in_flight; ++i) {
                                                             entries[i] = first + i * step;
                                                             __builtin_assume(entries[i] != no_entry);
                                                           }
                                                           add_loaded(work, loaded, entries, totals);
                                                           taken += in_flight;
                                                         });
    return taken;
  }

 private:
  static __device__ __forceinline__ void add_loaded(const job& work,
                                                    const typename loader::raw (&loaded)[in_flight],
                                                    const uint32_t (&entries)[in_flight],
                                                    thread_total<Total> (&totals)[Width]) {
#pragma unroll
    for (int column = 0; column < Width; ++column) {
      typename Total::value terms[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        terms[i] = term_of<Total>(work, loader::element(loaded[i], column), entries[i]);
        if (is_fold<Total> && entries[i] == no_entry) terms[i] = 0;
      }
      totals[column].add_terms(work, terms);
    }
  }
};

// Reads one bin's own elements, which lie in runs. Entries are the aligned vectors that cover each run.
template <class Stored>
struct run_vectors : column_start {
  using stored = Stored;
  using plain = void;
  static constexpr int width = 1;
  static constexpr int per_vector = vector_bytes / sizeof(Stored);
  static constexpr uint32_t all_elements = (1U << per_vector) - 1;
  using loader = column_loader<Stored, per_vector>;

  using column_start::column_start;

  __device__ __forceinline__ void prefetch(const gather_plan& plan, uint32_t entry) const {
    const uint32_t in_run = plan.runs.vectors.split(entry);
    prefetch_to_l2(origin + plan.steps.offset(entry) +
                   smaller(in_run * per_vector, plan.runs.length - 1) * sizeof(Stored));
  }

  // Returns a bit for each element that belongs to the run. With a `shift`, it reads an array of the same
  // layout that lies so many bytes from the values.
  __device__ __forceinline__ uint32_t load(const gather_plan& plan, uint32_t entry,
                                           typename loader::raw& loaded, uint32_t& position,
                                           int64_t shift = 0) const {
    const uint32_t in_run = plan.runs.vectors.split(entry);
    const std::byte* const run = origin + plan.steps.offset(entry);
    const auto skew = static_cast<int>(reinterpret_cast<std::uintptr_t>(run) % vector_bytes / sizeof(Stored));
    const int first = static_cast<int>(in_run) * per_vector - skew;
    const std::byte* const address = run + int64_t{first} * int64_t{sizeof(Stored)};
    position = entry * plan.runs.length + first;
    const int left = static_cast<int>(plan.runs.length) - first;
    if (first >= 0 && left >= per_vector) {
      loaded = loader::load(address + shift);
      return all_elements;
    }
    if (left <= 0) return 0;
    const uint32_t inside = (1U << smaller(left, per_vector)) - (1U << larger(0, -first));
    // The neighbours of a run may be read, but nothing beyond the array's two ends.
    const bool is_within = address >= plan.runs.lowest && address + vector_bytes <= plan.runs.end;
    loaded = is_within ? loader::load(address + shift) : load_singly(address + shift, inside);
    return inside;
  }

 private:
  static __device__ __noinline__ typename loader::raw load_singly(const std::byte* address, uint32_t inside) {
    vector<Stored, per_vector> elements{};
#pragma unroll
    for (int at = 0; at < per_vector; ++at) {
      if ((inside >> at & 1) != 0) elements.at[at] = reinterpret_cast<const Stored*>(address)[at];
    }
    return bit_cast<typename loader::raw>(elements);
  }
};

template <class Total, class Stored>
struct along_loader : run_vectors<Stored> {
  using base = run_vectors<Stored>;
  using loader = typename base::loader;
  using base::all_elements;
  using base::base;
  using base::load;
  using base::per_vector;
  static constexpr int in_flight = 4;

  __device__ __forceinline__ uint32_t add_round(const job& work, const segment_list& list, int64_t bin,
                                                const uint32_t (&entries)[in_flight], uint32_t /*at*/,
                                                uint32_t /*step*/, thread_total<Total> (&totals)[1]) const {
    typename loader::raw loaded[in_flight] = {};
    uint32_t inside[in_flight];
    uint32_t positions[in_flight] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      inside[i] = entries[i] != no_entry ? load(list.plan, entries[i], loaded[i], positions[i]) : 0;
    if constexpr (std::is_same_v<Total, sum_total<float>>) {
      const bool are_whole = (inside[0] & inside[1] & inside[2] & inside[3]) == all_elements;
      if (are_whole && !work.terms.skip_nan && try_add_whole_round(loaded, totals[0]))
        return in_flight * per_vector;
    }
    uint32_t taken = 0;
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (inside[i] != 0) taken += add_vector(work, bin, loaded[i], inside[i], positions[i], totals[0]);
    }
    return taken;
  }

 private:
  // In two chains of additions with no test between them.
  static __device__ __forceinline__ bool try_add_whole_round(const typename loader::raw (&loaded)[in_flight],
                                                             thread_total<Total>& total) {
    interval<double> chains[2] = {{total.high, total.high}, {}};
#pragma unroll
    for (int at = 0; at < in_flight * per_vector; ++at) {
      const double term = static_cast<float>(loader::element(loaded[at / per_vector], at % per_vector));
      chains[at % 2].add(term);
    }
    chains[0].add(chains[1]);
    if (chains[0].is_exact()) total.high = chains[0].upper;
    return chains[0].is_exact();
  }

  static __device__ __forceinline__ uint32_t add_vector(const job& work, int64_t bin,
                                                        const typename loader::raw& loaded, uint32_t inside,
                                                        uint32_t position, thread_total<Total>& total) {
    typename Total::value terms[per_vector];
#pragma unroll
    for (int at = 0; at < per_vector; ++at) {
      const Stored element = loader::element(loaded, at);
      if constexpr (std::is_same_v<Total, fold_total<uint64_t>> && sizeof(Stored) == 8) {
        terms[at] = take_single<Total>(work, element, {{0, position + at, 0}, bin});
      } else {
        terms[at] = term_of<Total>(work, element, position + at);
      }
    }
    if (__builtin_expect(inside != all_elements || work.terms.skip_nan, false)) {
#pragma unroll
      for (int at = 0; at < per_vector; ++at) {
        if (work.terms.skip_nan && is_nan_element(work, loader::element(loaded, at))) inside &= ~(1U << at);
        if ((inside >> at & 1) == 0) terms[at] = 0;
      }
    }
    total.add_terms(work, terms);
    return __popc(inside);
  }

  static __device__ __forceinline__ bool is_nan_element(const job& work, Stored element) {
    if constexpr (is_float_sum<Total>) {
      return isnan(static_cast<typename Total::value>(element));
    } else {
      return work.total.code.is_nan(element);
    }
  }
};

// One column of any type, with every option.
template <class Total>
struct single_loader : column_start {
  using stored = typename Total::value;
  static constexpr int width = 1;
  using plain = plain_row_for<Total, float, 1>;
  static constexpr int in_flight = 8;

  using column_start::column_start;

  __device__ __forceinline__ uint32_t add_round(const job& work, const segment_list& list, int64_t bin,
                                                const uint32_t (&entries)[in_flight], uint32_t at,
                                                uint32_t step, thread_total<Total> (&totals)[1]) const {
    const column& values = work.terms.values;
    // A float32 sum's values and a narrow fold's take half the registers.
    using bits = std::conditional_t<sizeof(stored) == 4, uint32_t, uint64_t>;
    bits loaded[in_flight] = {};
    uint32_t inside = 0;
    if (values.present) {
      with_word_of_size(size_of(values.type), [&]<class Word>(Word) {
        if constexpr (sizeof(Word) <= sizeof(bits)) {
#pragma unroll
          for (int i = 0; i < in_flight; ++i) {
            if (entries[i] != no_entry)
              loaded[i] = *reinterpret_cast<const Word*>(origin + list.plan.steps.offset(entries[i]));
          }
        }
      });
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) inside |= entries[i] != no_entry ? 1U << i : 0;
    if (work.terms.skip_nan) {
      const float_format format = format_of(values.type);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) inside &= format.is_nan(loaded[i]) ? ~(1U << i) : ~0U;
    }
    if constexpr (!is_count<Total>) {
      stored terms[in_flight];
      if (is_float_sum<Total> && size_of(values.type) == sizeof(stored) &&
          work.total.term == term_kind::value) {
#pragma unroll
        for (int i = 0; i < in_flight; ++i) terms[i] = bit_cast<stored>(loaded[i]);
      } else {
#pragma unroll
        for (int i = 0; i < in_flight; ++i) {
          const bool has_position = std::is_same_v<Total, fold_total<uint64_t>>;
          terms[i] = take_single<Total>(
              work, loaded[i], {{0, has_position ? list.position_of(entries[i], at + i * step) : 0, 0}, bin});
        }
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) terms[i] = (inside >> i & 1) != 0 ? terms[i] : 0;
      totals[0].add_terms(work, terms);
    }
    return __popc(inside);
  }
};

// For a Total whose threads hold no more than a plain row does, so that the row's own loop takes every entry.
template <class Total, class Row>
struct plain_loader : column_start {
  using stored = typename Row::stored;
  using plain = Row;
  static constexpr int width = Row::width;

  using column_start::column_start;

  __device__ __forceinline__ uint32_t add_start(const job& work, const segment_list& list, segment& span,
                                                uint32_t step, thread_total<Total> (&totals)[width]) const {
    Row row;
    row.gather(work, typename Row::slices(list), origin, span, step);
#pragma unroll
    for (int column = 0; column < width; ++column) totals[column] = {row.sums[column]};
    return row.count;
  }
};

}  // namespace samebits::detail::cuda

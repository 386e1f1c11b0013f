// How a thread loads one entry after another and adds their terms. Each loader has
//   width             the neighbouring bins that it fills,
//   may_be_plain      whether plain_rows.cuh can stand in for it,
//   in_flight         the entries of one round,
//   prefetch          which asks L2 for an entry,
//   add_round         which takes a round, any of it no_entry, and returns how many elements each bin took,
//   has_whole_rounds  whether add_whole_rounds does the same for entries that lie evenly.
#pragma once

#include "core/terms/take.hpp"
#include "cuda/loaders/pack.cuh"
#include "cuda/segments/whole_rounds.cuh"
#include "cuda/totals/bounds.cuh"
#include "cuda/totals/thread_total.cuh"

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
    return value{work.total().code.encode(element)} << 64 | ~position;
  } else if constexpr (is_fold<Total> && sizeof(value) == 8 && sizeof(Stored) < 8) {
    return uint64_t{work.total().code.encode(uint32_t{element})} << 32 | ~position;
  } else if constexpr (is_fold<Total> && sizeof(value) == 4) {
    return work.total().code.encode(uint32_t{element});
  } else {
    return take_single<Total>(work, element, {});
  }
}

// Neighbouring columns in one load.
template <class Total, class Stored, int Width>
struct across_loader {
  using stored = Stored;
  static constexpr int width = Width;
  static constexpr bool may_be_plain = std::is_same_v<Total, sum_total<float>>;
  static constexpr bool has_whole_rounds = !may_be_plain;
  static constexpr int in_flight = Width == 1 ? 8 : 4;
  using loader = column_loader<Stored, Width>;

  const std::byte* origin;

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

  __device__ __forceinline__ uint32_t add_whole_rounds(const job& work, const gather_plan& plan, segment span,
                                                       uint32_t step,
                                                       thread_total<Total> (&totals)[Width]) const {
    uint32_t taken = 0;
    for_each_whole_round<loader, in_flight>(origin, plan.steps.step, span, step,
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
      add_terms<Total>(work, totals[column], terms);
    }
  }
};

// One bin's own elements, which lie in runs. Entries are the aligned vectors that cover each run.
template <class Total, class Stored>
struct along_loader {
  using stored = Stored;
  static constexpr int width = 1;
  static constexpr bool may_be_plain = false;
  static constexpr bool has_whole_rounds = false;
  static constexpr int in_flight = 4;
  static constexpr int per_vector = vector_bytes / sizeof(Stored);
  static constexpr uint32_t all_elements = (1U << per_vector) - 1;
  using loader = column_loader<Stored, per_vector>;

  const std::byte* origin;

  __device__ __forceinline__ void prefetch(const gather_plan& plan, uint32_t entry) const {
    const uint32_t in_run = plan.runs.vectors.split(entry);
    prefetch_to_l2(origin + plan.steps.offset(entry) +
                   smaller(in_run * per_vector, plan.runs.length - 1) * sizeof(Stored));
  }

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
    bounds chains[2] = {{total.pair.high, total.pair.high}, {}};
#pragma unroll
    for (int at = 0; at < in_flight * per_vector; ++at) {
      const double term = static_cast<float>(loader::element(loaded[at / per_vector], at % per_vector));
      chains[at % 2].add(term, term);
    }
    chains[0].add(chains[1].lower, chains[1].upper);
    if (chains[0].is_exact()) total.pair.high = chains[0].upper;
    return chains[0].is_exact();
  }

  // Returns a bit for each element that belongs to the run.
  __device__ __forceinline__ uint32_t load(const gather_plan& plan, uint32_t entry,
                                           typename loader::raw& loaded, uint32_t& position) const {
    const uint32_t in_run = plan.runs.vectors.split(entry);
    const std::byte* const run = origin + plan.steps.offset(entry);
    const auto skew = static_cast<int>(reinterpret_cast<std::uintptr_t>(run) % vector_bytes / sizeof(Stored));
    const int first = static_cast<int>(in_run) * per_vector - skew;
    const std::byte* const address = run + int64_t{first} * int64_t{sizeof(Stored)};
    position = entry * plan.runs.length + first;
    const int left = static_cast<int>(plan.runs.length) - first;
    if (first >= 0 && left >= per_vector) {
      loaded = loader::load(address);
      return all_elements;
    }
    if (left <= 0) return 0;
    const uint32_t inside = (1U << smaller(left, per_vector)) - (1U << larger(0, -first));
    // The neighbours of a run may be read, but nothing beyond the array's two ends.
    const bool is_within = address >= plan.runs.lowest && address + vector_bytes <= plan.runs.end;
    loaded = is_within ? loader::load(address) : load_singly(address, inside);
    return inside;
  }

  static __device__ __noinline__ typename loader::raw load_singly(const std::byte* address, uint32_t inside) {
    vector<Stored, per_vector> elements{};
#pragma unroll
    for (int at = 0; at < per_vector; ++at) {
      if ((inside >> at & 1) != 0) elements.at[at] = reinterpret_cast<const Stored*>(address)[at];
    }
    return bit_cast<typename loader::raw>(elements);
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
    add_terms<Total>(work, total, terms);
    return __popc(inside);
  }

  static __device__ __forceinline__ bool is_nan_element(const job& work, Stored element) {
    if constexpr (is_float_sum<Total>) {
      return isnan(static_cast<typename Total::value>(element));
    } else {
      return work.total().code.is_nan(element);
    }
  }
};

// One column of any type, with every option.
template <class Total>
struct single_loader {
  using stored = typename Total::value;
  static constexpr int width = 1;
  static constexpr bool may_be_plain = std::is_same_v<Total, sum_total<float>>;
  static constexpr bool has_whole_rounds = false;
  static constexpr int in_flight = 8;

  const std::byte* origin;

  __device__ __forceinline__ void prefetch(const gather_plan& /*plan*/, uint32_t /*entry*/) const {}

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
          work.total().term == term_kind::value) {
#pragma unroll
        for (int i = 0; i < in_flight; ++i) terms[i] = bit_cast<stored>(loaded[i]);
      } else {
#pragma unroll
        for (int i = 0; i < in_flight; ++i)
          terms[i] = take_single<Total>(work, loaded[i],
                                        {{0, position_of(list, entries[i], at + i * step), 0}, bin});
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) terms[i] = (inside >> i & 1) != 0 ? terms[i] : 0;
      add_terms<Total>(work, totals[0], terms);
    }
    return __popc(inside);
  }

 private:
  static __device__ __forceinline__ uint32_t position_of(const segment_list& list, uint32_t entry,
                                                         uint32_t at) {
    if (!std::is_same_v<Total, fold_total<uint64_t>> || list.gathered == nullptr || entry == no_entry)
      return entry;
    const uint32_t* const positions = list.positions();
    return positions != nullptr ? positions[at] : at;
  }
};

}  // namespace samebits::detail::cuda

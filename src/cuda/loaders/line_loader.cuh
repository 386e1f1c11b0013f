// Loaders compiled for the commonest jobs: lines whose keys and values have known types. Each agrees with
// read_element.
#pragma once

#include "cuda/loaders/pack.cuh"
#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {

// Keys and values each read `Columns` columns of one type, named by column_of.
template <class Reader, int Width>
struct columns_loader {
  using line = column_loader<typename Reader::stored, Width>;
  struct raw {
    typename line::raw of[larger(1, Reader::columns)];

    __device__ __forceinline__ auto operator()(int i, int number = 0) const {
      return line::element(of[number], i);
    }
  };

  template <class Load>
  static __device__ __forceinline__ raw from_each(const job& work, Load&& load) {
    raw loaded{};
#pragma unroll
    for (int number = 0; number < Reader::columns; ++number)
      loaded.of[number] = load(Reader::column_of(work, number));
    return loaded;
  }

  template <class Visit>
  static __device__ __forceinline__ void for_each_column(const job& work, Visit&& visit) {
#pragma unroll
    for (int number = 0; number < Reader::columns; ++number) visit(Reader::column_of(work, number));
  }
};

struct no_columns {
  using stored = uint32_t;
  static constexpr int columns = 0;
  static __device__ __forceinline__ const column& column_of(const job& work, int /*number*/) {
    return work.terms.values;
  }
};

struct no_keys : no_columns {
  template <int Width, class Raw>
  static __device__ __forceinline__ void decode(const job& /*work*/, const Raw& /*raw*/,
                                                const pack_place& /*place*/, uint32_t (&keys)[Width]) {
#pragma unroll
    for (uint32_t& key : keys) key = 0;
  }
};

// An unsigned type stands for the signed one too: with fewer than 2^31 bins, a negative index looks too
// large.
template <class Index>
struct index_keys {
  using stored = Index;
  static constexpr int columns = 1;
  static __device__ __forceinline__ const column& column_of(const job& work, int /*number*/) {
    return work.keys.index;
  }

  template <int Width, class Raw>
  static __device__ __forceinline__ void decode(const job& work, const Raw& raw, const pack_place& place,
                                                uint32_t (&keys)[Width]) {
    uint32_t greatest = 0;
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      keys[i] = uint64_t{raw(i)} >> 32 == 0 ? static_cast<uint32_t>(raw(i)) : left_out;
      greatest = larger(greatest, keys[i]);
    }
    const auto size = static_cast<uint32_t>(work.keys.size);
    if (work.keys.drop_bad || (sizeof(Index) == 1 && size > UINT8_MAX) || greatest < size) return;
    int first_bad = -1;
#pragma unroll
    for (int i = Width - 1; i >= 0; --i) {
      if constexpr (sizeof(Index) > 1) {
        const Index from_end = raw(i) + size;
        if (work.keys.counts_from_end && from_end < size) keys[i] = static_cast<uint32_t>(from_end);
      }
      first_bad = keys[i] >= size ? i : first_bad;
    }
    if (first_bad >= 0) work.finish.fault.raise(fault_kind::bad_index, place.first + first_bad);
  }
};

template <class Real, int Axes>
struct even_keys {
  using stored = Real;
  static constexpr int columns = Axes;
  static __device__ __forceinline__ const column& column_of(const job& work, int number) {
    return work.keys.axes[number].coordinates;
  }

  // Adding this leaves a number's nearest integer in its low bits.
  static constexpr Real rounder = sizeof(Real) == 4 ? 0x1.8p23 : 0x1.8p52;

  static bool suits(const job_axis& axis) {
    return axis.is_even && axis.coordinates.type == dtype_of<Real> && axis.even.bins <= 1 << 22 &&
           axis.even.guess<Real>().certain_within > 0 && axis.even.edge_type >= dtype::float32;
  }

  template <int Width, class Raw>
  static __device__ __forceinline__ void decode(const job& work, const Raw& raw, const pack_place& /*place*/,
                                                uint32_t (&keys)[Width]) {
    find_slots(work.keys.axes[0], raw, 0, keys);
    if constexpr (Axes == 2) {
      const job_axis& axis = work.keys.axes[1];
      const auto slots = static_cast<uint32_t>(axis.even.bins) + (axis.keeps_outside ? 3 : 0);
      uint32_t seconds[Width];
      find_slots(axis, raw, 1, seconds);
#pragma unroll
      for (int i = 0; i < Width; ++i)
        keys[i] = larger(keys[i], seconds[i]) == left_out ? left_out : keys[i] * slots + seconds[i];
    }
  }

 private:
  template <int Width, class Raw>
  static __device__ __forceinline__ void find_slots(const job_axis& axis, const Raw& raw, int number,
                                                    uint32_t (&slots)[Width]) {
    using bits = typename limb_scale<Real>::bits;
    const bin_guess<Real>& guess = axis.even.guess<Real>();
    const auto bins = static_cast<uint32_t>(axis.even.bins);
    const uint32_t below = axis.keeps_outside ? bins : left_out;
    const uint32_t above = axis.keeps_outside ? bins + 1 : left_out;

    bool all_certain = true;
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      const Real estimate = fma(raw(i, number), guess.scale, guess.offset);
      const Real rounded = estimate + rounder;
      const bits bin = bit_cast<bits>(rounded) - bit_cast<bits>(Real{rounder});
      slots[i] = bin < bins ? static_cast<uint32_t>(bin) : estimate < 0 ? below : above;
      all_certain &= fabs(estimate - (rounded - rounder)) < guess.certain_within;
    }
    if (__builtin_expect(all_certain, true)) return;
#pragma unroll
    for (int i = 0; i < Width; ++i) slots[i] = slot_beside_edge(axis, raw(i, number));
  }

  // The estimate is off by less than half a bin, so only the edge nearest to it is in doubt.
  static __device__ __forceinline__ uint32_t slot_beside_edge(const job_axis& axis, Real x) {
    const bin_guess<Real>& guess = axis.even.guess<Real>();
    const auto bins = static_cast<int>(axis.even.bins);
    const auto lower =
        static_cast<int>(floor(fmin(fmax(fma(x, guess.scale, guess.offset), Real{-1}), Real(bins - 1))));
    const double edge = axis.even.wide_edge(lower + 1);
    const int bin = x < edge || (x == edge && lower + 1 == bins) ? lower : lower + 1;
    if (bin >= 0 && bin < bins && x == x) return bin;
    return !axis.keeps_outside ? left_out : x != x ? bins + 2 : bin < 0 ? bins : bins + 1;
  }
};

struct no_values : no_columns {
  template <class Total, int Width, class Raw>
  static __device__ __forceinline__ void decode(const job& /*work*/, const Raw& /*raw*/,
                                                const pack_place& /*place*/,
                                                pack<Total, Width>& /*elements*/) {}
};

template <class Stored>
struct value_column {
  using stored = Stored;
  static constexpr int columns = 1;
  static __device__ __forceinline__ const column& column_of(const job& work, int /*number*/) {
    return work.terms.values;
  }
};

// Floats that are summed as they are.
template <class Stored>
struct float_values : value_column<Stored> {
  template <class Total, int Width, class Raw>
  static __device__ __forceinline__ void decode(const job& work, const Raw& raw, const pack_place& /*place*/,
                                                pack<Total, Width>& elements) {
#pragma unroll
    for (int i = 0; i < Width; ++i) elements.values[i] = raw(i);
    if (!work.terms.skip_nan) return;
#pragma unroll
    for (int i = 0; i < Width; ++i)
      elements.bins[i] = isnan(elements.values[i]) ? left_out : elements.bins[i];
  }
};

// Float16 or bfloat16, told apart when the kernel runs.
struct half_values : value_column<std::uint16_t> {
  template <class Total, int Width, class Raw>
  static __device__ __forceinline__ void decode(const job& work, const Raw& raw, const pack_place& place,
                                                pack<Total, Width>& elements) {
    const bool is_float16 = work.terms.values.type == dtype::float16;
    const auto widened = [&](int i) { return is_float16 ? widen_float16(raw(i)) : widen_bfloat16(raw(i)); };
    float_values<float>::decode(work, widened, place, elements);
  }
};

// Any type of the word's size, for integer sums and folds. Transforms that look up a bin need a job with no
// keys.
template <class Word>
struct word_values : value_column<Word> {
  template <class Total, int Width, class Raw>
  static __device__ __forceinline__ void decode(const job& work, const Raw& raw, const pack_place& place,
                                                pack<Total, Width>& elements) {
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if constexpr (is_fold<Total>) {
        elements.values[i] = take_single<Total>(work, raw(i), {{0, place.first + i, 0}, 0});
        if (work.terms.skip_nan && work.total.code.is_nan(raw(i))) elements.bins[i] = left_out;
      } else {
        elements.values[i] = widen_integer(raw(i), work.terms.values.type);
      }
    }
  }
};

// add_sum's a + b, stored on the way if the job asks for it.
template <class Real>
struct pair_values {
  using stored = Real;
  static constexpr int columns = 2;
  static __device__ __forceinline__ const column& column_of(const job& work, int number) {
    return number == 0 ? work.terms.values : work.terms.pair.addend;
  }

  template <class Total, int Width, class Raw>
  static __device__ __forceinline__ void decode(const job& work, const Raw& raw, const pack_place& place,
                                                pack<Total, Width>& elements) {
    using scale = limb_scale<Real>;
    vector<Real, Width> sums;
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      const Real sum = elements.values[i] = raw(i, 0) + raw(i, 1);
      sums.at[i] = isnan(sum)
                       ? bit_cast<Real>(static_cast<typename scale::bits>(scale::format().canonical_nan()))
                       : sum;
    }
    if (work.terms.pair.sums == nullptr) return;
    Real* const target = static_cast<Real*>(work.terms.pair.sums) + place.first;
    if (place.valid == Width && reinterpret_cast<std::uintptr_t>(work.terms.pair.sums) % 16 == 0) {
      *reinterpret_cast<vector<Real, Width>*>(target) = sums;
      return;
    }
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if (i < place.valid) target[i] = sums.at[i];
    }
  }
};

template <class Total, class Keys, class Values, int Width = 4>
struct line_loader {
  using keys = Keys;
  using key_loader = columns_loader<Keys, Width>;
  using value_loader = columns_loader<Values, Width>;
  using elements = pack<Total, Width>;
  static constexpr int width = Width;
  static constexpr int pack_bytes = Width * (Keys::columns * sizeof(typename Keys::stored) +
                                             Values::columns * sizeof(typename Values::stored));
  static constexpr bool has_vectors = true;

  struct raw {
    typename key_loader::raw keys;
    typename value_loader::raw values;
  };

  static __device__ __forceinline__ bool is_vectorizable(const job& work) {
    bool all = true;
    key_loader::for_each_column(
        work, [&](const column& from) { all = all && key_loader::line::is_vectorizable(from); });
    value_loader::for_each_column(
        work, [&](const column& from) { all = all && value_loader::line::is_vectorizable(from); });
    return all;
  }

  template <int Packs>
  static __device__ __forceinline__ void prefetch(const job& work, int64_t first) {
    key_loader::for_each_column(
        work, [&](const column& from) { key_loader::line::template prefetch<Packs>(from, first); });
    value_loader::for_each_column(
        work, [&](const column& from) { value_loader::line::template prefetch<Packs>(from, first); });
  }

  // A whole pack of a vectorizable job. Loading is apart from decoding, so that many loads can be in flight.
  static __device__ __forceinline__ raw load(const job& work, int64_t first) {
    return {
        key_loader::from_each(work, [&](const column& from) { return key_loader::line::load(from, first); }),
        value_loader::from_each(work,
                                [&](const column& from) { return value_loader::line::load(from, first); })};
  }

  static __device__ __forceinline__ elements decode(const job& work, const raw& loaded,
                                                    const pack_place& place, int64_t first_bin) {
    elements decoded;
    Keys::decode(work, loaded.keys, place, decoded.bins);
    Values::decode(work, loaded.values, place, decoded);
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      decoded.bins[i] = i < place.valid ? decoded.bins[i] - static_cast<uint32_t>(first_bin) : left_out;
    }
    return decoded;
  }

  // Any pack with at least one valid element.
  static __device__ __forceinline__ elements read(const job& work, const pack_place& place,
                                                  int64_t first_bin) {
    const raw loaded{key_loader::from_each(
                         work, [&](const column& from) { return key_loader::line::load_each(from, place); }),
                     value_loader::from_each(work, [&](const column& from) {
                       return value_loader::line::load_each(from, place);
                     })};
    return decode(work, loaded, place, first_bin);
  }
};

}  // namespace samebits::detail::cuda

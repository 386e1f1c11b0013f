// The step that reads every element and adds it to a pass's words.
#pragma once

#include "cuda/direct/sample.cuh"
#include "cuda/loaders/load_each.cuh"

namespace samebits::detail::cuda {

// A thread takes this many slices of one column, so that a run of equal keys needs one update.
inline constexpr int quad = slices_per_direct_item;
inline constexpr uint32_t no_place = UINT32_MAX;

// Integers too, as a mantissa at position 0.
template <class Total>
__device__ __forceinline__ float_parts parts_of_term(const job& work, typename Total::value term) {
  if constexpr (is_float_sum<Total>) {
    return Total::parts_of(term);
  } else {
    const bool negative = term < 0 && !work.has_unsigned_terms();
    return {negative ? 0 - static_cast<uint64_t>(term) : static_cast<uint64_t>(term), 0, negative, 0};
  }
}

// A term's bits from a position up, with its sign.
__device__ __forceinline__ uint64_t digit_of(const float_parts& parts, int position, int digit_bits) {
  const int shift = parts.position - position;
  const uint64_t moved = shift >= 0    ? parts.mantissa << smaller(shift, 63)
                         : shift > -64 ? parts.mantissa >> -shift
                                       : 0;
  const uint64_t digit = moved & ((uint64_t{1} << digit_bits) - 1);
  return parts.negative ? 0 - digit : digit;
}

// The digits of a term that the layout lacks.
template <class Total>
__device__ __noinline__ void add_strays(direct_words<Total> pass, uint32_t place,
                                        typename Total::value term) {
  const float_parts parts = Total::parts_of(term);
  const int digit_bits = pass.arrays.plan.digit_bits;
  direct_state& state = *pass.arrays.state;
  const int offset = parts.position - pass.layout.bottom;
#pragma unroll 1
  for (int digit = (offset < 0 ? offset - digit_bits + 1 : offset) / digit_bits;
       pass.position_of(digit) < parts.position + Total::precision; ++digit) {
    const uint64_t amount = digit_of(parts, pass.position_of(digit), digit_bits);
    if (amount == 0 || (digit >= 0 && digit < pass.layout.digits)) continue;
    atomic_fold<uint32_t>(fold::max, digit < 0 ? &state.farthest_below : &state.farthest_above,
                          digit < 0 ? -digit : digit + 1 - pass.layout.digits);
    if (*static_cast<volatile uint32_t*>(&state.strays_overflowed) != 0) return;
    uint64_t* const word = pass.stray_word(place, digit, true);
    word != nullptr ? atomic_add_64(word, amount)
                    : static_cast<void>(atomicExch(&state.strays_overflowed, 1));
    pass.flag(place, has_strays);
  }
}

// These two raise faults, and give no_place for what is left out.
__device__ __noinline__ inline uint32_t key_of_any_index(const job& work, element_place place) {
  return static_cast<uint32_t>(
      key_from_index(work, load_at(work.keys.index, place), place, work.finish.fault));
}

__device__ __noinline__ inline uint32_t slice_of_any_gather(const job& work, uint32_t along) {
  return static_cast<uint32_t>(value_slice(work, along, work.finish.fault));
}

template <class Total>
class quad_adder {
 public:
  __device__ __forceinline__ quad_adder(const job& work, const direct_words<Total>& pass, const hot_rows& hot)
      : work_(work), pass_(pass), hot_(hot) {}

  __device__ __forceinline__ void add(uint32_t item) {
    side_ = item % side_by_side<Total>;
    item /= side_by_side<Total>;
    inner_ = pass_.arrays.columns.split(item);
    along_ = pass_.arrays.quads.split(item) * quad;
    outer_ = item;
    typename Total::value terms[quad];
    read(terms);
    if constexpr (is_sum<Total>) add_digits(terms);
    if constexpr (is_fold<Total>) {
      uint64_t words[quad];
#pragma unroll
      for (int i = 0; i < quad; ++i) words[i] = terms[i];
      add_runs<true>(0, words);
    }
    if (pass_.layout.counted != 0 && side_ == 0) {
      uint64_t ones[quad] = {1, 1, 1, 1};
      add_runs<false>(pass_.layout.digits, ones);
    }
  }

  template <bool Folds>
  static __device__ __forceinline__ void send(const job& work, uint64_t* word, uint64_t amount) {
    auto* const target = reinterpret_cast<unsigned long long*>(word);
    const fold how = work.total().code.how;
    if (!Folds) {
      atomicAdd(target, amount);
    } else if (how == fold::max) {
      atomicMax(target, amount);
    } else {
      how == fold::bit_or ? atomicOr(target, amount) : atomicXor(target, amount);
    }
  }

 private:
  // Sets the places, and gives the terms.
  __device__ __forceinline__ void read(typename Total::value (&terms)[quad]) {
    const auto length = static_cast<uint32_t>(work_.shape.length);
    const auto size = static_cast<uint32_t>(work_.keys.size);
    const column& values = work_.terms.values;
    const slice_gather& gather = work_.terms.gather;
    uint32_t slices[quad];
#pragma unroll
    for (int i = 0; i < quad; ++i) slices[i] = smaller(along_ + i, length - 1);
    uint32_t keys[quad];
    load_keys(work_.keys.index.address({outer_, 0, inner_}), work_.keys.index, slices, keys);
    uint32_t inside = (1U << smaller<uint32_t>(quad, length - along_)) - 1;
    if (gather.slices.present) {
      uint32_t gathered[quad];
      load_keys(gather.slices.data, gather.slices, slices, gathered);
#pragma unroll
      for (int i = 0; i < quad; ++i) {
        slices[i] = gathered[i] < gather.limit ? gathered[i] : slice_of_any_gather(work_, slices[i]);
        if (slices[i] != no_place) continue;
        inside &= ~(1U << i);
        slices[i] = 0;
      }
    }
    uint64_t bits[quad] = {};
    if (values.present && inside != 0) load_each(values.address({outer_, 0, inner_}), values, slices, bits);

    const uint32_t row = pass_.arrays.row.value();
    const auto inner = static_cast<uint32_t>(work_.shape.inner);
    column_ = row == 1 ? 0 : inner_;
#pragma unroll
    for (int i = 0; i < quad; ++i) {
      if (keys[i] >= size)
        keys[i] = key_of_any_index(work_, {outer_, smaller(along_ + i, length - 1), inner_});
      const bool is_skipped = work_.terms.skip_nan && is_nan(bits[i], values.type);
      const uint32_t first_bin = (outer_ * size + keys[i]) * inner + inner_ - column_;
      places_[i] = no_place;
      hot_words_[i] = hot_rows::none;
      if ((inside >> i & 1) != 0 && keys[i] != no_place && !is_skipped) {
        const uint32_t place = pass_.place_of_row(first_bin) + column_;
        if (place < pass_.places) places_[i] = place;
        if (hot_.any()) hot_words_[i] = hot_.words_of(first_bin);
      }
      const bool needs_bin = std::is_same_v<Total, fold_total<uint64_t>> && places_[i] != no_place;
      terms[i] =
          take_single<Total>(work_, bits[i], {{0, along_ + i, 0}, needs_bin ? first_bin + column_ : 0});
    }
  }

  __device__ __forceinline__ void add_digits(const typename Total::value (&terms)[quad]) const {
    const word_layout& layout = pass_.layout;
    const int digit_bits = pass_.arrays.plan.digit_bits;
    float_parts parts[quad];
#pragma unroll
    for (int i = 0; i < quad; ++i) parts[i] = parts_of_term<Total>(work_, terms[i]);
#pragma unroll 1
    for (int digit = side_; digit < layout.digits; digit += side_by_side<Total>) {
      uint64_t amounts[quad];
#pragma unroll
      for (int i = 0; i < quad; ++i) amounts[i] = digit_of(parts[i], pass_.position_of(digit), digit_bits);
      add_runs<false>(digit, amounts);
    }
    if constexpr (is_float_sum<Total>) {
      const int lowest = layout.bottom - widened_bits<Total>(work_);
      const auto spread = static_cast<uint32_t>(pass_.position_of(layout.digits) - Total::precision - lowest);
#pragma unroll
      for (int i = 0; i < quad; ++i) {
        if (side_ != 0 || places_[i] == no_place) continue;
        if (parts[i].special != 0) pass_.flag(places_[i], parts[i].special);
        if (__builtin_expect(
                static_cast<uint32_t>(parts[i].position - lowest) > spread && parts[i].mantissa != 0, false))
          add_strays(pass_, places_[i], terms[i]);
      }
    }
  }

  template <bool Folds>
  __device__ __forceinline__ void add_runs(int number, uint64_t (&amounts)[quad]) const {
    const fold how = work_.total().code.how;
#pragma unroll
    for (int i = 0; i < quad; ++i) {
      if (i + 1 < quad && places_[i] == places_[i + 1]) {
        amounts[i + 1] = Folds ? folded(how, amounts[i], amounts[i + 1]) : amounts[i] + amounts[i + 1];
      } else if (places_[i] == no_place || amounts[i] == 0) {
        continue;
      } else if (hot_words_[i] == hot_rows::none) {
        send<Folds>(work_, pass_.word(places_[i], number), amounts[i]);
      } else {
        const uint32_t at = hot_words_[i] + column_ * pass_.layout.words() + number;
        Folds ? atomic_fold(how, hot_.word(at), amounts[i]) : hot_.add(at, amounts[i]);
      }
    }
  }

  const job& work_;
  const direct_words<Total>& pass_;
  const hot_rows& hot_;
  uint32_t side_, outer_, along_, inner_, column_;
  uint32_t places_[quad];
  uint32_t hot_words_[quad];
};

// Each block has a stretch of its own, so that sorted keys keep blocks to different words.
template <class Total>
__device__ __forceinline__ void add_all_terms(const job& work, const direct_words<Total>& pass,
                                              hot_rows& hot) {
  const uint32_t words = pass.layout.words();
  hot.clear(words * pass.arrays.row.value());
  __syncthreads();
  const uint32_t items = pass.arrays.plan.items;
  const uint32_t share = round_up(divide_up(items, gridDim.x), 32U);
  const uint32_t end = smaller((blockIdx.x + 1) * share, items);
#pragma unroll 1
  for (uint32_t item = blockIdx.x * share + threadIdx.x; item < end; item += blockDim.x)
    quad_adder<Total>(work, pass, hot).add(item);
  __syncthreads();
  hot.spill([&](uint32_t first_bin, uint32_t at, uint64_t amount) {
    const int number = at % words;
    uint64_t* const word = pass.word(pass.place_of_row(first_bin) + at / words, number);
    is_fold<Total>&& number == 0 ? quad_adder<Total>::template send<true>(work, word, amount)
                                 : atomic_add_64(word, amount);
  });
}

}  // namespace samebits::detail::cuda

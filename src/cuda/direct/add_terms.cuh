// The step that reads every element and adds it to a pass's words.
#pragma once

#include "cuda/direct/digits.cuh"
#include "cuda/loaders/load_each.cuh"
#include "cuda/loaders/pack.cuh"

namespace samebits::detail::cuda {

// A thread takes this many slices of one column, so that a run of equal keys needs one update.
inline constexpr int quad = slices_per_direct_item;
inline constexpr uint32_t no_place = UINT32_MAX;

// Adds one item at a time. A plain item has four whole slices, a dense index, and no option or hashing, and
// so is read with fewer instructions.
template <class Total, bool IsPlain>
class quad_adder {
 public:
  __device__ __forceinline__ quad_adder(const job& work, const direct_words<Total>& pass, const hot_rows& hot)
      : work_(work), pass_(pass), hot_(hot), cutter_(pass) {}

  __device__ __forceinline__ void add(uint32_t item) {
    side_ = item % side_by_side<Total>;
    item /= side_by_side<Total>;
    inner_ = pass_.arrays.columns.split(item);
    typename Total::value terms[quad];
    if constexpr (IsPlain) {
      read_plainly(item * quad, terms);
    } else {
      along_ = pass_.arrays.quads.split(item) * quad;
      outer_ = item;
      read(terms);
    }
    if constexpr (is_float_sum<Total>) {
      add_float_digits(terms);
    } else if constexpr (is_sum<Total>) {
      add_integer_digits(terms);
    }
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
    const fold how = work.total.code.how;
    if (!Folds) {
      atomicAdd(target, amount);
    } else if (how == fold::max) {
      atomicMax(target, amount);
    } else {
      how == fold::bit_or ? atomicOr(target, amount) : atomicXor(target, amount);
    }
  }

 private:
  __device__ __forceinline__ void read_plainly(uint32_t along, typename Total::value (&terms)[quad]) {
    using value = typename Total::value;
    const column& values = work_.terms.values;
    const column& index = work_.keys.index;
    const auto slice_step = static_cast<uint32_t>(values.steps[1]);
    const std::byte* const origin = values.data + uint64_t{along} * slice_step + inner_ * values.steps[2];
    uint32_t keys[quad];
    const uint32_t high_words = load_neighbouring_keys(index, along, keys);
    uint64_t bits[quad] = {};
    if constexpr (is_float_sum<Total>) {
#pragma unroll
      for (int i = 0; i < quad; ++i)
        terms[i] = __ldcs(reinterpret_cast<const value*>(origin + i * slice_step));
    } else if (values.present) {
      load_each(origin, values, {0, 1, 2, 3}, bits);
    }
    // A thread has few loads in flight, so it prefetches the item that it will take two turns from now.
    if (const uint32_t ahead = pass_.arrays.plan.slices_ahead;
        along + ahead + quad <= static_cast<uint32_t>(work_.shape.length)) {
      prefetch_to_l2(index.data + uint64_t{along + ahead} * static_cast<uint32_t>(index.steps[1]));
      if (values.present) prefetch_to_l2(origin + uint64_t{ahead + inner_ % quad} * slice_step);
    }

    const uint32_t greatest = larger(larger(keys[0], keys[1]), larger(keys[2], keys[3]));
    const bool are_good = high_words == 0 && greatest < static_cast<uint32_t>(work_.keys.size);
    if (__builtin_expect(!are_good, false)) {
#pragma unroll
      for (int i = 0; i < quad; ++i) {
        if (high_words != 0 || keys[i] >= static_cast<uint32_t>(work_.keys.size))
          keys[i] = key_of_any_index(work_, {0, along + i, inner_});
      }
    }
    column_ = inner_;
#pragma unroll
    for (int i = 0; i < quad; ++i) {
      const uint32_t first_bin = keys[i] * static_cast<uint32_t>(work_.shape.inner);
      const uint32_t place = first_bin + inner_ - pass_.first;
      places_[i] = keys[i] != no_place && place < pass_.places ? place : no_place;
      if constexpr (!is_float_sum<Total>)
        terms[i] = take_single<Total>(work_, bits[i],
                                      {{0, along + i, 0}, keys[i] != no_place ? first_bin + inner_ : 0});
    }
  }

  // Reads any item. Like read_plainly, it sets `places_` and `column_` beside the terms.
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
      const uint32_t first_bin = first_bins_[i] = (outer_ * size + keys[i]) * inner + inner_ - column_;
      places_[i] = no_place;
      if ((inside >> i & 1) != 0 && keys[i] != no_place && !is_skipped) {
        const uint32_t place = pass_.place_of_row(first_bin) + column_;
        if (place < pass_.places) places_[i] = place;
      }
      const bool needs_bin = std::is_same_v<Total, fold_total<uint64_t>> && places_[i] != no_place;
      terms[i] =
          take_single<Total>(work_, bits[i], {{0, along_ + i, 0}, needs_bin ? first_bin + column_ : 0});
    }
  }

  __device__ __forceinline__ void add_integer_digits(const int64_t (&terms)[quad]) const {
#pragma unroll 1
    for (int digit = 0; digit < pass_.layout.digits; ++digit) {
      uint64_t amounts[quad];
#pragma unroll
      for (int i = 0; i < quad; ++i) {
        amounts[i] = digit_of(parts_of_integer(terms[i], work_.has_unsigned_terms()),
                              pass_.position_of(digit), pass_.arrays.plan.digit_bits);
      }
      add_runs<false>(digit, amounts);
    }
  }

  __device__ __forceinline__ void add_float_digits(const typename Total::value (&terms)[quad]) const {
    double rests[quad];
    bool can_cut = true;
#pragma unroll
    for (int i = 0; i < quad; ++i) can_cut &= cutter_.can_cut(rests[i] = terms[i]);
    if (__builtin_expect(!can_cut, false)) {
#pragma unroll
      for (int i = 0; i < quad; ++i) {
        if (cutter_.can_cut(rests[i])) continue;
        rests[i] = 0;
        if (side_ != 0 || places_[i] == no_place) continue;
        const uint32_t special = Total::parts_of(terms[i]).special;
        special != 0 ? pass_.flag(places_[i], special) : add_rare_term(pass_, places_[i], terms[i]);
      }
    }
#pragma unroll 1
    for (int digit = cutter_.digits() - side_by_side<Total>; digit >= 0; digit -= side_by_side<Total>) {
      uint64_t amounts[quad];
#pragma unroll
      for (int i = 0; i < quad; ++i) {
        const uint64_t upper = side_by_side<Total> == 2 ? cutter_.cut(rests[i], digit + 1) : 0;
        const uint64_t lower = cutter_.cut(rests[i], digit);
        amounts[i] = side_ == 0 ? lower : upper;
      }
      add_runs<false>(digit + side_, amounts);
    }
    if (__builtin_expect((rests[0] == 0) & (rests[1] == 0) & (rests[2] == 0) & (rests[3] == 0), true)) return;
#pragma unroll
    for (int i = 0; i < quad; ++i) {
      if (rests[i] != 0 && side_ == 0 && places_[i] != no_place)
        add_rare_term(pass_, places_[i], static_cast<typename Total::value>(rests[i]));
    }
  }

  // A plain item's bins are not hashed, so a bin follows from its place. That saves the loop four registers.
  __device__ __forceinline__ uint32_t first_bin_of(int i) const {
    return IsPlain ? pass_.first + places_[i] - column_ : first_bins_[i];
  }

  // Adds the amounts to word `number` of their places. Neighbours that share a place go in one update.
  template <bool Folds>
  __device__ __forceinline__ void add_runs(int number, uint64_t (&amounts)[quad]) const {
    const fold how = work_.total.code.how;
    uint64_t* const words = pass_.word(0, number);
    const uint32_t step = number < pass_.layout.digits ? side_by_side<Total> : 1;
#pragma unroll
    for (int i = 0; i + 1 < quad; ++i) {
      const uint64_t carried = places_[i] == places_[i + 1] ? amounts[i] : 0;
      amounts[i] ^= carried;
      amounts[i + 1] = Folds ? folded(how, carried, amounts[i + 1]) : carried + amounts[i + 1];
    }
    if (hot_.any()) {
#pragma unroll
      for (int i = 0; i < quad; ++i) {
        const uint32_t first = places_[i] != no_place ? hot_.words_of(first_bin_of(i)) : hot_rows::none;
        if (first == hot_rows::none || amounts[i] == 0) continue;
        const uint32_t at = first + column_ * pass_.layout.words() + number;
        Folds ? atomic_fold(how, hot_.word(at), amounts[i]) : hot_.add(at, amounts[i]);
        amounts[i] = 0;
      }
    }
#pragma unroll
    for (int i = 0; i < quad; ++i) {
      if (places_[i] != no_place && amounts[i] != 0)
        send<Folds>(work_, words + places_[i] * step, amounts[i]);
    }
  }

  const job& work_;
  const direct_words<Total>& pass_;
  const hot_rows& hot_;
  digit_cutter<Total> cutter_;
  uint32_t side_, outer_, along_, inner_, column_;
  uint32_t places_[quad];
  uint32_t first_bins_[quad];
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
  uint32_t item = blockIdx.x * share + threadIdx.x;
  // Plain items have a loop of their own, which needs far fewer registers than the general one.
  quad_adder<Total, true> plain(work, pass, hot);
#pragma unroll 1
  for (; item < smaller(end, pass.arrays.plan.plain_items); item += blockDim.x) plain.add(item);
  quad_adder<Total, false> general(work, pass, hot);
#pragma unroll 1
  for (; item < end; item += blockDim.x) general.add(item);
  __syncthreads();
  hot.spill([&](uint32_t first_bin, uint32_t at, uint64_t amount) {
    const int number = at % words;
    uint64_t* const word = pass.word(pass.place_of_row(first_bin) + at / words, number);
    is_fold<Total>&& number == 0 ? quad_adder<Total, false>::template send<true>(work, word, amount)
                                 : atomic_add_64(word, amount);
  });
}

}  // namespace samebits::detail::cuda

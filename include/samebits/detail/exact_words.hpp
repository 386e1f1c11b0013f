// The inside of an exact<T>: signed 64-bit words, each a pair of limbs, so that one atomic add usually takes
// a whole float. The low half of word 0 is the header, and limb 0 is its high half. That offset also puts
// float32 values from 2^-30 to 2^10 inside a single word.
#pragma once

#include "samebits/atomic.hpp"

namespace samebits::detail::atomics {

// Beside saw_nan and the infinities: the total outgrew the cell.
inline constexpr uint32_t saw_overflow = 8;

inline constexpr int word_bits = 2 * limb_bits;

// Either flags, if bit 0 is set, or the carries that have left the last word, which a flag makes needless.
// Sharing saves a float32 cell a sixth of its size, and so decides how many stay in the cache.
struct cell_header {
  static constexpr int carry_bits = 31;
  uint32_t bits;

  SAMEBITS_INLINE uint32_t flags() const { return (bits & 1) != 0 ? bits >> 1 : 0; }
  SAMEBITS_INLINE int32_t carries() const { return (bits & 1) != 0 ? 0 : static_cast<int32_t>(bits) >> 1; }

  SAMEBITS_INLINE cell_header with(uint32_t more_flags, int128_t more_carries) const {
    constexpr int32_t limit = 1 << (carry_bits - 1);
    const int128_t total = carries() + more_carries;
    const uint32_t all_flags = flags() | more_flags | (total < -limit || total >= limit ? saw_overflow : 0);
    return {all_flags != 0 ? all_flags << 1 | 1 : static_cast<uint32_t>(total) << 1};
  }
};

SAMEBITS_INLINE cell_header header_in(uint64_t first_word) { return {static_cast<uint32_t>(first_word)}; }

template <class Word>
SAMEBITS_INLINE Word with_header_raised(Word first, uint32_t flags, int128_t carries) {
  const cell_header header = header_in(first);
  return first ^ header.bits ^ header.with(flags, carries).bits;
}

// The type's whole range, a sign, and room for 2^40 terms.
SAMEBITS_INLINE constexpr int words_for(float_format format) {
  const int total_bits = format.special_exponent() - 2 + format.precision() + 1 + 40;
  return divide_up(limb_bits + total_bits - cell_header::carry_bits, word_bits);
}

// A signed amount in units of word number `word`, which is at most one past the last.
struct word_term {
  int word;
  int128_t amount;
};

SAMEBITS_INLINE word_term term_at(int64_t amount, int position) {
  const auto bit = static_cast<unsigned>(position + limb_bits);
  return {static_cast<int>(bit / word_bits), int128_t{amount} << (bit % word_bits)};
}

// As for a limb: 1 if adding `digit`, taken as unsigned, moves a word past the top of the signed range.
SAMEBITS_INLINE int word_carry(uint64_t old, uint64_t digit) {
  const uint64_t biased = old ^ top_bit<uint64_t>;
  return biased + digit < biased ? 1 : 0;
}

// An `Access` is a way to reach a cell's words. It has
//   add(term),
//   add_digit(word, digit), which returns the carry, and
//   raise_header(flags, carries).
template <class Access>
SAMEBITS_INLINE void deposit_words(const Access& cell, word_term value) {
  SAMEBITS_NO_UNROLL
  for (; value.amount != 0 && value.word < Access::size; ++value.word) {
    const auto digit = static_cast<uint64_t>(value.amount);
    const int carry = digit != 0 ? cell.add_digit(value.word, digit) : 0;
    value.amount = static_cast<int64_t>(value.amount >> word_bits) + carry;
  }
  if (value.amount != 0) cell.raise_header(0, value.amount);
}

// A cell that one thread owns.
template <int Words>
struct owned_words {
  static constexpr int size = Words;
  uint64_t* words;

  SAMEBITS_INLINE void add(word_term value) const { deposit_words(*this, value); }

  SAMEBITS_INLINE int add_digit(int word, uint64_t digit) const {
    const int carry = word_carry(words[word], digit);
    words[word] += digit;
    return carry;
  }

  SAMEBITS_INLINE void raise_header(uint32_t flags, int128_t carries) const {
    words[0] = with_header_raised(words[0], flags, carries);
  }
};

// A cell that any number of threads update at once.
template <int Words>
struct contended_words {
  static constexpr int size = Words;
  uint64_t* words;
  atomic_options options;

  SAMEBITS_INLINE void add(word_term value) const {
#ifdef __CUDA_ARCH__
    if (is_relaxed(options.order)) {
      const auto merge = [](int128_t a, int128_t b) { return a + b; };
      const auto send = [&](int128_t amount) { deposit_words(*this, {value.word, amount}); };
      send_combined(words, words + value.word, value.amount, merge, send);
      return;
    }
#endif
    deposit_words(*this, value);
  }

  SAMEBITS_INLINE int add_digit(int word, uint64_t digit) const {
    if (!in_halves()) return word_carry(fetch<op::add>(words + word, digit, options), digit);
    auto* const halves = reinterpret_cast<uint32_t*>(words + word);
    const auto low = static_cast<uint32_t>(digit);
    const bool wrapped = low != 0 && fetch<op::add>(halves, low, options) + low < low;
    const int64_t high = static_cast<int64_t>(digit >> limb_bits) + (wrapped ? 1 : 0);
    const auto high_digit = static_cast<uint32_t>(high);
    const uint32_t old = high_digit != 0 ? fetch<op::add>(halves + 1, high_digit, options) : 0;
    return static_cast<int>(left_over(high, static_cast<int32_t>(old)));
  }

  SAMEBITS_INLINE void raise_header(uint32_t flags, int128_t carries) const {
    if (in_halves()) {
      raise_header_in(reinterpret_cast<uint32_t*>(words), flags, carries);
    } else {
      raise_header_in(words, flags, carries);
    }
  }

 private:
  // Shared memory has no 64-bit add, only a retry loop.
  SAMEBITS_INLINE bool in_halves() const {
#ifdef __CUDA_ARCH__
    return !__isGlobal(words);
#else
    return false;
#endif
  }

  template <class Word>
  SAMEBITS_INLINE void raise_header_in(Word* first, uint32_t flags, int128_t carries) const {
    for (Word seen = load(first, {options.scope});;) {
      const Word raised = with_header_raised(seen, flags, carries);
      const Word found = raised == seen ? seen : compare_and_swap(first, seen, raised, options);
      if (found == seen) return;
      seen = found;
    }
  }
};

template <class T, class Access>
SAMEBITS_INLINE void add_value(const Access& cell, T value) {
  const float_parts parts = take_apart(bits_of(atomics::own_value(value)), format_of<T>());
  const auto magnitude = static_cast<int64_t>(parts.mantissa);
  if (parts.special != 0) cell.raise_header(parts.special, 0);
  cell.add(term_at(parts.negative ? -magnitude : magnitude, parts.position));
}

template <int Words>
SAMEBITS_INLINE int64_t digit_at(const uint64_t (&words)[Words], int word) {
  return static_cast<int64_t>(word == 0 ? words[0] >> limb_bits << limb_bits : words[word]);
}

// From the top down, so that a cell may be added to itself: carries reach only what has been read.
template <class Access, int Words>
SAMEBITS_INLINE void add_total(const Access& cell, const uint64_t (&from)[Words]) {
  const cell_header header = header_in(from[0]);
  if (header.bits != 0) cell.raise_header(header.flags(), header.carries());
  SAMEBITS_NO_UNROLL
  for (int word = Words - 1; word >= 0; --word) {
    if (digit_at(from, word) != 0) cell.add({word, digit_at(from, word)});
  }
}

// The bits of the total, rounded once to `result`.
template <int Words>
SAMEBITS_HOST_DEVICE uint64_t rounded_total(const uint64_t (&words)[Words], float_format terms,
                                            float_format result) {
  const cell_header header = header_in(words[0]);
  if (header.flags() != 0) return special_result(header.flags(), result);
  int32_t limbs[2 * Words + 1] = {};
  const limb_row row{limbs, 1, {0, 2 * Words + 1}};
  row[2 * Words] = header.carries();
  SAMEBITS_NO_UNROLL
  for (int word = 0; word < Words; ++word) deposit(2 * word, digit_at(words, word), row);
  return round_to(result, leading_bits_of(row, terms.unit_exponent() - limb_bits));
}

}  // namespace samebits::detail::atomics

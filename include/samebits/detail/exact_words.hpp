// The inside of an exact<T>, which is a Kulisch accumulator: one integer that spans the type's whole range.
// It lies in signed 64-bit words, each a pair of limbs, so that one atomic add usually takes a whole float.
// The low half of word 0 is the header, and limb 0 is its high half. That offset also puts float32 values
// from 2^-30 to 2^10 inside a single word.
#pragma once

#include "samebits/detail/cell_words.hpp"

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

  // `more_carries` would fit a header too, so their sum cannot wrap back into range.
  SAMEBITS_INLINE cell_header with(uint32_t more_flags, int32_t more_carries) const {
    constexpr uint32_t limit = 1U << (carry_bits - 1);
    const uint32_t total = static_cast<uint32_t>(carries()) + static_cast<uint32_t>(more_carries);
    const uint32_t all_flags = flags() | more_flags | (total + limit >= 2 * limit ? saw_overflow : 0);
    return {all_flags != 0 ? all_flags << 1 | 1 : total << 1};
  }
};

SAMEBITS_INLINE cell_header header_in(uint64_t first_word) { return {static_cast<uint32_t>(first_word)}; }

template <class Access>
SAMEBITS_INLINE void raise_header(const Access& cell, uint32_t flags, int32_t carries) {
  cell.change_low_half([=](uint32_t bits) { return cell_header{bits}.with(flags, carries).bits; });
}

// The type's whole range, a sign, and room for 2^40 terms.
SAMEBITS_INLINE constexpr int words_for(float_format format) {
  const int total_bits = format.special_exponent() - 2 + format.precision() + 1 + 40;
  return divide_up(limb_bits + total_bits - cell_header::carry_bits, word_bits);
}

// low + high * 2^64. A warp's worth of floats of up to 32 bits leaves `high` within an int32_t.
template <class High>
struct word_amount {
  uint64_t low;
  High high;

  SAMEBITS_INLINE word_amount operator+(word_amount other) const {
    const uint64_t sum = low + other.low;
    return {sum, high + other.high + (sum < low ? 1 : 0)};
  }
};

// An amount in units of word number `word`. That may be one past the last, for a few carries.
template <class High>
struct word_term {
  int word;
  word_amount<High> amount;
};

template <class Mantissa>
SAMEBITS_INLINE word_term<Mantissa> term_at(Mantissa mantissa, int position) {
  const auto bit = static_cast<unsigned>(position + limb_bits);
  const unsigned shift = bit % word_bits;
  const int64_t whole = mantissa;
  return {
      static_cast<int>(bit / word_bits),
      {static_cast<uint64_t>(whole) << shift, static_cast<Mantissa>(whole >> 1 >> (word_bits - 1 - shift))}};
}

// Adds a term, passes its carries on, and raises `flags`.
template <int Words, class Access, class High>
SAMEBITS_INLINE void deposit_words(const Access& cell, word_term<High> term, uint32_t flags = 0) {
  uint64_t digit = term.amount.low;
  High rest = term.amount.high;
  SAMEBITS_NO_UNROLL
  for (int word = term.word; word < Words && (digit != 0 || rest != 0); ++word) {
    if (digit != 0) rest += cell.add(word, digit);
    digit = static_cast<uint64_t>(int64_t{rest});
    rest = rest < 0 ? -1 : 0;
  }
  const auto carries = static_cast<int32_t>(digit);
  if (carries != 0 || flags != 0) raise_header(cell, flags, carries);
}

template <int Words, class Access, class High>
SAMEBITS_INLINE void add_term(const Access& cell, word_term<High> term, uint32_t flags = 0) {
  using amount = word_amount<High>;
  cell.send(
      term.word, flags, term.amount, [](amount a, amount b) { return a + b; },
      [&](amount total) {
        deposit_words<Words>(cell, word_term<High>{term.word, total}, flags);
      });
}

// The term of a float that has been taken apart.
template <class T>
SAMEBITS_INLINE auto word_term_of(const float_parts& parts) {
  const auto magnitude = static_cast<std::conditional_t<sizeof(T) <= 4, int32_t, int64_t>>(parts.mantissa);
  return term_at(parts.negative ? -magnitude : magnitude, parts.position);
}

template <class T, class Access>
SAMEBITS_INLINE void add_value(const Access& cell, T value) {
  const float_parts parts = take_apart(bits_of(value), format_of<T>());
  add_term<words_for(format_of<T>())>(cell, word_term_of<T>(parts), parts.special);
}

SAMEBITS_INLINE int64_t digit_at(const uint64_t* words, int word) {
  return static_cast<int64_t>(word == 0 ? words[0] >> limb_bits << limb_bits : words[word]);
}

SAMEBITS_INLINE uint32_t with_infinities_swapped(uint32_t flags) {
  constexpr uint32_t both = saw_plus_infinity | saw_minus_infinity;
  return (flags & both) == 0 || (flags & both) == both ? flags : flags ^ both;
}

// Writes a total that has no flags into limbs 0 to 2 * Words of a span of zeros.
template <int Words>
SAMEBITS_INLINE void spell_total(const uint64_t* words, const limb_span& span) {
  span[2 * Words] = header_in(words[0]).carries();
  SAMEBITS_NO_UNROLL
  for (int word = 0; word < Words; ++word) deposit(2 * word, digit_at(words, word), span);
}

// The bits of the total, rounded once to `result`.
template <int Words>
SAMEBITS_HOST_DEVICE uint64_t rounded_total(const uint64_t* words, float_format terms, float_format result) {
  const cell_header header = header_in(words[0]);
  if (header.flags() != 0) return special_result(header.flags(), result);
  int32_t limbs[2 * Words + 1] = {};
  const limb_span span{limbs, 1, {0, 2 * Words + 1}};
  spell_total<Words>(words, span);
  return round_to(result, leading_bits_of(span, terms.unit_exponent() - limb_bits));
}

}  // namespace samebits::detail::atomics

// A cell's base classes have a namespace of their own, so that argument-dependent lookup from a user's call
// finds none of our functions.
namespace samebits::detail::cells {

// The part of an exact cell that does not depend on the type of its terms.
template <int Words>
class exact_total {
 protected:
  friend atomics::cell_access;

  template <class Access>
  SAMEBITS_INLINE void add_to(const Access& cell, bool subtracts) const {
    using namespace atomics;
    const cell_header header = header_in(words_[0]);
    if (header.bits != 0) {
      raise_header(cell, subtracts ? with_infinities_swapped(header.flags()) : header.flags(),
                   subtracts ? -header.carries() : header.carries());
    }
    // From the top down, so that a cell may be added to itself: carries reach only what has been read.
    SAMEBITS_NO_UNROLL
    for (int word = Words - 1; word >= 0; --word) {
      const int64_t digit = digit_at(words_, word);
      if (digit == 0) continue;
      const auto bits = static_cast<uint64_t>(digit);
      const word_amount<int32_t> amount{subtracts ? 0 - bits : bits, (digit < 0) != subtracts ? -1 : 0};
      atomics::add_term<Words>(cell, word_term<int32_t>{word, amount});
    }
  }

  SAMEBITS_INLINE uint32_t flags() const { return atomics::header_in(words_[0]).flags(); }
  SAMEBITS_INLINE bool has_overflowed() const { return (flags() & atomics::saw_overflow) != 0; }

  // Equal finite totals have equal words, so nothing need be rounded.
  SAMEBITS_INLINE bool has_total_of(const exact_total& other) const {
    if (flags() != 0 && other.flags() != 0)
      return special_result(flags(), float32_format()) == special_result(other.flags(), float32_format());
    uint64_t differences = 0;
    for (int word = 0; word < Words; ++word) differences |= words_[word] ^ other.words_[word];
    return differences == 0;
  }

  uint64_t words_[Words];
};

// OpenMP cannot declare a reduction for a template, but it does look for one among a class's bases.
#ifdef _OPENMP
// clang-format off
#pragma omp declare reduction(+ : exact_total<2>, exact_total<5>, exact_total<34> \
    : atomics::cell_access::merge(omp_out, omp_in)) initializer(atomics::cell_access::clear(omp_priv))
// clang-format on
#endif

template <class T>
inline constexpr int exact_words =
    atomics::words_for(atomics::format_of<std::conditional_t<atomics::is_float<T>, T, float>>());

template <class T>
class exact_kind : public exact_total<exact_words<T>> {
  static_assert(atomics::is_float<T>, "samebits: exact<T> needs float16, bfloat16, float or double");
  static constexpr int words = exact_words<T>;

 public:
  using value_type = T;

 protected:
  friend atomics::cell_access;

  template <class Access>
  static SAMEBITS_INLINE void add_term(const Access& cell, atomics::own_type<T> term) {
    atomics::add_value(cell, term);
  }

  SAMEBITS_INLINE uint64_t rounded(float_format result) const {
    return atomics::rounded_total<words>(this->words_, atomics::format_of<T>(), result);
  }

  template <class Result>
  SAMEBITS_INLINE Result rounded_with(Result old) const {
    return atomics::rounded_sum<atomics::format_of<T>().unit_exponent() - limb_bits, 2 * words + 1>(
        old, this->flags(),
        [this](const limb_span& span) { atomics::spell_total<words>(this->words_, span); });
  }
};

}  // namespace samebits::detail::cells

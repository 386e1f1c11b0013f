// A float sum in 8 bytes, for when exact<T> is too large. Each term is rounded to a whole number of units of
// 2^Exponent, ties to even, and those are added exactly by one integer atomic. The result has the same bits
// for every order of the additions, on host and device, and under any compiler flag.
#pragma once

#include "samebits/atomic.hpp"
#include "samebits/detail/fixed_word.hpp"

namespace samebits {

// Terms and the total must be smaller in size than 2^53 units. Zeroed bytes are an empty cell, as for
// exact<T>.
template <class T, int Exponent>
class fixed {
  static_assert(detail::atomics::is_float<T>,
                "samebits: fixed<T, exponent> needs float16, bfloat16, float or double");
  static_assert(
      Exponent >= detail::atomics::lowest_fixed_exponent(detail::atomics::format_of<T>()) &&
          Exponent <= detail::atomics::highest_fixed_exponent(detail::atomics::format_of<T>()),
      "samebits: the exponent of fixed<T, exponent> must be from -66 to 15 for float16, -178 to 127 for "
      "bfloat16 and float, and -1074 to 1023 for double");

 public:
  using value_type = T;
  static constexpr int exponent = Exponent;

  // The total, rounded once to `Result`, or NaN if overflowed(). Call it after the writers have finished.
  template <class Result = T>
  SAMEBITS_INLINE Result value() const {
    using namespace detail::atomics;
    return from_bits<Result>(rounded_fixed_total(words_[0], Exponent, result_format<Result>()));
  }

  // True if a term was NaN, infinite or out of range, or if the total is out of range. That holds for a total
  // of up to 1,023 times the range; a larger one may wrap back into it.
  SAMEBITS_INLINE bool overflowed() const { return detail::atomics::fixed_overflowed(words_[0]); }

  // Not atomic: these are for a cell that one thread owns.
  SAMEBITS_INLINE fixed& operator+=(detail::operand_of<T> term) {
    fixed alone;
    alone.words_[0] = detail::atomics::fixed_word_of(detail::atomics::own_value<T>(term), Exponent);
    return *this += alone;
  }

  SAMEBITS_INLINE fixed& operator-=(detail::operand_of<T> term) {
    return *this += detail::atomics::checked_negation<T>(term);
  }

  SAMEBITS_INLINE fixed& operator+=(const fixed& other) {
    detail::atomics::add_fixed_word(detail::atomics::owned_words{words_}, other.words_[0]);
    return *this;
  }

 private:
  friend detail::atomics::cell_access;

  detail::uint64_t words_[1];
};

namespace detail::atomics {
template <class T, int Exponent>
inline constexpr bool is_cell<fixed<T, Exponent>> = true;
}

// Merges a cell whose own writers have finished.
template <class T, int Exponent>
SAMEBITS_INLINE void atomic_add(fixed<T, Exponent>* cell, const fixed<T, Exponent>& other,
                                atomic_options options = {}) {
  using access = detail::atomics::cell_access;
  detail::atomics::add_fixed_word(access::contended(cell, options), access::words(other)[0]);
}

template <class T, int Exponent>
SAMEBITS_INLINE void atomic_add(fixed<T, Exponent>* cell, detail::operand_of<T> term,
                                atomic_options options = {}) {
  samebits::atomic_add(cell, fixed<T, Exponent>{} += term, options);
}

template <class T, int Exponent>
SAMEBITS_INLINE void atomic_sub(fixed<T, Exponent>* cell, detail::operand_of<T> term,
                                atomic_options options = {}) {
  samebits::atomic_add(cell, fixed<T, Exponent>{} -= term, options);
}

// The same calls under the names that plain types use.
template <class T, int Exponent>
SAMEBITS_INLINE void atomic_store_add(fixed<T, Exponent>* cell, detail::operand_of<T> term,
                                      atomic_options options = {}) {
  samebits::atomic_add(cell, term, options);
}

template <class T, int Exponent>
SAMEBITS_INLINE void atomic_store_sub(fixed<T, Exponent>* cell, detail::operand_of<T> term,
                                      atomic_options options = {}) {
  samebits::atomic_sub(cell, term, options);
}

}  // namespace samebits

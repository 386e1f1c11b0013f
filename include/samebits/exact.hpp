// A float sum that any number of threads add to, and that is rounded once, when it is read. The result has
// the same bits for every order of the additions, on host and device, and under any compiler flag.
#pragma once

#include "samebits/atomic.hpp"
#include "samebits/detail/exact_words.hpp"

namespace samebits {

// Zeroed bytes are an empty cell: use `exact<T> cell{}`, memset or cudaMemset. Like a float, one declared
// without an initialiser holds anything, which is what lets it be __shared__.
template <class T>
class exact {
  static_assert(detail::atomics::is_float<T>, "samebits: exact<T> needs float16, bfloat16, float or double");

 public:
  using value_type = T;

  // The total, rounded once to `Result`. Call it after the writers have finished.
  template <class Result = T>
  SAMEBITS_INLINE Result value() const {
    using namespace detail::atomics;
    return from_bits<Result>(rounded_total<word_count>(words_, format_of<T>(), result_format<Result>()));
  }

  // True if the total outgrew the cell, which takes over 2^40 terms. value() is then NaN.
  SAMEBITS_INLINE bool overflowed() const {
    return (detail::atomics::header_in(words_[0]).flags() & detail::atomics::saw_overflow) != 0;
  }

  // Not atomic: these are for a cell that one thread owns.
  SAMEBITS_INLINE exact& operator+=(detail::operand_of<T> term) {
    detail::atomics::add_value(detail::atomics::owned_words{words_}, detail::atomics::own_value<T>(term));
    return *this;
  }

  SAMEBITS_INLINE exact& operator-=(detail::operand_of<T> term) {
    return *this += detail::atomics::checked_negation<T>(term);
  }

  SAMEBITS_INLINE exact& operator+=(const exact& other) {
    detail::atomics::add_total(detail::atomics::owned_words{words_}, other.words_);
    return *this;
  }

 private:
  friend detail::atomics::cell_access;
  static constexpr int word_count = detail::atomics::words_for(detail::atomics::format_of<T>());

  detail::uint64_t words_[word_count];
};

namespace detail::atomics {
template <class T>
inline constexpr bool is_cell<exact<T>> = true;
}

template <class T>
SAMEBITS_INLINE void atomic_add(exact<T>* cell, detail::operand_of<T> term, atomic_options options = {}) {
  detail::atomics::add_value(detail::atomics::cell_access::contended(cell, options),
                             detail::atomics::own_value<T>(term));
}

// Merges a cell whose own writers have finished.
template <class T>
SAMEBITS_INLINE void atomic_add(exact<T>* cell, const exact<T>& other, atomic_options options = {}) {
  using access = detail::atomics::cell_access;
  detail::atomics::add_total(access::contended(cell, options), access::words(other));
}

template <class T>
SAMEBITS_INLINE void atomic_sub(exact<T>* cell, detail::operand_of<T> term, atomic_options options = {}) {
  samebits::atomic_add(cell, detail::atomics::checked_negation<T>(term), options);
}

// The same calls under the names that plain types use, so that changing a cell's type changes nothing else.
template <class T>
SAMEBITS_INLINE void atomic_store_add(exact<T>* cell, detail::operand_of<T> term,
                                      atomic_options options = {}) {
  samebits::atomic_add(cell, term, options);
}

template <class T>
SAMEBITS_INLINE void atomic_store_sub(exact<T>* cell, detail::operand_of<T> term,
                                      atomic_options options = {}) {
  samebits::atomic_sub(cell, term, options);
}

}  // namespace samebits

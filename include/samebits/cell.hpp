// A cell is a float sum that any number of threads add to, and that has the same bits for every order of the
// additions. This is what the two kinds, exact<T> and fixed<T, exponent>, have in common. Include exact.hpp
// or fixed.hpp, and use those names.
#pragma once

#include "samebits/atomic.hpp"
#include "samebits/detail/cell_words.hpp"

namespace samebits {

// Zeroed bytes are an empty cell: use `exact<T> cell{}`, memset or cudaMemset. Like a float, one declared
// without an initialiser holds anything, which is what lets it be __shared__.
template <class Kind>
class basic_cell : public Kind {
 public:
  using value_type = typename Kind::value_type;

  basic_cell() = default;

  // A cell that holds one term. If a float became a cell by itself, std::reduce and its kin would compile,
  // add some floats to each other first, and round.
  template <class Number, class = detail::atomics::if_term<Number>>
  SAMEBITS_INLINE explicit basic_cell(Number term) : Kind() {
    *this += term;
  }

  // The total, rounded once to `Result`. Call it after the writers have finished.
  template <class Result = value_type>
  SAMEBITS_INLINE Result value() const {
    return detail::atomics::from_bits<Result>(Kind::rounded(detail::atomics::result_format<Result>()));
  }

  // The exact sum of the total and `old`, rounded once to the type of `old`.
  template <class Result>
  SAMEBITS_INLINE Result value_plus(Result old) const {
    static_assert(detail::atomics::result_format<Result>().precision() != 0);
    return detail::bit_cast<Result>(Kind::rounded_with(detail::atomics::own_value(old)));
  }

  // True if the cell could not hold its total. value() is then NaN.
  SAMEBITS_INLINE bool overflowed() const { return Kind::has_overflowed(); }

  // These take a term or another cell. They are not atomic: they are for a cell that one thread owns.
  template <class Operand = value_type>
  SAMEBITS_INLINE basic_cell& operator+=(Operand operand) {
    detail::atomics::cell_access::add<false>(detail::atomics::cell_access::owned(this), this, operand);
    return *this;
  }

  template <class Operand = value_type>
  SAMEBITS_INLINE basic_cell& operator-=(Operand operand) {
    detail::atomics::cell_access::add<true>(detail::atomics::cell_access::owned(this), this, operand);
    return *this;
  }
};

namespace detail::atomics {
template <class Kind>
inline constexpr bool is_cell<basic_cell<Kind>> = true;
}

// Makes a cell of a term, as the transform of a transform_reduce.
template <class Cell>
struct to_cell {
  SAMEBITS_INLINE Cell operator()(detail::operand_of<typename Cell::value_type> term) const {
    return Cell(static_cast<typename Cell::value_type>(term));
  }
};

// Sums and differences are cells, so they round nothing. One side may be a term.
template <class Kind, class Operand>
SAMEBITS_INLINE basic_cell<Kind> operator+(basic_cell<Kind> cell, Operand operand) {
  return cell += operand;
}

template <class Kind, class Operand>
SAMEBITS_INLINE basic_cell<Kind> operator-(basic_cell<Kind> cell, Operand operand) {
  return cell -= operand;
}

template <class Term, class Kind, class = detail::unless_cell<Term>>
SAMEBITS_INLINE basic_cell<Kind> operator+(Term term, basic_cell<Kind> cell) {
  return cell += term;
}

template <class Term, class Kind, class = detail::unless_cell<Term>>
SAMEBITS_INLINE basic_cell<Kind> operator-(Term term, const basic_cell<Kind>& cell) {
  return -cell += term;
}

template <class Kind>
SAMEBITS_INLINE basic_cell<Kind> operator-(const basic_cell<Kind>& cell) {
  return basic_cell<Kind>{} -= cell;
}

// Compares the totals before any rounding. Unlike floats, two cells whose value is NaN are equal.
template <class Kind>
SAMEBITS_INLINE bool operator==(const basic_cell<Kind>& a, const basic_cell<Kind>& b) {
  return detail::atomics::cell_access::are_equal(a, b);
}

template <class Kind>
SAMEBITS_INLINE bool operator!=(const basic_cell<Kind>& a, const basic_cell<Kind>& b) {
  return !(a == b);
}

// The operand is one of these:
//   a term, which is first converted to the cell's value_type;
//   another cell, whose own writers have finished;
//   a vector of floats or a complex number, whose parts go to cell[0], cell[1] and so on.
template <class Kind, class Operand = typename Kind::value_type>
SAMEBITS_INLINE void atomic_add(basic_cell<Kind>* cell, Operand operand, atomic_options options = {}) {
  detail::atomics::cell_access::add_atomically<false>(cell, operand, options);
}

template <class Kind, class Operand = typename Kind::value_type>
SAMEBITS_INLINE void atomic_sub(basic_cell<Kind>* cell, Operand operand, atomic_options options = {}) {
  detail::atomics::cell_access::add_atomically<true>(cell, operand, options);
}

// The same calls under the names that plain types use, so that changing a target's type changes nothing else.
template <class Kind, class Operand = typename Kind::value_type>
SAMEBITS_INLINE void atomic_store_add(basic_cell<Kind>* cell, Operand operand, atomic_options options = {}) {
  samebits::atomic_add(cell, operand, options);
}

template <class Kind, class Operand = typename Kind::value_type>
SAMEBITS_INLINE void atomic_store_sub(basic_cell<Kind>* cell, Operand operand, atomic_options options = {}) {
  samebits::atomic_sub(cell, operand, options);
}

}  // namespace samebits

// From an element's bits to its term, for host and device. Faster loaders must agree with this.
#pragma once

#include "core/job.hpp"

namespace samebits::detail {

// What a term may need beside the value.
struct element_context {
  element_place place;
  int64_t bin;
};

// Kept out of line: it is long, and only add_sum needs it.
SAMEBITS_NOINLINE inline uint64_t pair_sum_bits(const job& work, uint64_t bits, element_place place) {
  const pair_operand& pair = work.terms.pair;
  const dtype type = work.terms.values.type;
  const uint64_t addend = load_at(pair.addend, place);
  if (is_float(type)) return add_in_type(bits, addend, type).bits;
  const int128_t sum = integer_value(bits, type) + integer_value(addend, type);
  if (!to_integer(leading_bits_of(sum, 0), pair.type).fits)
    work.finish.fault.raise(fault_kind::pair_overflow, place.along);
  return static_cast<uint64_t>(sum);
}

SAMEBITS_INLINE uint64_t limb_bit_of(uint64_t bits, dtype type) {
  const float_parts parts = type == dtype::float64 ? take_apart(bits, float64_format())
                                                   : sum_total<float>::parts_of(widen_float(bits, type));
  return parts.mantissa != 0 ? uint64_t{1} << (parts.position / limb_bits) : 0;
}

template <class Word>
SAMEBITS_INLINE Word take_word(const job& work, uint64_t bits, const element_context& where) {
  const job_total& total = work.total;
  if (work.terms.values.type == dtype::boolean) bits = bits != 0 ? 1 : 0;
  if constexpr (sizeof(Word) == 4) {
    return total.code.encode(static_cast<Word>(bits));
  } else {
    if (total.term == term_kind::limb_bit) return limb_bit_of(bits, work.terms.values.type);
    const uint64_t word = total.code.encode(bits);
    const uint64_t position = ~static_cast<uint64_t>(where.place.along);
    if (total.term == term_kind::value_and_position) return word << 32 | static_cast<uint32_t>(position);
    if (total.term == term_kind::position_of_winner)
      return word == work.terms.winners[where.bin] ? position : 0;
    return word;
  }
}

// For a job that adds no pairs, which needs less code and fewer registers than take_term.
template <class Total>
SAMEBITS_INLINE typename Total::value take_single(const job& work, uint64_t bits,
                                                  const element_context& where = {}) {
  using value = typename Total::value;
  const dtype type = work.terms.values.type;
  if constexpr (is_count<Total>) {
    return {};
  } else if constexpr (is_product<Total>) {
    return {bits, work.has_weights() ? load_at(work.terms.weights, where.place) : bits};
  } else if constexpr (is_fold<Total>) {
    return take_word<value>(work, bits, where);
  } else if constexpr (std::is_same_v<value, int64_t>) {
    return widen_integer(bits, type);
  } else if constexpr (std::is_same_v<value, float>) {
    return widen_float(bits, type);
  } else {
    if (work.total.term != term_kind::rounded_square) return bit_cast<double>(bits);
    const double root = to_double(bits, type);
    // The added zero keeps the product from fusing with whatever is done to it next.
    return multiply_then_add(root, root, 0.0);
  }
}

template <class Total>
SAMEBITS_INLINE typename Total::value take_term(const job& work, uint64_t bits,
                                                const element_context& where) {
  if constexpr (is_sum<Total>) {
    if (work.adds_pairs()) {
      bits = pair_sum_bits(work, bits, where.place);
      if constexpr (!is_float_sum<Total>) return static_cast<int64_t>(bits);
    }
  }
  return take_single<Total>(work, bits, where);
}

}  // namespace samebits::detail

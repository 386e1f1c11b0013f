// The operations, for host and device. Each says what it adds to a bin, and how to get that from an element's
// bits.
#pragma once

#include "core/job.hpp"

namespace samebits::detail {

struct no_value {};

// What a transform may need beside the value.
struct element_context {
  element_place place;
  int64_t bin;
};

struct count_operation {
  using value = no_value;

  static SAMEBITS_INLINE value take(const job& /*work*/, uint64_t /*bits*/,
                                    const element_context& /*where*/) {
    return {};
  }
};

SAMEBITS_INLINE uint64_t addend_bits(const job& work, const element_place& place) {
  const column& addend = work.values.addend;
  return load_bits(addend.address(place), addend.type, addend.aligned);
}

// Kept out of line: it is long, and only add_sum needs it.
SAMEBITS_NOINLINE inline uint64_t pair_sum_bits(const job& work, uint64_t bits, element_place place) {
  const dtype type = work.values.source.type;
  if (is_float(type)) return add_in_type(bits, addend_bits(work, place), type).bits;
  const int128_t sum = integer_value(bits, type) + integer_value(addend_bits(work, place), type);
  if (!to_integer(leading_bits_of(sum, 0), work.values.pair_type).fits) {
    work.result.fault.raise(fault_kind::pair_overflow, place.along);
  }
  return static_cast<uint64_t>(sum);
}

// For float (which float16 and bfloat16 widen to), double, and int64_t (which every integer widens to).
template <class T>
struct sum_operation {
  using value = T;
  static constexpr int unit_exponent = limb_scale<T>::format().unit_exponent();
  static constexpr int precision = limb_scale<T>::format().precision();
  static constexpr int full_range = limb_scale<T>::full_range;

  static SAMEBITS_INLINE value take(const job& work, uint64_t bits, const element_context& where) {
    return take_single(work,
                       work.values.take == transform::add ? pair_sum_bits(work, bits, where.place) : bits);
  }

  static SAMEBITS_INLINE value take_single(const job& work, uint64_t bits) {
    if constexpr (std::is_same_v<T, float>) {
      return widen_float(bits, work.values.source.type);
    } else {
      if (work.values.take != transform::square) return bit_cast<double>(bits);
      const double root = to_double(bits, work.values.source.type);
      // The added zero keeps the product from fusing with whatever is done to it next.
      return multiply_then_add(root, root, 0.0);
    }
  }

  static SAMEBITS_INLINE float_parts parts_of(T number) {
    return take_apart(bit_cast<typename limb_scale<T>::bits>(number), limb_scale<T>::format());
  }
};

// For a sum of fewer than 2^31 integers.
SAMEBITS_INLINE term<int64_t> integer_term(int128_t sum) {
  return {0, static_cast<uint32_t>(sum), static_cast<int64_t>(sum >> limb_bits)};
}

template <>
struct sum_operation<int64_t> {
  using value = int64_t;
  static constexpr int unit_exponent = 0;
  static constexpr int precision = 64;
  static constexpr int full_range = 4;

  static SAMEBITS_INLINE value take(const job& work, uint64_t bits, const element_context& where) {
    if (work.values.take == transform::add)
      return static_cast<int64_t>(pair_sum_bits(work, bits, where.place));
    return take_single(work, bits);
  }

  static SAMEBITS_INLINE value take_single(const job& work, uint64_t bits) {
    return widen_integer(bits, work.values.source.type);
  }

  static SAMEBITS_INLINE int128_t exactly(int64_t number, bool is_unsigned) {
    return is_unsigned ? int128_t{static_cast<uint64_t>(number)} : int128_t{number};
  }

  static SAMEBITS_INLINE term<int64_t> term_of(int64_t number, bool is_unsigned) {
    return integer_term(exactly(number, is_unsigned));
  }
};

// For uint32_t and uint64_t words, which combine as work.values.code.how says.
template <class Word>
struct fold_operation {
  using value = Word;

  static SAMEBITS_INLINE value take(const job& work, uint64_t bits, const element_context& where) {
    const job_values& values = work.values;
    if (values.source.type == dtype::boolean) bits = bits != 0 ? 1 : 0;
    if constexpr (sizeof(Word) == 4) {
      return values.code.encode(static_cast<Word>(bits));
    } else {
      if (values.take == transform::limb_mask) return limb_bit(bits, values.source.type);
      const uint64_t word = values.code.encode(bits);
      const uint64_t position = ~static_cast<uint64_t>(where.place.along);
      if (values.take == transform::value_and_position) return word << 32 | static_cast<uint32_t>(position);
      if (values.take == transform::position_of_winner)
        return word == values.winners[where.bin] ? position : 0;
      return word;
    }
  }

 private:
  static SAMEBITS_INLINE uint64_t limb_bit(uint64_t bits, dtype type) {
    const float_parts parts = type == dtype::float64
                                  ? take_apart(bits, float64_format())
                                  : sum_operation<float>::parts_of(widen_float(bits, type));
    return parts.mantissa != 0 ? uint64_t{1} << (parts.position / limb_bits) : 0;
  }
};

template <class Operation>
concept is_count = std::is_same_v<Operation, count_operation>;
template <class Operation>
concept is_sum = std::is_same_v<Operation, sum_operation<typename Operation::value>>;
template <class Operation>
concept is_float_sum = is_sum<Operation> && std::is_floating_point_v<typename Operation::value>;
template <class Operation>
concept is_fold = std::is_same_v<Operation, fold_operation<typename Operation::value>>;

// Operation::take for a job that has no addend, which needs less code and fewer registers.
template <class Operation>
SAMEBITS_INLINE typename Operation::value take_single(const job& work, uint64_t bits,
                                                      const element_context& where) {
  if constexpr (is_sum<Operation>) {
    return Operation::take_single(work, bits);
  } else {
    return Operation::take(work, bits, where);
  }
}

// Calls visit(Operation{}) for a family.
template <class Visit>
decltype(auto) with_operation(family bins_of, Visit&& visit) {
  switch (bins_of) {
    case family::float32_sum:
      return visit(sum_operation<float>{});
    case family::float64_sum:
      return visit(sum_operation<double>{});
    case family::integer_sum:
      return visit(sum_operation<int64_t>{});
    case family::fold32:
      return visit(fold_operation<uint32_t>{});
    case family::fold64:
      return visit(fold_operation<uint64_t>{});
    default:
      return visit(count_operation{});
  }
}

// The table that holds any totals of this operation.
template <class Operation>
SAMEBITS_INLINE table_layout full_layout(bool counted) {
  if constexpr (is_sum<Operation>) {
    return {{0, Operation::full_range}, false, counted};
  } else {
    return {{}, is_fold<Operation>, counted || is_count<Operation>};
  }
}

}  // namespace samebits::detail

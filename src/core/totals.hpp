// What bins are made of. Every total is one of seven kinds, and a strategy is compiled once for each kind
// that it takes.
#pragma once

#include "core/product_format.hpp"
#include "core/terms/fold_code.hpp"
#include "core/terms/terms.hpp"
#include "samebits/detail/reductions.hpp"

namespace samebits::detail {

enum class total_kind : std::uint8_t {
  count,
  float32_sum,
  float64_sum,
  integer_sum,
  fold32,
  fold64,
  product_sum
};

SAMEBITS_INLINE constexpr bool sums_floats(total_kind kind) {
  return kind == total_kind::float32_sum || kind == total_kind::float64_sum;
}
SAMEBITS_INLINE constexpr bool sums(total_kind kind) {
  return sums_floats(kind) || kind == total_kind::integer_sum;
}
SAMEBITS_INLINE constexpr bool folds(total_kind kind) {
  return kind == total_kind::fold32 || kind == total_kind::fold64;
}

struct job_total {
  total_kind kind = total_kind::count;
  term_kind term = term_kind::value;
  // Each bin also counts its elements. Never set for a count.
  bool counted = false;
  fold_code code{};
  product_format products{};
};

inline job_total total_for(total_of what, dtype values) {
  const auto fold_of = [&](fold how, bool reversed) {
    return job_total{.kind = size_of(values) <= 4 ? total_kind::fold32 : total_kind::fold64,
                     .code = make_fold_code(how, reversed, values)};
  };
  const auto first_of = [&](bool reversed) {
    job_total total = fold_of(fold::max, reversed);
    total.code.position_bits = 32;
    return job_total{total_kind::fold64, term_kind::value_and_position, false, total.code};
  };
  switch (what) {
    case total_of::squares:
    case total_of::products:
      return {total_kind::product_sum, what == total_of::squares ? term_kind::square : term_kind::product,
              true};
    case total_of::sum:
      if (!is_float(values)) return {total_kind::integer_sum};
      return {values == dtype::float64 ? total_kind::float64_sum : total_kind::float32_sum};
    case total_of::least:
    case total_of::greatest:
      return fold_of(fold::max, what == total_of::least);
    case total_of::first_least:
    case total_of::first_greatest:
      return first_of(what == total_of::first_least);
    case total_of::bits_in_all:
    case total_of::bits_in_any:
      return fold_of(fold::bit_or, what == total_of::bits_in_all);
    case total_of::bits_in_odd_many:
      return fold_of(fold::bit_xor, false);
    case total_of::nothing:
    case total_of::weights:
    case total_of::count:
      break;
  }
  return {};
}

// The first total of a spec decides the kind, and the others are kept beside it.
inline job_total total_for(const reduction_spec& spec, dtype values, dtype factors) {
  job_total total = total_for(spec.totals[0], values);
  total.counted |= spec.reads_values() && spec.keeps(total_of::count);
  total.products = {values, factors, spec.keeps(total_of::sum) || spec.keeps(total_of::weights)};
  return total;
}

// The kinds as types, each with the `value` that a term has on its way to a bin.

struct no_value {};

struct count_total {
  using value = no_value;
};

// For float (which float16 and bfloat16 widen to), double, and int64_t (which every integer widens to).
template <class T>
struct sum_total {
  using value = T;
  static constexpr int unit_exponent = limb_scale<T>::format().unit_exponent();
  static constexpr int precision = limb_scale<T>::format().precision();
  static constexpr int full_range = limb_scale<T>::full_range;

  static SAMEBITS_INLINE float_parts parts_of(T number) {
    return take_apart(bit_cast<typename limb_scale<T>::bits>(number), limb_scale<T>::format());
  }
};

// For a sum of fewer than 2^31 integers.
SAMEBITS_INLINE term<int64_t> integer_term(int128_t sum) {
  return {0, static_cast<uint32_t>(sum), static_cast<int64_t>(sum >> limb_bits)};
}

template <>
struct sum_total<int64_t> {
  using value = int64_t;
  static constexpr int unit_exponent = 0;
  static constexpr int precision = 64;
  static constexpr int full_range = 4;

  static SAMEBITS_INLINE int128_t exactly(int64_t number, bool is_unsigned) {
    return is_unsigned ? int128_t{static_cast<uint64_t>(number)} : int128_t{number};
  }

  static SAMEBITS_INLINE term<int64_t> term_of(int64_t number, bool is_unsigned) {
    return integer_term(exactly(number, is_unsigned));
  }
};

// For uint32_t and uint64_t words, which combine as the total's code says.
template <class Word>
struct fold_total {
  using value = Word;
};

struct product_bits {
  uint64_t value;
  uint64_t factor;
};

struct product_total {
  using value = product_bits;
};

template <class Total>
concept is_product = std::is_base_of_v<product_total, Total>;
template <class Total>
concept is_count = std::is_same_v<Total, count_total>;
template <class Total>
concept is_sum = std::is_same_v<Total, sum_total<typename Total::value>>;
template <class Total>
concept is_float_sum = is_sum<Total> && std::is_floating_point_v<typename Total::value>;
template <class Total>
concept is_fold = std::is_same_v<Total, fold_total<typename Total::value>>;

// Calls visit(Total{}) for any kind but product_sum, which fewer strategies take.
template <class Visit>
decltype(auto) with_total(total_kind kind, Visit&& visit) {
  switch (kind) {
    case total_kind::float32_sum:
      return visit(sum_total<float>{});
    case total_kind::float64_sum:
      return visit(sum_total<double>{});
    case total_kind::integer_sum:
      return visit(sum_total<int64_t>{});
    case total_kind::fold32:
      return visit(fold_total<uint32_t>{});
    case total_kind::fold64:
      return visit(fold_total<uint64_t>{});
    default:
      return visit(count_total{});
  }
}

// The table that holds any totals of a kind.
template <class Total>
SAMEBITS_INLINE table_layout full_layout(bool counted) {
  if constexpr (is_sum<Total>) {
    return {{0, Total::full_range}, false, counted};
  } else {
    return {{}, is_fold<Total>, counted || is_count<Total>};
  }
}

inline table_layout full_layout(const job_total& total) {
  if (total.kind == total_kind::product_sum) return total.products.layout();
  return with_total(total.kind, [&]<class Total>(Total) { return full_layout<Total>(total.counted); });
}

// A sum's limbs count units of 2^this.
SAMEBITS_INLINE constexpr int unit_exponent_of(total_kind kind) {
  if (kind == total_kind::float32_sum) return float32_format().unit_exponent();
  return kind == total_kind::float64_sum ? float64_format().unit_exponent() : 0;
}

// The bytes of a term's `value`.
inline int term_bytes(total_kind kind) {
  return with_total(kind, []<class Total>(Total) {
    return is_count<Total> ? 0 : static_cast<int>(sizeof(typename Total::value));
  });
}

}  // namespace samebits::detail

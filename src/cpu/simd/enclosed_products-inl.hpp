// Enclosed sums of products, and of their factors. docs/numerics.md proves the bounds.
#include "core/finish/product_formulas.hpp"
#include "cpu/simd/enclosed_lines-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

// Two policies add a vector of values times factors. Each then gives the enclosures of every lane, or of all
// lanes together. They are told how many terms those have, and the most additions that one has gone through.
template <class D>
struct enclosed_products {
  enclosed<D> products;
  enclosed<D> factors;
};

// For any values and factors.
template <class Real, bool SumsFactors>
struct compensated_products {
  using real = Real;
  static constexpr int ways = 2;
  static constexpr bool sums_factors = SumsFactors;
  static constexpr bool is_plain = false;

  HWY_INLINE compensated_products() : sums{enclosed<doubles>::zero(), enclosed<doubles>::zero()} {}

  HWY_INLINE void add(hn::Vec<doubles> values, hn::Vec<doubles> factors) {
    sums.products.template add_product<Real>(values, factors);
    if constexpr (SumsFactors) sums.factors.add_quickly(factors);
  }

  HWY_INLINE void merge(const compensated_products& other) {
    sums.products.merge(other.sums.products);
    sums.factors.merge(other.sums.factors);
  }

  HWY_INLINE enclosed_products<doubles> each_lane(int /*terms*/, int /*depth*/) const { return sums; }
  HWY_INLINE enclosed_products<one_double> all_lanes(int /*terms*/, int /*depth*/) const {
    return {merge_lanes(sums.products), merge_lanes(sums.factors)};
  }

  enclosed_products<doubles> sums;
};

// For squares of float32, which float64 holds exactly. Plain sums of those take a fifth of the operations,
// and settle nearly every result of up to 32 bits.
template <bool SumsFactors>
struct plain_squares {
  using real = float;
  static constexpr int ways = 4;
  static constexpr bool sums_factors = SumsFactors;
  static constexpr bool is_plain = true;

  HWY_INLINE plain_squares() : squares(hn::Zero(doubles{})), sum(hn::Zero(doubles{})) {}

  HWY_INLINE void add(hn::Vec<doubles> values, hn::Vec<doubles> /*factors*/) {
    squares = hn::MulAdd(values, values, squares);
    sum = hn::Add(sum, values);
  }

  HWY_INLINE void merge(const plain_squares& other) {
    squares = hn::Add(squares, other.squares);
    sum = hn::Add(sum, other.sum);
  }

  HWY_INLINE auto each_lane(int terms, int depth) const {
    return enclose(doubles{}, squares, sum, terms, depth);
  }
  HWY_INLINE auto all_lanes(int terms, int depth) const {
    return enclose(one_double{}, sum_of_lanes(squares), sum_of_lanes(sum), terms, depth);
  }

  // Each addition loses at most 2^-53 of the sum of the magnitudes. For the values, the Cauchy-Schwarz
  // inequality bounds that sum.
  template <class D>
  static HWY_INLINE enclosed_products<D> enclose(D d, hn::Vec<D> squares, hn::Vec<D> sum, int terms,
                                                 int depth) {
    const auto share = hn::Set(d, 0x1p-53 * depth);
    const auto magnitudes = hn::Sqrt(hn::Mul(squares, hn::Set(d, static_cast<double>(terms))));
    return {{squares, hn::Zero(d), hn::Mul(squares, share)}, {sum, hn::Zero(d), hn::Mul(magnitudes, share)}};
  }

  hn::Vec<doubles> squares;
  hn::Vec<doubles> sum;
};

template <class Visit>
HWY_INLINE void with_policy(product_adding how, const Visit& visit) {
  const auto with_factors = [&]<bool SumsFactors>() HWY_ATTR {
    if (how.is_plain) return visit.template operator()<plain_squares<SumsFactors>>();
    if (how.real == dtype::float32)
      return visit.template operator()<compensated_products<float, SumsFactors>>();
    visit.template operator()<compensated_products<double, SumsFactors>>();
  };
  how.sums_factors ? with_factors.template operator()<true>() : with_factors.template operator()<false>();
}

template <class Policy, int Vectors>
HWY_INLINE void add_product_columns(const column_sums& products, const column_sums& factors, int column,
                                    int first_new) {
  using real = typename Policy::real;
  const row_block& block = products.block;
  Policy sums[Vectors];
  for (int row = 0; row < block.count; ++row) {
    const real* const values = products.row<real>(row) + column;
    const real* const weights = reinterpret_cast<const real*>(block.factors[row]) + column;
    for (int at = 0; at < Vectors; ++at) {
      const int first = at * double_lanes;
      if (first * sizeof(real) % cache_line == 0) {
        prefetch(values + first, block.ahead[row]);
        if (!Policy::is_plain) prefetch(weights + first, block.factors_ahead[row]);
      }
      sums[at].add(load_doubles(values + first), load_doubles(weights + first));
    }
  }
#pragma GCC unroll 4
  for (int at = 0; at < Vectors; ++at) {
    const enclosed_products<doubles> part = sums[at].each_lane(block.count, block.count);
    products.join<!Policy::is_plain>(part.products, column + at * double_lanes, first_new);
    if (Policy::sums_factors)
      factors.join<!Policy::is_plain>(part.factors, column + at * double_lanes, first_new);
  }
}

inline void add_product_rows(const row_block& block, product_adding how, bool is_first,
                             const product_sums& sums) {
  const column_sums products{block, is_first, sums.products};
  const column_sums factors{block, is_first, sums.factors};
  with_policy(how, [&]<class Policy>() HWY_ATTR {
    for_each_column_group<Policy::ways, double_lanes>(
        block.width, [&](auto vectors, int column, int first_new) SAMEBITS_SIMD_LAMBDA {
          add_product_columns<Policy, decltype(vectors)::value>(products, factors, column, first_new);
        });
  });
}

template <class Policy, class Real = typename Policy::real>
HWY_INLINE enclosed_products<one_double> sum_product_line(const Real* values, const Real* factors,
                                                          int length) {
  constexpr int ways = Policy::ways;
  constexpr int turn_bytes = ways * double_lanes * sizeof(Real);
  Policy sums[ways];
  for_each_vector_of<ways, hn::Rebind<Real, doubles>>(
      values, length,
      [&](int way, auto value, auto factor)
          SAMEBITS_SIMD_LAMBDA { sums[way].add(as_doubles(value), as_doubles(factor)); },
      [&](int at) SAMEBITS_SIMD_LAMBDA {
        fetch_after<turn_bytes>(values + at);
        if (!Policy::is_plain) fetch_after<turn_bytes>(factors + at);
      },
      factors);
  for (int way = 1; way < ways; ++way) sums[0].merge(sums[way]);
  // After the full turns come the last few vectors, the merging of the ways, and that of the lanes.
  return sums[0].all_lanes(length, length / (ways * double_lanes) + 2 * ways + double_lanes);
}

inline void add_product_lines(const line_block& block, product_adding how, const product_sums& sums) {
  with_policy(how, [&]<class Policy>() HWY_ATTR {
    using real = typename Policy::real;
    for (int line = 0; line < block.count; ++line) {
      const auto part = sum_product_line<Policy>(
          reinterpret_cast<const real*>(block.first + line * block.stride),
          reinterpret_cast<const real*>(block.first_factor + line * block.factor_stride), block.length);
      part.products.merge_into(sums.products + line);
      if (Policy::sums_factors) part.factors.merge_into(sums.factors + line);
    }
  });
}

// One step adds value * factor in lane 0 of an entry, and 1 * factor in lane 1.
template <class Real>
HWY_INLINE void add_to_entry(product_entry& entry, double value, double factor) {
  using pair = hn::CappedTag<double, 2>;
  for (std::size_t lane = 0; lane < 2; lane += hn::MaxLanes(pair{})) {
    const enclosed_sums place{entry.high + lane, entry.low + lane, entry.lost + lane};
    auto total = enclosed<pair>::load(place);
    total.template add_product<Real>(
        hn::IfThenElse(hn::FirstN(pair{}, 1 - lane), hn::Set(pair{}, value), hn::Set(pair{}, 1.0)),
        hn::Set(pair{}, factor));
    total.store(place);
  }
  ++entry.count;
}

inline void add_products_to_entries(const entry_update& given, const void* values, const void* factors,
                                    dtype real) {
  with_reals(values, real, [update = given, factors]<class Real>(const Real* value) HWY_ATTR {
    auto* const table = reinterpret_cast<product_entry*>(update.table);
    const auto* factor = static_cast<const Real*>(factors);
    for (int row = 0; row < update.rows; ++row, value += update.width, factor += update.width) {
      __builtin_prefetch(table + update.entries[smaller(row + cpu_tuned.elements_ahead, update.rows - 1)]);
      product_entry* const first = table + update.entries[row];
      if (update.width == 1) {
        add_to_entry<Real>(*first, *value, *factor);
      } else if (update.entries[row] != update.spare_entry) {
        for (int at = 0; at < update.width; ++at) add_to_entry<Real>(first[at], value[at], factor[at]);
      }
    }
  });
}

// Plain sums are known to less than float64's precision, so their formulas need no more than that.
HWY_INLINE ball plain_variance(const product_sums& sums, int at, double count, double divisor) {
  const double scaled = count * (sums.products.high[at] + sums.products.low[at]);
  const double sum = sums.factors.high[at] + sums.factors.low[at];
  const double doubt = 2 * sums.factors.lost[at];
  const double radius =
      2 * count * sums.products.lost[at] + (2 * fabs(sum) + doubt) * doubt + 0x1p-50 * (scaled + sum * sum);
  const double reciprocal = 1 / divisor;
  return {(scaled - sum * sum) * reciprocal, 0, radius * reciprocal};
}

HWY_INLINE ball plain_root(const ball& square) {
  const double root = sqrt(square.high);
  return {root, 0, square.radius / root + 0x1p-52 * root};
}

// The loops are plain C++ over src/core's balls, so that neighbouring bins share vectors where they can.
inline void enclose_results(const job_finish& finish, const product_sums& given, bin_counts counts, int size,
                            enclosed_sums results) {
  const product_sums sums = given;
  const int64_t ddof = finish.out.ddof;
  std::array<uint64_t, group_bins> alike;
  if (counts.each == nullptr) std::fill_n(alike.begin(), size, counts.all);
  const uint64_t* const each = counts.each != nullptr ? counts.each : alike.data();
  const auto enclose_all = [&](const auto& formula, uint64_t most_count) SAMEBITS_SIMD_LAMBDA {
#pragma GCC ivdep
    for (int at = 0; at < size; ++at) {
      const double count = static_cast<int32_t>(each[at]);
      const ball result = formula(at, count, count * (count - static_cast<double>(ddof)));
      const bool is_ordinary = is_finite(sums.products.high[at]) &
                               (fabs(result.high) + result.reach() < least_huge) &
                               (static_cast<int64_t>(each[at]) > ddof) & (each[at] < most_count);
      results.high[at] = is_ordinary ? result.high : 0;
      results.low[at] = is_ordinary ? result.low : 0;
      results.lost[at] = is_ordinary ? result.radius : each[at] == 0 ? 0 : HUGE_VAL;
    }
  };
  // Float64 holds the product of two counts below 2^26.
  const auto enclose_spreads = [&](const auto& variance, const auto& root) SAMEBITS_SIMD_LAMBDA {
    if (finish.kind == finish_kind::variance) return enclose_all(variance, 1 << 26);
    enclose_all([&](auto... bin) SAMEBITS_SIMD_LAMBDA { return root(variance(bin...)); }, 1 << 26);
  };
  if (finish.kind == finish_kind::round) {
    enclose_all([&](int at, double, double) SAMEBITS_SIMD_LAMBDA { return sums.bin(at, 0).products; },
                UINT64_MAX);
  } else if (!is_spread(finish.kind)) {
    enclose_all([&](int at, double, double)
                    SAMEBITS_SIMD_LAMBDA { return enclosed_result(finish, sums.bin(at, each[at])); },
                UINT64_MAX);
  } else if (sums.is_plain) {
    enclose_spreads([&](auto... bin) SAMEBITS_SIMD_LAMBDA { return plain_variance(sums, bin...); },
                    [](const ball& square) SAMEBITS_SIMD_LAMBDA { return plain_root(square); });
  } else {
    enclose_spreads(
        [&](int at, double count, double divisor) SAMEBITS_SIMD_LAMBDA {
          const enclosed_bin totals = sums.bin(at, 0);
          return divided(spread_of(count, totals.factors, totals.products), divisor);
        },
        [](const ball& square) SAMEBITS_SIMD_LAMBDA { return square_root(square); });
  }
  enclosed<doubles>::zero().store(results + size);
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

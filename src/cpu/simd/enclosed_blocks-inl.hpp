// Sums of blocks of floats. A few plain additions give each block's sum, and the range of its magnitudes says
// whether that is exact, or else how much it may have lost. NaN and infinities pass through as they are.
#include "cpu/simd/enclosed_sums-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

// The greatest magnitude in each lane, and the least that is not zero, as far as their exponents go.
template <class Real>
class magnitudes {
 public:
  using reals = hn::ScalableTag<Real>;

  HWY_INLINE magnitudes() : greatest_(hn::Zero(parts{})), least_(hn::Not(hn::Zero(parts{}))) {}

  HWY_INLINE void see(hn::Vec<reals> values) {
    const auto magnitude = hn::BitCast(bits{}, hn::Abs(values));
    greatest_ = hn::Max(greatest_, hn::BitCast(parts{}, magnitude));
    least_ = hn::Min(least_, hn::BitCast(parts{}, hn::Sub(magnitude, hn::Set(bits{}, 1))));
  }

  // Powers of two, or 0 for a subnormal. All magnitudes are below twice the top. The top of NaN or an
  // infinity is infinite, and so is the bottom of zeros.
  HWY_INLINE hn::Vec<reals> top() const { return power_below(greatest_); }
  HWY_INLINE hn::Vec<reals> bottom() const { return power_below(least_); }

 private:
  using bits = hn::RebindToUnsigned<reals>;
  // Few processors compare 64-bit lanes quickly, and the exponent lies in their upper halves.
  using parts = hn::Repartition<std::conditional_t<(double_lanes > 1), uint32_t, hn::TFromD<bits>>, reals>;

  static HWY_INLINE hn::Vec<reals> power_below(hn::Vec<parts> magnitude) {
    return hn::And(hn::BitCast(reals{}, magnitude), hn::Set(reals{}, static_cast<Real>(HUGE_VAL)));
  }

  hn::Vec<parts> greatest_;
  hn::Vec<parts> least_;
};

// For up to 2^Bits float32 that are added in float64.
template <int Bits>
struct float32_rule {
  // The sum is exact if the bottom times this reaches the top.
  static constexpr auto exact_span = static_cast<float>(power_of_two(29 - Bits));
  static constexpr double lost_per_top = power_of_two(2 * Bits - 52);
};

// For up to 2^Bits float64. They are added to a large offset, which rounds them all to one unit, and what
// that rounds off is added apart. This is the extraction of Rump, Ogita and Oishi.
template <int Bits>
struct float64_rule {
  static constexpr double offset_per_top = 1.5 * power_of_two(Bits + 2);
  static constexpr double least_bottom_per_top = power_of_two(2 * Bits - 50);
  static constexpr double lost_per_top = power_of_two(3 * Bits - 103);
};

// Between these limits, a top times any of the rule's constants is normal and finite.
HWY_INLINE hn::Vec<doubles> usable_top(hn::Vec<doubles> top) {
  return hn::Min(hn::Max(top, hn::Set(doubles{}, 0x1p-900)), hn::Set(doubles{}, least_huge));
}

// A block's rows, and the sums that their columns join.
struct column_sums {
  const row_block& block;
  bool is_first;
  enclosed_sums sums;

  template <class Real>
  HWY_INLINE const Real* row(int number) const {
    return reinterpret_cast<const Real*>(block.rows[number]);
  }

  // Columns before `first_new` have taken this block already.
  template <bool HasLow>
  HWY_INLINE void join(enclosed<doubles> part, int column, int first_new) const {
    if (is_first) return part.store(sums + column);
    if (HWY_UNLIKELY(column < first_new)) {
      const auto taken = hn::FirstN(doubles{}, smaller(first_new - column, double_lanes));
      part = {hn::IfThenZeroElse(taken, part.high), hn::IfThenZeroElse(taken, part.low),
              hn::IfThenZeroElse(taken, part.lost)};
    }
    part.merge_into<HasLow>(sums + column);
  }
};

// These add `Vectors` vectors of columns, and return whether a value was huge.
template <int Vectors>
HWY_INLINE bool add_columns(const column_sums& to, int column, int first_new, float /*type*/) {
  using rule = float32_rule<row_block::most_row_bits>;
  const hn::ScalableTag<float> d;
  constexpr int lanes = hn::MaxLanes(d);
  constexpr int halves = Vectors * lanes / double_lanes;
  magnitudes<float> range[Vectors];
  hn::Vec<doubles> sums[halves];
  for (auto& sum : sums) sum = hn::Zero(doubles{});
  for (int row = 0; row < to.block.count; ++row) {
    const float* const values = to.row<float>(row) + column;
    for (int at = 0; at < Vectors * lanes * 4; at += cache_line) prefetch(values, to.block.ahead[row] + at);
    for (int at = 0; at < Vectors; ++at) range[at].see(hn::LoadU(d, values + at * lanes));
    for (int at = 0; at < halves; ++at)
      sums[at] = hn::Add(sums[at], load_doubles(values + at * double_lanes));
  }
  HWY_ALIGN float inexact_tops[Vectors * lanes];
  for (int at = 0; at < Vectors; ++at) {
    // A subnormal's bottom is 0, though it has the unit of the least normal number.
    const auto bottom = hn::Max(range[at].bottom(), hn::Set(d, 0x1p-126F));
    const auto is_exact = hn::Ge(hn::Mul(bottom, hn::Set(d, rule::exact_span)), range[at].top());
    hn::Store(hn::IfThenZeroElse(is_exact, range[at].top()), d, inexact_tops + at * lanes);
  }
#pragma GCC unroll 4
  for (int at = 0; at < halves; ++at) {
    const auto lost =
        hn::Mul(load_doubles(inexact_tops + at * double_lanes), hn::Set(doubles{}, rule::lost_per_top));
    to.join<false>({sums[at], hn::Zero(doubles{}), lost}, column + at * double_lanes, first_new);
  }
  return false;
}

template <int Vectors>
HWY_INLINE bool add_columns(const column_sums& to, int column, int first_new, double /*type*/) {
  using rule = float64_rule<row_block::most_row_bits>;
  const doubles d;
  const auto for_each_vector = [&](const auto& visit) SAMEBITS_SIMD_LAMBDA {
    for (int row = 0; row < to.block.count; ++row) {
      const double* const values = to.row<double>(row) + column;
      for (int at = 0; at < Vectors; ++at) visit(row, at, values + at * double_lanes);
    }
  };
  magnitudes<double> range[Vectors];
  for_each_vector([&](int /*row*/, int at, const double* values)
                      SAMEBITS_SIMD_LAMBDA { range[at].see(load_doubles(values)); });

  hn::Vec<doubles> offsets[Vectors];
  // Without the braces, GCC calls a constructor that it has not compiled for NEON.
  enclosed<doubles> parts[Vectors] = {};
  auto highest = hn::Zero(d);
  for (int at = 0; at < Vectors; ++at) {
    const auto top = usable_top(range[at].top());
    const auto is_exact = hn::Ge(range[at].bottom(), hn::Mul(top, hn::Set(d, rule::least_bottom_per_top)));
    offsets[at] = hn::Mul(top, hn::Set(d, rule::offset_per_top));
    parts[at] = {offsets[at], hn::Zero(d),
                 hn::IfThenZeroElse(is_exact, hn::Mul(top, hn::Set(d, rule::lost_per_top)))};
    highest = hn::Max(highest, top);
  }
  for_each_vector([&](int row, int at, const double* values) SAMEBITS_SIMD_LAMBDA {
    if (at * double_lanes % 8 == 0) prefetch(values, to.block.ahead[row]);
    add_to_offset(load_doubles(values), parts[at].high, parts[at].low);
  });
#pragma GCC unroll 4
  for (int at = 0; at < Vectors; ++at) {
    parts[at].high = hn::Sub(parts[at].high, offsets[at]);
    to.join<true>(parts[at], column + at * double_lanes, first_new);
  }

  if (HWY_LIKELY(hn::AllTrue(d, hn::Lt(highest, hn::Set(d, least_huge))))) return false;
  auto any = hn::FirstN(d, 0);
  for_each_vector([&](int /*row*/, int /*at*/, const double* values)
                      SAMEBITS_SIMD_LAMBDA { any = hn::Or(any, is_huge(load_doubles(values))); });
  return !hn::AllFalse(d, any);
}

// Calls add(vectors, column, first_new) for groups of columns that cover the width: `Vectors` vectors of them
// while those last, and then one. The last overlaps the one before it.
template <int Vectors, int Lanes, class Add>
HWY_INLINE void for_each_column_group(int width, const Add& add) {
  int column = 0;
  for (; column + Vectors * Lanes <= width; column += Vectors * Lanes)
    add(std::integral_constant<int, Vectors>{}, column, 0);
  for (; column < width; column += Lanes)
    add(std::integral_constant<int, 1>{}, smaller(column, width - Lanes), column);
}

template <class Real>
HWY_NOINLINE bool add_rows_of(const row_block& block, bool is_first, enclosed_sums sums) {
  const column_sums to{block, is_first, sums};
  bool any_huge = false;
  for_each_column_group<sizeof(Real) / 2, HWY_LANES(Real)>(
      block.width, [&](auto vectors, int column, int first_new) SAMEBITS_SIMD_LAMBDA {
        any_huge |= add_columns<decltype(vectors)::value>(to, column, first_new, Real{});
      });
  return any_huge;
}

inline bool add_float_rows(const row_block& block, dtype type, bool is_first, enclosed_sums sums) {
  return type == dtype::float32 ? add_rows_of<float>(block, is_first, sums)
                                : add_rows_of<double>(block, is_first, sums);
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

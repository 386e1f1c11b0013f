// Sums of blocks of floats. A few plain additions give each block's sum, and the range of its magnitudes says
// whether that is exact, or else how much it may have lost. NaN and infinities pass through as they are.
#if defined(SAMEBITS_SIMD_ENCLOSED_BLOCKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMEBITS_SIMD_ENCLOSED_BLOCKS_INL
#undef SAMEBITS_SIMD_ENCLOSED_BLOCKS_INL
#else
#define SAMEBITS_SIMD_ENCLOSED_BLOCKS_INL
#endif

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

constexpr double two_to(int exponent) { return std::bit_cast<double>(uint64_t(exponent + 1023) << 52); }

// For up to 2^Bits float32 that are added in float64.
template <int Bits>
struct float32_rule {
  // The sum is exact if the bottom times this reaches the top.
  static constexpr auto exact_span = static_cast<float>(two_to(29 - Bits));
  static constexpr double lost_per_top = two_to(2 * Bits - 52);
};

// For up to 2^Bits float64. They are added to an offset, which rounds them all to one unit, and what that
// rounds off is added apart.
template <int Bits>
struct float64_rule {
  static constexpr double offset_per_top = 1.5 * two_to(Bits + 2);
  static constexpr double least_bottom_per_top = two_to(2 * Bits - 50);
  static constexpr double lost_per_top = two_to(3 * Bits - 103);
};

// These keep every product of a top normal and finite.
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
    auto total = enclosed<doubles>::load(sums + column);
    total.template merge<HasLow>(part);
    total.store(sums + column);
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

template <class Real>
HWY_NOINLINE bool add_rows_of(const row_block& block, bool is_first, enclosed_sums sums) {
  constexpr int lanes = HWY_LANES(Real);
  constexpr int vectors = sizeof(Real) / 2;
  const column_sums to{block, is_first, sums};
  const int width = block.width;
  bool any_huge = false;
  int column = 0;
  for (; column + vectors * lanes <= width; column += vectors * lanes)
    any_huge |= add_columns<vectors>(to, column, 0, Real{});
  for (; column < width; column += lanes)
    any_huge |= add_columns<1>(to, smaller(column, width - lanes), column, Real{});
  return any_huge;
}

inline bool add_float_rows(const row_block& block, dtype type, bool is_first, enclosed_sums sums) {
  return type == dtype::float32 ? add_rows_of<float>(block, is_first, sums)
                                : add_rows_of<double>(block, is_first, sums);
}

inline constexpr int run_bits = 10;

// Calls visit(number, vector) for a run's vectors, numbered from 0 to Ways - 1 in turn, with zeros to fill
// the last. Calls each_turn(position) before each full turn.
template <int Ways, class Real, class Visit, class Turn>
HWY_INLINE void for_each_vector_of(const Real* values, int count, const Visit& visit, const Turn& each_turn) {
  const hn::ScalableTag<Real> d;
  constexpr int lanes = hn::MaxLanes(d);
  int at = 0;
  for (; at + Ways * lanes <= count; at += Ways * lanes) {
    each_turn(at);
    for (int way = 0; way < Ways; ++way) visit(way, hn::LoadU(d, values + at + way * lanes));
  }
  for (; at + lanes <= count; at += lanes) visit(0, hn::LoadU(d, values + at));
  if (at == count) return;
  if (HWY_LIKELY(count >= lanes)) {
    const auto seen = hn::FirstN(d, at + lanes - count);
    return visit(Ways - 1, hn::IfThenZeroElse(seen, hn::LoadU(d, values + count - lanes)));
  }
  HWY_ALIGN Real padded[lanes] = {};
  std::memcpy(padded, values, count * sizeof(Real));
  visit(0, hn::Load(d, padded));
}

HWY_INLINE hn::Vec<one_double> sum_of_lanes(hn::Vec<doubles> lanes) {
  return hn::Set(one_double{}, hn::GetLane(hn::SumOfLanes(doubles{}, lanes)));
}

template <class Floats>
HWY_INLINE void add_widened(Floats values, hn::Vec<doubles>* sums) {
  if constexpr (double_lanes == 1) {
    sums[0] = hn::Add(sums[0], hn::PromoteTo(doubles{}, values));
  } else {
    const hn::Half<hn::DFromV<Floats>> half;
    sums[0] = hn::Add(sums[0], hn::PromoteTo(doubles{}, LowerHalf(half, values)));
    sums[1] = hn::Add(sums[1], hn::PromoteTo(doubles{}, UpperHalf(half, values)));
  }
}

// These add up to 2^run_bits values, and return whether one was huge.
HWY_INLINE bool add_run(const float* values, int count, enclosed<one_double>& total) {
  using rule = float32_rule<run_bits>;
  const hn::ScalableTag<float> d;
  magnitudes<float> range;
  hn::Vec<doubles> sums[4];
  for (auto& sum : sums) sum = hn::Zero(doubles{});
  for_each_vector_of<2>(
      values, count,
      [&](int way, auto vector) SAMEBITS_SIMD_LAMBDA {
        range.see(vector);
        add_widened(vector, sums + 2 * way);
      },
      [&](int at) SAMEBITS_SIMD_LAMBDA { fetch_after<8 * HWY_LANES(float)>(values + at); });
  const auto top = hn::MaxOfLanes(d, range.top());
  const auto bottom = hn::Max(range.bottom(), hn::Set(d, 0x1p-126F));
  const bool is_exact = hn::AllTrue(d, hn::Ge(hn::Mul(bottom, hn::Set(d, rule::exact_span)), top));
  total.merge<false>({sum_of_lanes(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))),
                      hn::Zero(one_double{}),
                      hn::Set(one_double{}, is_exact ? 0 : hn::GetLane(top) * rule::lost_per_top)});
  return false;
}

HWY_INLINE bool add_run(const double* values, int count, enclosed<one_double>& total) {
  using rule = float64_rule<run_bits>;
  const doubles d;
  constexpr int ways = 4;
  // Each pass fetches half of a later run, which keeps memory busy during both.
  const auto fetch_from = [&](int first) SAMEBITS_SIMD_LAMBDA {
    return [=](int at)
               SAMEBITS_SIMD_LAMBDA { fetch_after<4 * ways * double_lanes>(values + first + at / 2); };
  };
  magnitudes<double> range;
  for_each_vector_of<ways>(
      values, count, [&](int /*way*/, auto vector) SAMEBITS_SIMD_LAMBDA { range.see(vector); },
      fetch_from(0));
  const auto top = usable_top(hn::MaxOfLanes(d, range.top()));
  const bool is_exact =
      hn::AllTrue(d, hn::Ge(range.bottom(), hn::Mul(top, hn::Set(d, rule::least_bottom_per_top))));
  const auto offset = hn::Mul(top, hn::Set(d, rule::offset_per_top));

  hn::Vec<doubles> high[ways] = {offset, offset, offset, offset};
  hn::Vec<doubles> low[ways] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  for_each_vector_of<ways>(
      values, count,
      [&](int way, auto vector) SAMEBITS_SIMD_LAMBDA { add_to_offset(vector, high[way], low[way]); },
      fetch_from(count / 2));
  for (auto& sum : high) sum = hn::Sub(sum, offset);
  total.merge({sum_of_lanes(hn::Add(hn::Add(high[0], high[1]), hn::Add(high[2], high[3]))),
               sum_of_lanes(hn::Add(hn::Add(low[0], low[1]), hn::Add(low[2], low[3]))),
               hn::Set(one_double{}, is_exact ? 0 : hn::GetLane(top) * rule::lost_per_top)});
  return hn::GetLane(top) == least_huge && has_huge(values, count);
}

template <class Real>
HWY_NOINLINE bool add_lines_of(const line_block& block, enclosed_sums sums) {
  bool any_huge = false;
  for (int line = 0; line < block.count; ++line) {
    const auto* const values = reinterpret_cast<const Real*>(block.first + line * block.stride);
    auto total = enclosed<one_double>::load(sums + line);
    for (int at = 0; at < block.length; at += 1 << run_bits)
      any_huge |= add_run(values + at, smaller(block.length - at, 1 << run_bits), total);
    total.store(sums + line);
  }
  return any_huge;
}

inline bool add_float_lines(const line_block& block, dtype type, enclosed_sums sums) {
  return type == dtype::float32 ? add_lines_of<float>(block, sums) : add_lines_of<double>(block, sums);
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

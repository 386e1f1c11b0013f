// Sums along lines of floats, a run at a time, with the same bounds as a block of rows has.
#if defined(SAMEBITS_SIMD_ENCLOSED_LINES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMEBITS_SIMD_ENCLOSED_LINES_INL
#undef SAMEBITS_SIMD_ENCLOSED_LINES_INL
#else
#define SAMEBITS_SIMD_ENCLOSED_LINES_INL
#endif

#include "cpu/simd/enclosed_blocks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

inline constexpr int run_bits = 10;
inline constexpr int run_length = 1 << run_bits;

// Calls visit(way, vector) for a run's vectors, whose ways go from 0 to Ways - 1 in turn, with zeros to fill
// the last. Any further runs add a vector each to the call. Calls each_turn(position) before each full turn.
template <int Ways, class Tag = void, class Real, class Visit, class Turn, class... More>
HWY_INLINE void for_each_vector_of(const Real* values, int count, const Visit& visit, const Turn& each_turn,
                                   const More*... more) {
  const std::conditional_t<std::is_void_v<Tag>, hn::ScalableTag<Real>, Tag> d;
  constexpr int lanes = hn::MaxLanes(d);
  int at = 0;
  for (; at + Ways * lanes <= count; at += Ways * lanes) {
    each_turn(at);
    for (int way = 0; way < Ways; ++way)
      visit(way, load_once(d, values + at + way * lanes), load_once(d, more + at + way * lanes)...);
  }
  for (; at + lanes <= count; at += lanes) visit(0, hn::LoadU(d, values + at), hn::LoadU(d, more + at)...);
  if (at == count) return;
  const auto load_rest = [&](const Real* run) SAMEBITS_SIMD_LAMBDA {
    if (HWY_LIKELY(count >= lanes))
      return hn::IfThenZeroElse(hn::FirstN(d, at + lanes - count), hn::LoadU(d, run + count - lanes));
    HWY_ALIGN Real padded[lanes] = {};
    std::memcpy(padded, run, count * sizeof(Real));
    return hn::Load(d, padded);
  };
  visit(Ways - 1, load_rest(values), load_rest(more)...);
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

HWY_INLINE void add_run(const float* values, int count, enclosed<one_double>& total) {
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
}

// A run of float64, added to the offset for a top that none of its values passes.
class offset_run {
 public:
  static constexpr int ways = 4;

  HWY_INLINE explicit offset_run(hn::Vec<doubles> top)
      : top_(top), high_{offset(), offset(), offset(), offset()}, low_{zero(), zero(), zero(), zero()} {}

  HWY_INLINE void add(int way, hn::Vec<doubles> values) { add_to_offset(values, high_[way], low_[way]); }

  HWY_INLINE void join(const magnitudes<double>& range, enclosed<one_double>& total) {
    const doubles d;
    const bool is_exact =
        hn::AllTrue(d, hn::Ge(range.bottom(), hn::Mul(top_, hn::Set(d, rule::least_bottom_per_top))));
    for (auto& sum : high_) sum = hn::Sub(sum, offset());
    total.merge({sum_of_lanes(hn::Add(hn::Add(high_[0], high_[1]), hn::Add(high_[2], high_[3]))),
                 sum_of_lanes(hn::Add(hn::Add(low_[0], low_[1]), hn::Add(low_[2], low_[3]))),
                 hn::Set(one_double{}, is_exact ? 0 : hn::GetLane(top_) * rule::lost_per_top)});
  }

 private:
  using rule = float64_rule<run_bits>;

  static HWY_INLINE hn::Vec<doubles> zero() { return hn::Zero(doubles{}); }
  HWY_INLINE hn::Vec<doubles> offset() const {
    return hn::Mul(top_, hn::Set(doubles{}, rule::offset_per_top));
  }

  hn::Vec<doubles> top_;
  hn::Vec<doubles> high_[ways];
  hn::Vec<doubles> low_[ways];
};

HWY_INLINE hn::Vec<doubles> top_of(const magnitudes<double>& range) {
  return usable_top(hn::MaxOfLanes(doubles{}, range.top()));
}

// Finds the top in one pass, and adds in a second. Returns the top.
HWY_INLINE double add_run(const double* values, int count, enclosed<one_double>& total) {
  constexpr int ways = offset_run::ways;
  // Each pass fetches half of a later run, which keeps memory busy during both.
  const auto fetch_from = [&](int first) SAMEBITS_SIMD_LAMBDA {
    return [=](int at)
               SAMEBITS_SIMD_LAMBDA { fetch_after<4 * ways * double_lanes>(values + first + at / 2); };
  };
  magnitudes<double> range;
  for_each_vector_of<ways>(
      values, count, [&](int /*way*/, auto vector) SAMEBITS_SIMD_LAMBDA { range.see(vector); },
      fetch_from(0));
  const auto top = top_of(range);
  offset_run run(top);
  for_each_vector_of<ways>(
      values, count, [&](int way, auto vector) SAMEBITS_SIMD_LAMBDA { run.add(way, vector); },
      fetch_from(count / 2));
  run.join(range, total);
  return hn::GetLane(top);
}

// Adds in one pass, and keeps the sum only if the run's top proves to be near that of an earlier run.
HWY_INLINE bool try_add_run_like(double earlier_top, const double* values, int count,
                                 enclosed<one_double>& total) {
  constexpr int ways = offset_run::ways;
  constexpr double nearness = cpu_tuned.run_nearness;
  if (earlier_top * nearness >= least_huge) return false;
  magnitudes<double> range;
  offset_run run(hn::Set(doubles{}, earlier_top * nearness));
  for_each_vector_of<ways>(
      values, count,
      [&](int way, auto vector) SAMEBITS_SIMD_LAMBDA {
        range.see(vector);
        run.add(way, vector);
      },
      [&](int at) SAMEBITS_SIMD_LAMBDA { fetch_after<8 * ways * double_lanes>(values + at); });
  const double top = hn::GetLane(top_of(range));
  if (top > earlier_top * nearness || top * nearness < earlier_top) return false;
  run.join(range, total);
  return true;
}

// For a total that is no longer finite, which only other such values can change. Returns whether one was
// huge.
HWY_INLINE bool add_specials(const double* values, int count, enclosed<one_double>& total) {
  constexpr int ways = 4;
  const doubles d;
  hn::Vec<doubles> sums[ways] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  auto any_huge = hn::FirstN(d, 0);
  for_each_vector_of<ways>(
      values, count,
      [&](int way, auto vector) SAMEBITS_SIMD_LAMBDA {
        sums[way] = hn::Add(sums[way], vector);
        any_huge = hn::Or(any_huge, is_huge(vector));
      },
      [&](int at) SAMEBITS_SIMD_LAMBDA { fetch_after<8 * ways * double_lanes>(values + at); });
  total.add(sum_of_lanes(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))));
  return !hn::AllFalse(d, any_huge);
}

// These two return whether a value was huge.
HWY_INLINE bool add_line(const float* values, int length, enclosed<one_double>& total) {
  for (int at = 0; at < length; at += run_length)
    add_run(values + at, smaller(length - at, run_length), total);
  return false;
}

HWY_INLINE bool add_line(const double* values, int length, enclosed<one_double>& total) {
  bool any_huge = false;
  double top = 0;
  // A wrong guess costs a pass, so guessing starts again only once two runs agree.
  bool guesses = false;
  for (int at = 0; at < length; at += run_length) {
    if (!std::isfinite(hn::GetLane(total.high)))
      return add_specials(values + at, length - at, total) || any_huge;
    const int count = smaller(length - at, run_length);
    if (guesses && try_add_run_like(top, values + at, count, total)) continue;
    const double earlier_top = std::exchange(top, add_run(values + at, count, total));
    guesses = at == 0 || top == earlier_top;
    any_huge |= top == least_huge && has_huge(values + at, count);
  }
  return any_huge;
}

template <class Real>
HWY_NOINLINE bool add_lines_of(const line_block& block, enclosed_sums sums) {
  bool any_huge = false;
  for (int line = 0; line < block.count; ++line) {
    auto total = enclosed<one_double>::load(sums + line);
    any_huge |=
        add_line(reinterpret_cast<const Real*>(block.first + line * block.stride), block.length, total);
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

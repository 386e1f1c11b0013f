// Adding to enclosed sums, one value at a time.
#if defined(SAMEBITS_SIMD_ENCLOSED_SUMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMEBITS_SIMD_ENCLOSED_SUMS_INL
#undef SAMEBITS_SIMD_ENCLOSED_SUMS_INL
#else
#define SAMEBITS_SIMD_ENCLOSED_SUMS_INL
#endif

#include "cpu/simd/enclosed_kernels.hpp"
#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

using one_double = hn::CappedTag<double, 1>;
inline constexpr int double_lanes = HWY_LANES(double);

// The two_sum of src/core/bounds, for any number of lanes. Highway's operations cannot be called from code
// that is compiled for no instruction set of its own, so the two cannot be one template.
template <class V>
HWY_INLINE V two_sum(V& total, V term) {
  const V sum = hn::Add(total, term);
  const V taken = hn::Sub(sum, total);
  const V error = hn::Add(hn::Sub(total, hn::Sub(sum, taken)), hn::Sub(term, taken));
  total = sum;
  return error;
}

// from - a * b, rounded once.
template <class D>
HWY_INLINE hn::Vec<D> less_product([[maybe_unused]] D d, hn::Vec<D> from, hn::Vec<D> a, hn::Vec<D> b) {
#if HWY_NATIVE_FMA
  return hn::NegMulAdd(a, b, from);
#else
  HWY_ALIGN double lanes[3][hn::MaxLanes(d)];
  hn::Store(from, d, lanes[0]);
  hn::Store(a, d, lanes[1]);
  hn::Store(b, d, lanes[2]);
  for (std::size_t at = 0; at < hn::MaxLanes(d); ++at)
    lanes[0][at] = std::fma(-lanes[1][at], lanes[2][at], lanes[0][at]);
  return hn::Load(d, lanes[0]);
#endif
}

// Dekker's Fast2Sum. Adds to `high`, which must be 0 or no smaller than the values, and adds what that rounds
// off to `low`.
HWY_INLINE void add_to_offset(hn::Vec<doubles> values, hn::Vec<doubles>& high, hn::Vec<doubles>& low) {
  const auto sum = hn::Add(high, values);
  low = hn::Add(low, hn::Sub(values, hn::Sub(sum, high)));
  high = sum;
}

// Enclosed sums in registers.
template <class D>
struct enclosed {
  hn::Vec<D> high;
  hn::Vec<D> low;
  hn::Vec<D> lost;

  static HWY_INLINE enclosed zero() { return {hn::Zero(D{}), hn::Zero(D{}), hn::Zero(D{})}; }

  static HWY_INLINE enclosed load(enclosed_sums from) {
    return {hn::LoadU(D{}, from.high), hn::LoadU(D{}, from.low), hn::LoadU(D{}, from.lost)};
  }

  HWY_INLINE void store(enclosed_sums to) const {
    hn::StoreU(high, D{}, to.high);
    hn::StoreU(low, D{}, to.low);
    hn::StoreU(lost, D{}, to.lost);
  }

  HWY_INLINE void add_to_low(hn::Vec<D> term) { lost = hn::Add(lost, hn::Abs(two_sum(low, term))); }
  HWY_INLINE void add(hn::Vec<D> term) { add_to_low(two_sum(high, term)); }

  // These three bound what `low` rounds off, where those above measure it. That takes fewer operations, but
  // an exact sum is then no longer known to be exact.
  HWY_INLINE void add_to_low_quickly(hn::Vec<D> term) {
    low = hn::Add(low, term);
    lost = hn::MulAdd(hn::Abs(low), hn::Set(D{}, 0x1p-52), lost);
  }
  HWY_INLINE void add_quickly(hn::Vec<D> term) { add_to_low_quickly(two_sum(high, term)); }

  // Real holds every lane of `a` and `b`. The product of two float32 is exact in float64.
  template <class Real>
  HWY_INLINE void add_product(hn::Vec<D> a, hn::Vec<D> b) {
    const auto product = hn::Mul(a, b);
    const auto dropped = two_sum(high, product);
    add_to_low_quickly(sizeof(Real) == 4 ? dropped : hn::Sub(dropped, less_product(D{}, product, a, b)));
  }

  template <bool HasLow = true>
  HWY_INLINE void merge(const enclosed& other) {
    add(other.high);
    if constexpr (HasLow) add_to_low(other.low);
    lost = hn::Add(lost, other.lost);
  }

  template <bool HasLow = true>
  HWY_INLINE void merge_into(enclosed_sums to) const {
    enclosed total = load(to);
    total.merge<HasLow>(*this);
    total.store(to);
  }
};

template <class D>
HWY_INLINE enclosed<one_double> merge_lanes(const enclosed<D>& sums) {
  if constexpr (hn::MaxLanes(D{}) == 1) {
    return {sums.high, sums.low, sums.lost};
  } else {
    const hn::Half<D> half;
    enclosed<hn::Half<D>> lower{LowerHalf(half, sums.high), LowerHalf(half, sums.low),
                                LowerHalf(half, sums.lost)};
    lower.merge({UpperHalf(half, sums.high), UpperHalf(half, sums.low), UpperHalf(half, sums.lost)});
    return merge_lanes(lower);
  }
}

HWY_INLINE hn::Mask<doubles> is_huge(hn::Vec<doubles> values) {
  const auto magnitude = hn::Abs(values);
  return hn::And(hn::Ge(magnitude, hn::Set(doubles{}, least_huge)),
                 hn::Lt(magnitude, hn::Set(doubles{}, HUGE_VAL)));
}

HWY_INLINE bool has_huge(const float* /*values*/, int /*count*/) { return false; }

HWY_INLINE bool has_huge(const double* values, int count) {
  auto any = hn::FirstN(doubles{}, 0);
  for_each_group<double_lanes>(values, count, 0.0, [&](const double* group, int) SAMEBITS_SIMD_LAMBDA {
    any = hn::Or(any, is_huge(load_doubles(group)));
  });
  return !hn::AllFalse(doubles{}, any);
}

template <class D>
HWY_INLINE void add_in_place(D /*lanes*/, hn::Vec<D> values, enclosed_sums to) {
  auto total = enclosed<D>::load(to);
  total.add(values);
  total.store(to);
}

HWY_INLINE void add_one(double value, enclosed_sums to) {
  add_in_place(one_double{}, hn::Set(one_double{}, value), to);
}

template <class Real>
HWY_INLINE void add_each_of(const Real* values, int count, enclosed_sums sums) {
  int at = 0;
  for (; at + double_lanes <= count; at += double_lanes)
    add_in_place(doubles{}, load_doubles(values + at), sums + at);
  for (; at < count; ++at) add_one(values[at], sums + at);
}

inline bool add_each(const void* values, dtype type, int count, enclosed_sums sums) {
  return with_reals(values, type, [&](const auto* typed) HWY_ATTR {
    add_each_of(typed, count, sums);
    return has_huge(typed, count);
  });
}

inline void add_limbs(const int32_t* limbs, double unit, int count, enclosed_sums sums) {
  double terms[group_bins];
  for (int at = 0; at < count; ++at) terms[at] = limbs[at] * unit;
  add_each_of(terms, count, sums);
}

inline bool add_to_entries(const entry_update& update, const void* values, dtype type, enclosed_sums sums) {
  const uint32_t* const entries = update.entries;
  const int64_t rows = update.rows;
  const int width = update.width;
  return with_reals(values, type, [&](const auto* typed) HWY_ATTR {
    if (width == 1) {
      for (int64_t at = 0; at < rows; ++at) add_one(typed[at], sums + entries[at]);
    } else {
      for (int64_t row = 0; row < rows; ++row) {
        if (entries[row] != update.spare_entry) add_each_of(typed + row * width, width, sums + entries[row]);
      }
    }
    return has_huge(typed, update.rows * width);
  });
}

inline void merge_enclosed(enclosed_sums from, int count, enclosed_sums to) {
  for (int at = 0; at < count; at += double_lanes) enclosed<doubles>::load(from + at).merge_into(to + at);
}

// Calls note(position, is NaN) for each element.
template <class Note>
HWY_INLINE void drop_nans(const void* from, dtype type, int count, void* to, const Note& note) {
  with_reals(from, type, [&]<class Real>(const Real* values) SAMEBITS_SIMD_LAMBDA {
    const auto copy = [&](const Real* source, Real* target) SAMEBITS_SIMD_LAMBDA {
      for (int at = 0; at < count; ++at) {
        const Real value = source[at];
        target[at] = value == value ? value : 0;
        note(at, value != value);
      }
    };
    // The vectoriser must see that an exact overlap is harmless.
    Real* const kept = static_cast<Real*>(to);
    from == to ? copy(kept, kept) : copy(values, kept);
  });
}

inline void drop_nans_of_row(const void* from, dtype type, int count, void* to, uint64_t* counts) {
  if (counts == nullptr) return drop_nans(from, type, count, to, [](int /*at*/, bool /*is_nan*/) {});
  drop_nans(from, type, count, to, [counts](int at, bool is_nan) { counts[at] -= is_nan ? 1 : 0; });
}

inline int drop_nans_of_line(const void* from, dtype type, int count, void* to) {
  int dropped = 0;
  drop_nans(from, type, count, to, [&](int /*at*/, bool is_nan) { dropped += is_nan ? 1 : 0; });
  return dropped;
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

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

// Leaves the rounded sum in `total`, and returns what was rounded off.
template <class V>
HWY_INLINE V two_sum(V& total, V term) {
  const V sum = hn::Add(total, term);
  const V taken = hn::Sub(sum, total);
  const V error = hn::Add(hn::Sub(total, hn::Sub(sum, taken)), hn::Sub(term, taken));
  total = sum;
  return error;
}

// Adds to `high`, which must be 0 or no smaller than the values, and what that rounds off to `low`.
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

  template <bool HasLow = true>
  HWY_INLINE void merge(const enclosed& other) {
    add(other.high);
    if constexpr (HasLow) add_to_low(other.low);
    lost = hn::Add(lost, other.lost);
  }
};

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

HWY_INLINE void add_one(double value, enclosed_sums to) {
  double high = *to.high;
  double low = *to.low;
  const auto error_of = [](double& total, double term) SAMEBITS_SIMD_LAMBDA {
    const double before = std::exchange(total, total + term);
    const double taken = total - before;
    return (before - (total - taken)) + (term - taken);
  };
  *to.lost += std::abs(error_of(low, error_of(high, value)));
  *to.high = high;
  *to.low = low;
}

template <class Real>
HWY_INLINE void add_each_of(const Real* values, int count, enclosed_sums sums) {
  int at = 0;
  for (; at + double_lanes <= count; at += double_lanes) {
    auto total = enclosed<doubles>::load(sums + at);
    total.add(load_doubles(values + at));
    total.store(sums + at);
  }
  for (; at < count; ++at) add_one(values[at], sums + at);
}

// Calls visit(pointer) with float or double.
template <class Visit>
HWY_INLINE auto with_reals(const void* from, dtype type, const Visit& visit) {
  return type == dtype::float32 ? visit(static_cast<const float*>(from))
                                : visit(static_cast<const double*>(from));
}

inline bool add_each(const void* values, dtype type, int count, enclosed_sums sums) {
  return with_reals(values, type, [&](const auto* typed) HWY_ATTR {
    add_each_of(typed, count, sums);
    return has_huge(typed, count);
  });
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
  for (int at = 0; at < count; at += double_lanes) {
    auto total = enclosed<doubles>::load(to + at);
    total.merge(enclosed<doubles>::load(from + at));
    total.store(to + at);
  }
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

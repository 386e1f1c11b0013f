// From indices and coordinates to 32-bit keys.
#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

inline bool keys_from_index(const void* index, dtype type, int count, uint32_t limit,
                            uint32_t* HWY_RESTRICT keys) {
  if (type == dtype::boolean) {
    widen_bools(index, count, keys);
    return limit > 1;
  }
  return with_integers(index, type, [&]<class Index>(const Index* typed) HWY_ATTR {
    // A negative index becomes at least 2^31, and the high half of a wide one shows in `any`.
    uint64_t any = 0;
    uint32_t greatest = 0;
    for (int at = 0; at < count; ++at) {
      const Index key = typed[at];
      if constexpr (sizeof(Index) == 8) any |= static_cast<uint64_t>(key);
      keys[at] = static_cast<uint32_t>(key);
      greatest = larger(greatest, static_cast<uint32_t>(key));
    }
    return any >> 32 == 0 && greatest < limit;
  });
}

template <class Real>
HWY_INLINE int guess_slots_of(const Real* coordinates, int count, bin_guess<Real> guess, axis_slots layout,
                              uint32_t* slots, std::uint16_t* unsure) {
  const hn::ScalableTag<Real> d;
  const hn::RebindToUnsigned<decltype(d)> as_bits;
  const hn::Rebind<uint32_t, decltype(d)> as_keys;
  const auto scale = hn::Set(d, guess.scale);
  const auto offset = hn::Set(d, guess.offset);
  const auto certain_within = hn::Set(d, guess.certain_within);
  const auto before_first = hn::Set(d, Real{-1});
  const auto past_last = hn::Set(d, static_cast<Real>(layout.bins));
  // Adding this leaves the nearest integer in the low bits.
  const auto rounder = hn::Set(d, static_cast<Real>(sizeof(Real) == 4 ? 0x1.8p23 : 0x1.8p52));

  int listed = 0;
  for_each_group<hn::MaxLanes(d)>(coordinates, count, Real{0}, [&](const Real* group, int at) HWY_ATTR {
    // The guess rises with the coordinate, so one that is far outside is outside. NaN stays NaN, and unsure.
    auto place = hn::MulAdd(hn::LoadU(d, group), scale, offset);
    place = hn::IfThenElse(hn::Lt(place, before_first), before_first, place);
    place = hn::IfThenElse(hn::Gt(place, past_last), past_last, place);
    const auto rounded = hn::Add(place, rounder);
    const auto settled = hn::Lt(hn::Abs(hn::Sub(place, hn::Sub(rounded, rounder))), certain_within);
    if constexpr (sizeof(Real) == 4) {
      hn::StoreU(hn::Sub(hn::BitCast(as_bits, rounded), hn::BitCast(as_bits, rounder)), as_keys, slots + at);
    } else {
      hn::StoreU(hn::TruncateTo(as_keys, hn::BitCast(as_bits, rounded)), as_keys, slots + at);
    }
    if (HWY_UNLIKELY(!hn::AllTrue(d, settled)))
      listed = list_unsettled(d, settled, at, count, unsure, listed);
  });
  for (int at = 0; at < count; ++at)
    slots[at] = slots[at] == layout.bins ? layout.above : slots[at] == no_key ? layout.below : slots[at];
  return listed;
}

inline int guess_slots(const void* coordinates, dtype type, int count, const even_axis& axis,
                       axis_slots layout, uint32_t* slots, std::uint16_t* unsure) {
  if (type == dtype::float32)
    return guess_slots_of(static_cast<const float*>(coordinates), count, axis.float32_guess, layout, slots,
                          unsure);
  return guess_slots_of(static_cast<const double*>(coordinates), count, axis.float64_guess, layout, slots,
                        unsure);
}

inline void append_slots(const uint32_t* slots, int count, uint32_t slot_count, uint32_t* HWY_RESTRICT keys) {
  for (int at = 0; at < count; ++at)
    keys[at] = larger(keys[at], slots[at]) == no_key ? no_key : keys[at] * slot_count + slots[at];
}

inline void clip_keys(int count, uint32_t first, uint32_t limit, uint32_t* keys) {
  for (int at = 0; at < count; ++at) keys[at] = smaller(keys[at] - first, limit);
}

inline uint32_t differing_bits(const uint32_t* keys, int count) {
  uint32_t any = 0;
  for (int at = 0; at < count; ++at) any |= keys[at] ^ keys[0];
  return any;
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

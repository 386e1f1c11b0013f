// Settling a target: its old value and its words in every plane are summed exactly, and rounded once.
#pragma once

#include "ptx/device/targets.cuh"
#include "samebits/detail/rounding.hpp"

namespace samebits::ptx {

// Room for the highest digit, a 128-bit amount there, and a carry.
SAMEBITS_INLINE constexpr int limbs_for(format type) {
  return digit_count(type) * digit_bits / detail::limb_bits + 7;
}

static __device__ __noinline__ void move_to_limbs(detail::limb_span limbs, bool are_new,
                                                  detail::int128_t amount, int position) {
  SAMEBITS_NO_UNROLL
  for (int limb = 0; are_new && limb < limbs.window.count; ++limb) limbs[limb] = 0;
  SAMEBITS_NO_UNROLL
  for (; amount != 0; position += detail::limb_bits) {
    const auto low = static_cast<int32_t>(amount);
    detail::deposit(detail::make_term<int64_t>(low, position), limbs);
    amount = (amount - low) >> detail::limb_bits;
  }
}

// Nearly every total fits 128 bits, and stays in registers. What does not fit moves to limbs in memory.
class exact_total {
 public:
  __device__ __forceinline__ exact_total(format type, int32_t* limbs) : type_(type), limbs_(limbs) {}

  __device__ __forceinline__ void add(int64_t amount, int position) {
    if (amount == 0) return;
    detail::int128_t moved = amount;
    if (sum_ != 0) {
      // Whichever of the two has the higher position is shifted, so that both count in the lower one's unit.
      const bool sum_is_higher = position_ > position;
      const detail::int128_t higher = sum_is_higher ? sum_ : moved;
      const int shift = abs(position_ - position);
      // A total has fewer than 2^8 parts, so parts of 118 bits cannot overflow it.
      if (shift <=
          detail::leading_zeros(static_cast<detail::uint128_t>(higher < 0 ? -higher : higher)) - 10) {
        moved = static_cast<detail::int128_t>(static_cast<detail::uint128_t>(higher) << shift) +
                (sum_is_higher ? moved : sum_);
        position = min(position, position_);
      } else {
        spill();
      }
    }
    sum_ = moved;
    position_ = position;
  }

  __device__ __forceinline__ uint64_t rounded() {
    const detail::float_format layout = layout_of(type_);
    if (uses_limbs_) spill();
    return detail::round_to(layout, uses_limbs_
                                        ? detail::leading_bits_of(span(), layout.unit_exponent())
                                        : detail::leading_bits_of(sum_, position_ + layout.unit_exponent()));
  }

 private:
  __device__ __forceinline__ detail::limb_span span() const { return {limbs_, 1, {0, limbs_for(type_)}}; }

  __device__ __forceinline__ void spill() {
    move_to_limbs(span(), !uses_limbs_, sum_, position_);
    uses_limbs_ = true;
    sum_ = 0;
  }

  format type_;
  int32_t* limbs_;
  detail::int128_t sum_ = 0;
  int position_ = 0;
  bool uses_limbs_ = false;
};

// Calls visit(word, amount, digit) for each word of a target that is not zero. During the launch that fills
// them, the lists and the words must be read past the multiprocessor's cache.
template <bool DuringLaunch, class Visit>
__device__ __forceinline__ void for_each_word(const shadow& sums, uint32_t plane, uint32_t target,
                                              Visit&& visit) {
  const auto load = [](const auto* place) { return DuringLaunch ? load_coherent(place) : *place; };
  SAMEBITS_NO_UNROLL
  while (plane != 0) {
    int64_t* const word = sums.word(sums.place_of(plane), target);
    const int64_t amount = load(word);
    const uint32_t digit = load(&sums.link(plane)->digit);
    plane = load(&sums.link(plane)->next);
    if (amount != 0) visit(word, amount, static_cast<int>(digit));
  }
}

// Empties the target's words. A target without any is not touched: its memory may be gone.
template <bool DuringLaunch>
__device__ __forceinline__ void settle_target(const shadow& sums, page where, uint32_t newest_plane,
                                              uint32_t target) {
  int32_t limbs[limbs_for(format::f64)];
  exact_total total(where.type, limbs);
  bool has_words = false;
  for_each_word<DuringLaunch>(sums, newest_plane, target, [&](int64_t* word, int64_t amount, int digit) {
    total.add(amount, digit * digit_bits);
    *word = 0;
    has_words = true;
  });
  if (!has_words) return;

  // Another stream may change the target meanwhile. The update is then tried again: the value that was added
  // to the total is subtracted, and the new one added.
  const detail::float_format layout = layout_of(where.type);
  int64_t joined = 0;
  int joined_position = 0;
  update(target_at(where.address_of(target)), size_of(where.type), [&](uint64_t old) {
    const detail::float_parts parts = detail::take_apart(old, layout);
    if (parts.special != 0) return detail::special_result(parts.special, layout);
    total.add(-joined, joined_position);
    joined = parts.negative ? -static_cast<int64_t>(parts.mantissa) : static_cast<int64_t>(parts.mantissa);
    joined_position = parts.position;
    total.add(joined, joined_position);
    // If terms cancel, it is chance whether any word is left to bring us here. So a target of -0 stays -0, as
    // it would if no word were left.
    const uint64_t result = total.rounded();
    return result == 0 && parts.mantissa == 0 ? old : result;
  });
}

}  // namespace samebits::ptx

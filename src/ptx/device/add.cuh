// What a float add becomes: an integer add to a word of a plane. Lanes that share a target add as one.
#pragma once

#include "ptx/device/targets.cuh"

namespace samebits::ptx {

// amount * 2^(16 * digit) smallest subnormals. A lane's own amount is below 2^39, and a warp's below 2^41.
struct term {
  int64_t amount;
  int digit;
};

// An atomic add that returns nothing is much the quickest, but it cannot notice that its word is filling up.
// So one add in 256, picked by the clock, reads its word, and carries it to a higher digit if it has passed
// 2^60. docs/run.md shows why no word can wrap in practice.
inline constexpr uint64_t crowded_word = uint64_t{1} << 60;

__device__ __forceinline__ bool is_crowded(uint64_t word) { return (word + crowded_word) >> 61 != 0; }

__device__ __forceinline__ bool is_turn_to_look() { return clock_ticks() * 0x9E3779B1U < 1U << 24; }

// What the slow path must do beyond adding: nothing, look whether the word is crowded, or add an infinity or
// NaN. For those, an amount of plus or minus a power of two means an infinity, and any other means NaN.
enum class care : std::uint8_t { none, look, special };

// The slow path. It serves an add whose plane is new or not in its first slot, an add whose word is crowded,
// and an add of an infinity or NaN.
static __device__ __noinline__ void add_with_care(uint64_t shadow_address, bool is_guarded, uint64_t address,
                                                  int64_t amount, int digit, format type, care needs) {
  if (needs == care::special) {
    const int64_t size = amount < 0 ? -amount : amount;
    const uint32_t infinity = amount < 0 ? detail::saw_minus_infinity : detail::saw_plus_infinity;
    return add_special(address, type, (size & (size - 1)) == 0 ? infinity : detail::saw_nan);
  }
  const shadow sums(shadow_address);
  const page where = page::of(address, type);
  SAMEBITS_NO_UNROLL
  for (;; digit += 32 / digit_bits, needs = care::none) {
    // At the start of a launch every thread wants the same few planes, so one lane looks up the plane
    // for all the lanes that want it.
    const uint32_t peers = __match_any_sync(__activemask(), where.key() << 8 | digit);
    const uint32_t asked = (peers & lanes_below()) == 0 ? sums.place_for(where, digit, is_guarded) : 0;
    const uint32_t place = __shfl_sync(peers, asked, __ffs(static_cast<int>(peers)) - 1);
    if (place == 0) {
      sums.note(shadow_was_full);
      return add_inexactly(address, type, value_of(amount, digit, type));
    }
    unsigned long long* const word = as_atomic(sums.word(place, target_in_page(address, type)));
    if (needs == care::none) {
      add_without_reply(word, amount);
      return;
    }
    if (!is_crowded(atomicAdd(word, amount))) return;
    amount = static_cast<int64_t>(atomicExch(word, 0));
    add_without_reply(word, amount & 0xFFFFFFFF);
    amount >>= 32;
  }
}

// What an add knows of its launch.
struct add_context {
  shadow sums;
  // Whether guards may look for its term while the launch runs. Each thread must then make its own adds.
  bool is_guarded;
};

template <format Type>
__device__ __forceinline__ void add_term(const add_context& launch, uint64_t address, term value,
                                         bool is_special) {
  const shadow& sums = launch.sums;
  const plane_key key(page::of(address, Type), value.digit, sums.slot_mask());
  const uint64_t entry = load_cached(sums.plane_entry(key.first_slot));
  const bool looks = is_turn_to_look();
  if (key.is_in(entry) & !is_special) {
    int64_t* const word = sums.word(static_cast<uint32_t>(entry), target_in_page(address, Type));
    if (!looks) return add_without_reply(word, value.amount);
    if (!is_crowded(atomicAdd(as_atomic(word), value.amount))) return;
    value.amount = 0;
  }
  out_of_line<add_with_care>(sums.address(), launch.is_guarded, address, value.amount, value.digit, Type,
                             is_special ? care::special : static_cast<care>(looks));
}

// mantissa * 2^position, where the mantissa has at most 24 bits and a sign.
__device__ __forceinline__ term term_of(int32_t mantissa, uint32_t position) {
  return {wide_product(mantissa, 1 << position % digit_bits), static_cast<int>(position / digit_bits)};
}

// As term_of, but if all the active lanes have one target, they first pool their terms. The terms near the
// largest are added up across the warp. Two lanes return the two digits of that total, and the other lanes of
// the pool return zero. A lane whose term is much smaller returns its own.
//
// Each add calls __activemask anew. The assembler assumes that all the lanes which use such a mask have the
// same one, but groups of lanes may merge during a call. A mask kept across a call could deadlock the warp.
__device__ __forceinline__ term pooled_term(const add_context& launch, uint64_t address, int32_t mantissa,
                                            int position, int special_position) {
  const uint32_t lanes = __activemask();
  if (!can_reduce(lanes)) return term_of(mantissa, position);
  int share_a_target;
  __match_all_sync(lanes, address, &share_a_target);
  const int highest = max_of_lanes(lanes, position);

  // The shift is at most 28, so a term has at most 52 bits and a sign. The sums of its halves then fit 32
  // bits.
  constexpr int half = 26;
  const int low_digit = max(highest - 13, 0) / digit_bits;
  const int shift = position - low_digit * digit_bits;
  const int64_t own = wide_product(mantissa, power_of_two_or_zero(shift));
  const uint32_t high = sum_of_lanes(lanes, static_cast<uint32_t>(own >> half));
  const uint32_t low = sum_of_lanes(lanes, static_cast<uint32_t>(own) % (1U << half));
  const uint32_t pool = __ballot_sync(lanes, shift >= 0);

  const bool is_pooled = (share_a_target != 0) & !launch.is_guarded & (highest < special_position) &
                         (shift >= 0) & ((pool & (pool - 1)) != 0);
  const int rank = __popc(pool & lanes_below());
  const int32_t scale = rank == 0 ? 1 : rank == 1 ? 1 << (half - digit_bits) : 0;
  const auto part = static_cast<int32_t>(rank == 0 ? low : high);
  return {wide_product(is_pooled ? part : mantissa, is_pooled ? scale : 1 << (position & (digit_bits - 1))),
          is_pooled ? low_digit + rank : position >> 4};
}

// A float of up to 32 bits is one term. This takes it apart as detail::take_apart does, in fewer steps.
template <format Type, bool MayPool>
__device__ __forceinline__ void add_narrow(const add_context& launch, uint64_t address, uint32_t bits) {
  constexpr int fraction_bits = layout_of(Type).fraction_bits;
  constexpr int special_position = layout_of(Type).special_exponent() - 1;
  constexpr auto sign_bit = static_cast<uint32_t>(layout_of(Type).sign_bit());
  const uint32_t magnitude = bits & (sign_bit - 1);
  const int position = max(static_cast<int>(magnitude >> fraction_bits) - 1, 0);
  const auto size = static_cast<int32_t>(magnitude - (position << fraction_bits));
  const int32_t mantissa = (bits & sign_bit) != 0 ? -size : size;

  const term value = MayPool ? pooled_term(launch, address, mantissa, position, special_position)
                             : term_of(mantissa, position);
  if (MayPool ? value.amount != 0 : magnitude != 0)
    add_term<Type>(launch, address, value, position == special_position);
}

// A float64 is split into two terms. For pooling it is split into three, since those must be shorter.
template <bool MayPool>
__device__ __forceinline__ void add_wide(const add_context& launch, uint64_t address, uint64_t bits) {
  // Were this a constant expression, nvcc would keep the layout in global memory.
  format type = format::f64;
  const detail::float_parts parts = detail::take_apart(bits, layout_of(type));
  const int sign = parts.negative ? -1 : 1;
  if (parts.special != 0) {
    return out_of_line<add_with_care>(launch.sums.address(), launch.is_guarded, address,
                                      parts.special == detail::saw_nan ? 3 : sign, 0, type, care::special);
  }
  SAMEBITS_NO_UNROLL
  for (int piece = 0; piece < (MayPool ? 3 : 2); ++piece) {
    term value;
    if constexpr (MayPool) {
      const auto size = static_cast<int32_t>(parts.mantissa >> 18 * piece) & ((1 << 18) - 1);
      value = pooled_term(launch, address, sign * size, parts.position + 18 * piece, INT32_MAX);
    } else {
      const int shift = parts.position % digit_bits;
      const uint64_t size =
          piece == 0 ? parts.mantissa << shift & 0xFFFFFFFF : parts.mantissa >> (32 - shift);
      value = {sign * static_cast<int64_t>(size), parts.position / digit_bits + 2 * piece};
    }
    if (value.amount != 0) add_term<format::f64>(launch, address, value, false);
  }
}

// Adds Count neighbouring values, which are packed in `words` as they would lie in memory. Testing whether
// lanes share a target takes as long as the rest of an add, so the rewriter asks for it only where they are
// likely to.
template <format Type, int Count, bool MayPool>
__device__ __forceinline__ void add(const add_context& launch, uint64_t address, const uint32_t (&words)[4]) {
  if constexpr (Type == format::f64) {
    add_wide<MayPool>(launch, address, uint64_t{words[1]} << 32 | words[0]);
  } else if constexpr (Count == 1) {
    add_narrow<Type, MayPool>(launch, address, words[0]);
  } else {
    // If the whole warp is here, neighbouring lanes take the elements of one lane's vector. Their adds then
    // go to neighbouring words, and share a memory request.
    const bool deals = !MayPool && !launch.is_guarded && __activemask() == ~0U;
    constexpr int per_word = 4 / size_of(Type);
    const uint32_t lane = detail::lane_in_warp();
    SAMEBITS_NO_UNROLL
    for (uint32_t round = 0; round < Count; ++round) {
      const auto dealt = [&](auto own) {
        return deals ? __shfl_sync(~0U, own, static_cast<int>((round * 32 + lane) / Count)) : own;
      };
      const uint32_t element = deals ? lane % Count : round;
      uint32_t word = 0;
      SAMEBITS_UNROLL
      for (uint32_t at = 0; at < Count / per_word; ++at) {
        const uint32_t one = dealt(words[at]);
        if (at == element / per_word) word = one;
      }
      add_narrow<Type, MayPool>(launch, dealt(address) + element * size_of(Type),
                                word >> element % per_word * 16);
    }
  }
}

}  // namespace samebits::ptx

// What a float add becomes: an integer add to a word of a plane. Lanes that share a target add as one.
#pragma once

#include "ptx/device/targets.cuh"

namespace samebits::ptx {

// amount * 2^(16 * digit) smallest subnormals. A lane's own amount is below 2^39, and a warp's below 2^41.
struct term {
  int64_t amount;
  int digit;
};

// An add that returns nothing is much the quickest, but cannot see its word fill up. So one add in 256,
// picked by the clock, looks at its word, and carries it upward if it has passed 2^60. A word could wrap only
// after 450,000 more warps in a row had added to it without a look. docs/run.md gives the argument.
inline constexpr int64_t crowded_word = int64_t{1} << 60;

__device__ __forceinline__ bool is_turn_to_look() { return clock_ticks() * 0x9E3779B1U < 1U << 24; }

// The amount of an infinity is a power of two, with its sign. That of a NaN is any other number.
enum class care : std::uint8_t { none, look, special };

// Every add but the usual one: to a plane that is new or not in its first slot, with a look, or of a special.
static __device__ __noinline__ void add_with_care(uint64_t shadow_address, uint64_t address, int64_t amount,
                                                  int digit, format type, care needs) {
  if (needs == care::special) {
    const int64_t size = amount < 0 ? -amount : amount;
    const uint32_t infinity = amount < 0 ? detail::saw_minus_infinity : detail::saw_plus_infinity;
    return add_special(address, type, (size & (size - 1)) == 0 ? infinity : detail::saw_nan);
  }
  const shadow sums(shadow_address);
  const page where = page::of(address, type);
  SAMEBITS_NO_UNROLL
  for (;; digit += 32 / digit_bits, needs = care::none) {
    // At the start of a launch every thread wants the same few planes, so one lane asks for its peers.
    const uint32_t peers = __match_any_sync(__activemask(), where.key() << 8 | digit);
    const uint32_t asked = (peers & lanes_below()) == 0 ? sums.place_for(where, digit) : 0;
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
    const auto seen = static_cast<int64_t>(atomicAdd(word, amount));
    if (-crowded_word < seen && seen < crowded_word) return;
    amount = static_cast<int64_t>(atomicExch(word, 0));
    add_without_reply(word, amount & 0xFFFFFFFF);
    amount >>= 32;
  }
}

template <format Type>
__device__ __forceinline__ void add_term(const shadow& sums, uint64_t address, term value, bool is_special) {
  const plane_key key(page::of(address, Type), value.digit, sums.slot_mask());
  const uint64_t entry = load_cached(sums.plane_entry(key.first_slot));
  const bool looks = is_turn_to_look();
  if (key.is_in(entry) & !looks & !is_special) {
    add_without_reply(sums.word(static_cast<uint32_t>(entry), target_in_page(address, Type)), value.amount);
  } else {
    out_of_line<add_with_care>(sums.address(), address, value.amount, value.digit, Type,
                               is_special ? care::special : static_cast<care>(looks));
  }
}

// mantissa * 2^position, where the mantissa has at most 24 bits and a sign.
__device__ __forceinline__ term term_of(int32_t mantissa, uint32_t position) {
  return {wide_product(mantissa, 1 << position % digit_bits), static_cast<int>(position / digit_bits)};
}

// The same for two or more lanes with one target. They add up their terms, and the first two lanes take the
// two digits of that total. A term that is much smaller than the highest is added by itself.
template <format Type>
__device__ __forceinline__ term pooled_term(const shadow& sums, uint32_t lanes, uint64_t address,
                                            int32_t mantissa, int position, int highest) {
  // The shift is at most 28, so a term has at most 52 bits and a sign, and the sums of its halves fit 32
  // bits.
  constexpr int half = 26;
  const int low_digit = max(highest - 13, 0) / digit_bits;
  const int shift = position - low_digit * digit_bits;
  const int64_t own = wide_product(mantissa, power_of_two_or_zero(shift));
  const uint32_t high = sum_of_lanes(lanes, static_cast<uint32_t>(own >> half));
  const uint32_t low = sum_of_lanes(lanes, static_cast<uint32_t>(own) % (1U << half));
  if (shift < 0 && mantissa != 0) {
    const term small = term_of(mantissa, position);
    out_of_line<add_with_care>(sums.address(), address, small.amount, small.digit, Type,
                               static_cast<care>(is_turn_to_look()));
  }
  const int rank = __popc(lanes & lanes_below());
  const int32_t scale = rank == 0 ? 1 : rank == 1 ? 1 << (half - digit_bits) : 0;
  return {wide_product(static_cast<int32_t>(rank == 0 ? low : high), scale), low_digit + rank};
}

__device__ __forceinline__ bool share_a_target(uint32_t lanes, uint64_t address) {
  int same;
  __match_all_sync(lanes, address, &same);
  return same != 0 && (lanes & (lanes - 1)) != 0 && can_reduce(lanes);
}

// The term that this lane is to add for mantissa * 2^position, after pooling it with those of the lanes that
// are running beside it, if they share its target.
//
// The assembler takes a mask from __activemask to be the same in every lane that uses it. Groups of lanes may
// merge during a call, so a mask that is used after one can deadlock the warp. Each add therefore asks anew.
template <format Type>
__device__ __forceinline__ term shared_term(const shadow& sums, uint64_t address, int32_t mantissa,
                                            int position, int special_position) {
  const uint32_t lanes = __activemask();
  const int highest = share_a_target(lanes, address) ? max_of_lanes(lanes, position) : special_position;
  if (highest >= special_position) return term_of(mantissa, position);
  return pooled_term<Type>(sums, lanes, address, mantissa, position, highest);
}

// A float of up to 32 bits is one term. This takes it apart as detail::take_apart does, in fewer steps.
template <format Type, bool MayPool>
__device__ __forceinline__ void add_narrow(const shadow& sums, uint64_t address, uint32_t bits) {
  constexpr int fraction_bits = layout_of(Type).fraction_bits;
  constexpr int special_position = layout_of(Type).special_exponent() - 1;
  constexpr auto sign_bit = static_cast<uint32_t>(layout_of(Type).sign_bit());
  const uint32_t magnitude = bits & (sign_bit - 1);
  const int position = max(static_cast<int>(magnitude >> fraction_bits) - 1, 0);
  const auto size = static_cast<int32_t>(magnitude - (position << fraction_bits));
  const int32_t mantissa = (bits & sign_bit) != 0 ? -size : size;

  const term value = MayPool ? shared_term<Type>(sums, address, mantissa, position, special_position)
                             : term_of(mantissa, position);
  if (MayPool ? value.amount != 0 : magnitude != 0)
    add_term<Type>(sums, address, value, position == special_position);
}

// A float64 is two terms, or three that are short enough to pool.
template <bool MayPool>
__device__ __forceinline__ void add_wide(const shadow& sums, uint64_t address, uint64_t bits) {
  // Were this a constant expression, nvcc would keep the layout in global memory.
  format type = format::f64;
  const detail::float_parts parts = detail::take_apart(bits, layout_of(type));
  const int sign = parts.negative ? -1 : 1;
  if (parts.special != 0) {
    return out_of_line<add_with_care>(sums.address(), address, parts.special == detail::saw_nan ? 3 : sign, 0,
                                      type, care::special);
  }
  SAMEBITS_NO_UNROLL
  for (int piece = 0; piece < (MayPool ? 3 : 2); ++piece) {
    term value;
    if constexpr (MayPool) {
      const auto size = static_cast<int32_t>(parts.mantissa >> 18 * piece) & ((1 << 18) - 1);
      value = shared_term<format::f64>(sums, address, sign * size, parts.position + 18 * piece, INT32_MAX);
    } else {
      const int shift = parts.position % digit_bits;
      const uint64_t size =
          piece == 0 ? parts.mantissa << shift & 0xFFFFFFFF : parts.mantissa >> (32 - shift);
      value = {sign * static_cast<int64_t>(size), parts.position / digit_bits + 2 * piece};
    }
    if (value.amount != 0) add_term<format::f64>(sums, address, value, false);
  }
}

// Adds Count neighbouring values, which are packed in `words` as they would lie in memory. Testing whether
// lanes share a target takes as long as the rest of an add, so the rewriter asks for it only where they are
// likely to.
template <format Type, int Count, bool MayPool>
__device__ __forceinline__ void add(const shadow& sums, uint64_t address, const uint32_t (&words)[4]) {
  if constexpr (Type == format::f64) {
    add_wide<MayPool>(sums, address, uint64_t{words[1]} << 32 | words[0]);
  } else if constexpr (Count == 1) {
    add_narrow<Type, MayPool>(sums, address, words[0]);
  } else {
    // A whole warp deals each vector out to neighbouring lanes, so that its adds share a memory request.
    const bool deals = !MayPool && __activemask() == ~0U;
    constexpr int per_word = 4 / size_of(Type);
    const uint32_t lane = lane_number();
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
      add_narrow<Type, MayPool>(sums, dealt(address) + element * size_of(Type),
                                word >> element % per_word * 16);
    }
  }
}

}  // namespace samebits::ptx

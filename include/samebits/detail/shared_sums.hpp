// Exact sums in one block's shared memory. Nothing here is a call, rare paths included: across a call the
// compiler would keep a caller's loads in local memory, and so wait for them as soon as they are issued.
#pragma once

#include "samebits/detail/limbs.hpp"
#include "samebits/detail/shared_bins.hpp"

#ifdef __CUDACC__

namespace samebits::detail {

// The same as rest + carry_out(old, digit), but shorter, since it uses the processor's carry flag.
template <class Rest>
__device__ __forceinline__ Rest plus_carry(Rest rest, int32_t old, uint32_t digit) {
  auto low = static_cast<uint32_t>(rest);
  auto high = static_cast<uint32_t>(int64_t{rest} >> 32);
  add_carry_of(static_cast<uint32_t>(old) ^ 0x80000000U, digit, low, high);
  return static_cast<Rest>(uint64_t{high} << 32 | low);
}

// items[at], by comparisons. An index known only at run time would move the array out of registers.
template <int Count, class T>
__device__ __forceinline__ T pick(const T* items, int at) {
  T picked = items[0];
  SAMEBITS_UNROLL
  for (int i = 1; i < Count; ++i) picked = at == i ? items[i] : picked;
  return picked;
}

// Reductions over all 32 lanes. Never over fewer: groups with different masks can meet again part-way, and
// nvcc 13.0's code then adds up both.
struct full_warp {
  // Whether all 32 lanes are here and have the same key. Only then may `sum` be called.
  static __device__ __forceinline__ bool shares(uint32_t key) {
    constexpr uint32_t lanes = ~0U;
    int all_same = 0;
    return has_warp_reductions() && __activemask() == lanes && __match_all_sync(lanes, key, &all_same) != 0;
  }

  // The sum over the warp. Each lane's number must be below 2^57 in magnitude.
  static __device__ __forceinline__ int64_t sum(int64_t own) {
    constexpr uint32_t low_bits = (1U << 20) - 1;
    const int64_t low = warp_sum(static_cast<uint32_t>(own) & low_bits);
    const int64_t middle = warp_sum(static_cast<uint32_t>(own >> 20) & low_bits);
    const int64_t high = warp_sum(static_cast<int32_t>(own >> 40));
    return low + (middle << 20) + (high << 40);
  }
};

// One plane for each limb of a window. Whatever the window cannot hold goes to `Overflow`, which has
//   add(bin, limb, amount)   to add a signed 64-bit amount at a limb, and
//   flag(bin, flags)         to record NaN or an infinity.
template <class Overflow>
struct shared_sums {
  int32_t* limbs;
  shared_layout layout;
  limb_window window;
  Overflow overflow;

  // T is float or double.
  template <class T>
  __device__ __forceinline__ void add(uint32_t bin, T value) const {
    add_each<1>(&bin, &value);
  }

  // Several values at once, each to its own bin. Those whose bin is past the last are left out.
  template <int Count, class T>
  __device__ __forceinline__ void add_each(const uint32_t* bins, const T* values) const {
    using scale = limb_scale<T>;
    // A branch would keep the updates from overlapping, so a skipped value adds zero to some other word.
    const uint32_t idle = shared_address(limbs) + 4 * smaller<uint32_t>(threadIdx.x % 32, layout.plane() - 1);
    term<typename scale::mantissa> terms[Count];
    uint32_t addresses[Count];
    bool any_skipped = false;
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) {
      const bool wanted = is_wanted(bins[i], values[i]);
      const uint32_t rank = rank_in_window(values[i]);
      const bool ordinary = wanted & is_ordinary<T>(rank);
      any_skipped |= wanted & !ordinary;
      terms[i] = ordinary_term(values[i], rank, ordinary);
      const uint32_t address = address_of(bins[i], terms[i].limb);
      addresses[i] = ordinary ? address : idle;
    }
    int32_t old[Count];
    add_to_limbs<scale::limbs_per_term>(addresses, terms, old);

    // A term's last digit is below 2^25, so only a limb that near the limits of int32 can have overflowed.
    constexpr uint32_t safe = (1U << 31) - (1U << 25);
    uint32_t farthest = 0;
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) farthest = larger(farthest, static_cast<uint32_t>(old[i]) + safe);
    if (__builtin_expect(!any_skipped && farthest < 2 * safe, true)) return;

    int32_t carries[Count];
    bool any_left = any_skipped;
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) {
      carries[i] = left_over(static_cast<int32_t>(terms[i].high), old[i]);
      any_left |= carries[i] != 0;
    }
    // The limbs of a hot bin are often near those limits, but seldom pass them.
    if (__builtin_expect(!any_left, true)) return;
    SAMEBITS_NO_UNROLL
    for (int i = 0; i < Count; ++i)
      finish_adding(pick<Count>(bins, i), pick<Count>(values, i), pick<Count>(carries, i));
  }

  // Adds a term whose limbs may lie inside the window or outside it.
  __device__ __forceinline__ void add_term(uint32_t bin, const term<int64_t>& value) const {
    SAMEBITS_NO_UNROLL
    for (int half = 0; half < 2; ++half) carry_on(bin, value.limb + half, half == 0 ? value.low : value.high);
  }

  // Adds four values to one bin in one update, or gives false if their sum would not fit a 64-bit integer.
  // If a whole warp adds float32 to a bin that has few copies, its lanes would queue, so they add as one.
  template <class T>
  __device__ __forceinline__ bool try_add_run(uint32_t bin, const T* values) const {
    using scale = limb_scale<T>;
    constexpr int spare_bits = (sizeof(T) == 4 ? 55 : 60) - scale::format().precision();
    uint32_t least = ~0U;
    uint32_t greatest = 0;
    SAMEBITS_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (is_zero(values[i])) continue;
      least = smaller(least, rank_in_window(values[i]));
      greatest = larger(greatest, rank_in_window(values[i]));
    }
    const bool as_one = sizeof(T) == 4 && layout.copy_shift < 3 && full_warp::shares(bin);
    if (as_one) {
      least = warp_min(least);
      greatest = warp_max(greatest);
    }
    if (least > greatest) return true;
    const int lowest = position_of<T>(least);
    if (!is_ordinary<T>(greatest) || position_of<T>(greatest) - lowest > spare_bits) return false;
    int64_t sum = 0;
    SAMEBITS_UNROLL
    for (int i = 0; i < 4; ++i) sum += in_units(values[i], lowest, !is_zero(values[i]));
    if (as_one) sum = full_warp::sum(sum);
    if (!as_one || thread_in_block() % 32 == 31)
      add_inside<scale::limbs_per_term>(bin, make_term(sum, lowest));
    return true;
  }

  // Adds a term whose first `Limbs` limbs lie in the window. Its limb counts from the window's first.
  template <int Limbs, class High>
  __device__ __forceinline__ void add_inside(uint32_t bin, const term<High>& value) const {
    term<High> terms[] = {value};
    uint32_t addresses[] = {address_of(bin, value.limb)};
    int32_t old[1];
    add_to_limbs<Limbs>(addresses, terms, old);
    carry_on(bin, window.first + value.limb + Limbs,
             Limbs == 1 ? plus_carry(value.high, old[0], value.low) : left_over(terms[0].high, old[0]));
  }

  // The sum of a bin's copies at one limb, which the caller deposits there.
  __device__ __forceinline__ int64_t total(int bin, int limb) const {
    const int32_t* const plane = limbs + (limb - window.first) * layout.plane();
    int64_t sum = 0;
    layout.for_each_slot(bin, [&](int slot) { sum += plane[slot]; });
    return sum;
  }

  // The total of a bin that has one copy and has sent nothing to `overflow.add`.
  __device__ __forceinline__ const_limb_span span(int bin) const {
    return {limbs + bin, layout.plane(), window};
  }

 private:
  __device__ __forceinline__ uint32_t plane_bytes() const {
    return static_cast<uint32_t>(4 * layout.plane());
  }

  __device__ __forceinline__ uint32_t address_of(uint32_t bin, int limb) const {
    return layout.address(limbs, bin) + static_cast<uint32_t>(limb) * plane_bytes();
  }

  // Adds each term to its first `Limbs` limbs. Afterwards `old` is what the last of these held before. If
  // Limbs > 1, the term's `high` is the amount that reached that limb, which took only the low 32 bits.
  template <int Limbs, int Count, class High>
  __device__ __forceinline__ void add_to_limbs(uint32_t (&addresses)[Count], term<High> (&terms)[Count],
                                               int32_t (&old)[Count]) const {
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) old[i] = fetch_add_shared(addresses[i], terms[i].low);
    SAMEBITS_UNROLL
    for (int step = 1; step < Limbs; ++step) {
      SAMEBITS_UNROLL
      for (int i = 0; i < Count; ++i) {
        High& high = terms[i].high;
        high = step == 1 ? plus_carry(high, old[i], terms[i].low)
                         : plus_carry(static_cast<int32_t>(int64_t{high} >> limb_bits), old[i],
                                      static_cast<uint32_t>(high));
        old[i] = fetch_add_shared(addresses[i] += plane_bytes(), static_cast<uint32_t>(high));
      }
    }
  }

  // Floats are examined by their bits, since a caller's fast-math would take a subnormal for zero.
  static __device__ __forceinline__ uint32_t top_word(float value) { return __float_as_uint(value); }
  static __device__ __forceinline__ uint32_t top_word(double value) { return __double2hiint(value); }
  static __device__ __forceinline__ bool is_zero(float value) { return (top_word(value) & 0x7fffffff) == 0; }
  static __device__ __forceinline__ bool is_zero(double value) {
    return ((top_word(value) & 0x7fffffff) | __double2loint(value)) == 0;
  }

  template <class T>
  __device__ __forceinline__ bool is_wanted(uint32_t bin, T value) const {
    return (bin < static_cast<uint32_t>(layout.bins)) & !is_zero(value);
  }

  template <class T>
  static constexpr int rank_shift = 32 - limb_scale<T>::format().exponent_bits;

  // A word whose top bits are the position of a value's last bit, counted from the window's first.
  template <class T>
  __device__ __forceinline__ uint32_t rank_in_window(T value) const {
    return 2 * top_word(value) - (static_cast<uint32_t>(1 + limb_bits * window.first) << rank_shift<T>);
  }

  template <class T>
  static __device__ __forceinline__ int position_of(uint32_t rank) {
    return static_cast<int>(rank >> rank_shift<T>);
  }

  // One comparison rules out zero, subnormals, infinities, NaN, and terms that stick out of the window.
  template <class T>
  __device__ __forceinline__ bool is_ordinary(uint32_t rank) const {
    const int finite = limb_scale<T>::format().special_exponent() - 1 - limb_bits * window.first;
    const int inside = limb_bits * (window.count - limb_scale<T>::limbs_per_term + 1);
    return rank < static_cast<uint32_t>(larger(0, smaller(finite, inside))) << rank_shift<T>;
  }

  // The value as a whole number of units of 2^position in the window, or zero if it is not `ordinary`.
  // Lowering its exponent divides it by the unit, and one exact conversion then gives the signed integer.
  template <class T>
  __device__ __forceinline__ int64_t in_units(T value, int position, bool ordinary) const {
    constexpr uint32_t exponent_step = 1U << (rank_shift<T> - 1);
    const auto unit =
        static_cast<uint32_t>(limb_bits * window.first + limb_scale<T>::format().unit_exponent());
    const uint32_t lowered = top_word(value) - unit * exponent_step - position * exponent_step;
    if constexpr (sizeof(T) == 4) {
      return __float2ll_rz(__uint_as_float(ordinary ? lowered : 0));
    } else {
      return __double2ll_rz(
          __hiloint2double(ordinary ? static_cast<int>(lowered) : 0, __double2loint(value)));
    }
  }

  __device__ __forceinline__ term<int32_t> ordinary_term(float value, uint32_t rank, bool ordinary) const {
    const int limb = position_of<float>(rank) >> 5;
    const int64_t whole = in_units(value, limb_bits * limb, ordinary);
    return {limb, static_cast<uint32_t>(whole), static_cast<int32_t>(whole >> limb_bits)};
  }

  __device__ __forceinline__ term<int64_t> ordinary_term(double value, uint32_t rank, bool ordinary) const {
    const int position = position_of<double>(rank);
    const int64_t mantissa = in_units(value, position, ordinary);
    const auto low = static_cast<uint32_t>(mantissa);
    const auto high = static_cast<uint32_t>(mantissa >> limb_bits);
    const uint64_t third = __funnelshift_l(high, static_cast<int32_t>(high) >> 31, position);
    return {position >> 5, __funnelshift_l(0, low, position),
            static_cast<int64_t>(third << 32 | __funnelshift_l(low, high, position))};
  }

  __device__ __forceinline__ void carry_on(uint32_t bin, int limb, int64_t amount) const {
    if (__builtin_expect(amount == 0, true)) return;
    SAMEBITS_NO_UNROLL
    for (; amount != 0 && window.holds(limb); ++limb) {
      const auto digit = static_cast<uint32_t>(amount);
      amount = left_over(amount, fetch_add_shared(address_of(bin, limb - window.first), digit));
    }
    if (amount != 0) overflow.add(bin, limb, amount);
  }

  // Adds what add_each has not: the carry out of a value's last limb, or the whole of a skipped value.
  template <class T>
  __device__ __forceinline__ void finish_adding(uint32_t bin, T value, int32_t carry) const {
    using scale = limb_scale<T>;
    if (carry == 0 && (!is_wanted(bin, value) || is_ordinary<T>(rank_in_window(value)))) return;
    const float_parts parts = take_apart(bit_cast<typename scale::bits>(value), scale::format());
    if (parts.special != 0) return overflow.flag(bin, parts.special);
    const term<typename scale::mantissa> whole = make_term<typename scale::mantissa>(parts);
    add_term(bin, carry != 0 ? term<int64_t>{whole.limb + scale::limbs_per_term - 1, 0, carry}
                             : term<int64_t>{whole.limb, whole.low, whole.high});
  }
};

}  // namespace samebits::detail

#endif

// One block's private bins in shared memory: the pieces under block_bins and under the bulk strategies.
// Zeroed words are empty bins. Only 32-bit integer atomics are native there, so counts and sums use nothing
// else.
#pragma once

#include "samebits/detail/limbs.hpp"
#include "samebits/detail/ordering.hpp"

#ifdef __CUDACC__

namespace samebits::detail {

__device__ __forceinline__ int thread_in_block() {
  return static_cast<int>((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x);
}

__device__ __forceinline__ int threads_in_block() {
  return static_cast<int>(blockDim.x * blockDim.y * blockDim.z);
}

// Bins are repeated 2^copy_shift times, side by side, and each lane uses one copy: with 32 copies no two
// lanes ever share a bank. A plane is one word for every copy of every bin.
struct shared_layout {
  int bins;
  int copy_shift;

  SAMEBITS_INLINE int copies() const { return 1 << copy_shift; }
  SAMEBITS_INLINE int plane() const { return bins << copy_shift; }

  __device__ __forceinline__ uint32_t slot(uint32_t bin) const {
    return bin * static_cast<uint32_t>(copies()) + (threadIdx.x & static_cast<uint32_t>(copies() - 1));
  }

  // The shared-memory address of this lane's word for a bin, in one instruction once a loop is running.
  __device__ __forceinline__ uint32_t address(const void* first_plane, uint32_t bin) const {
    const auto first = static_cast<uint32_t>(__cvta_generic_to_shared(first_plane)) + 4 * slot(0);
    uint32_t result;
    asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(result) : "r"(bin), "r"(4 << copy_shift), "r"(first));
    return result;
  }

  // Visits a bin's slots, starting where neighbouring bins do not, so that a warp reads distinct banks.
  template <class Visit>
  __device__ __forceinline__ void for_each_slot(int bin, Visit&& visit) const {
    for (int copy = 0; copy < copies(); ++copy) visit((bin << copy_shift) + ((bin + copy) & (copies() - 1)));
  }
};

__device__ __forceinline__ void clear_shared(uint32_t* words, int count) {
  for (int word = thread_in_block(); word < count; word += threads_in_block()) words[word] = 0;
}

__device__ __forceinline__ int32_t fetch_add_shared(uint32_t address, uint32_t digit) {
  int32_t old;
  asm volatile("atom.shared.add.u32 %0, [%1], %2;" : "=r"(old) : "r"(address), "r"(digit) : "memory");
  return old;
}

// rest + carry_out(old, digit), through the carry flag.
template <class Rest>
__device__ __forceinline__ Rest plus_carry(Rest rest, int32_t old, uint32_t digit) {
  auto low = static_cast<uint32_t>(rest);
  auto high = static_cast<uint32_t>(int64_t{rest} >> 32);
  asm("{ .reg .u32 sum; add.cc.u32 sum, %2, %3; addc.cc.u32 %0, %0, 0; addc.u32 %1, %1, 0; }"
      : "+r"(low), "+r"(high)
      : "r"(static_cast<uint32_t>(old) ^ 0x80000000U), "r"(digit));
  return static_cast<Rest>(uint64_t{high} << 32 | low);
}

// One plane. A block may add fewer than 2^32 to each copy.
struct shared_counts {
  uint32_t* words;
  shared_layout layout;

  __device__ __forceinline__ void add(uint32_t bin, uint32_t count = 1) const {
    asm volatile("red.shared.add.u32 [%0], %1;" ::"r"(layout.address(words, bin)), "r"(count) : "memory");
  }

  __device__ __forceinline__ uint64_t total(int bin) const {
    uint64_t sum = 0;
    layout.for_each_slot(bin, [&](int slot) { sum += words[slot]; });
    return sum;
  }
};

// Max and OR soon stop changing a word, and a load costs far less than a contended atomic.
template <class Word>
__device__ __forceinline__ void atomic_fold(fold how, Word* target, Word word) {
  using native = std::conditional_t<sizeof(Word) == 4, unsigned, unsigned long long>;
  auto* const place = reinterpret_cast<native*>(target);
  const native operand = word;
  if (how == fold::bit_xor) {
    atomicXor(place, operand);
    return;
  }
  const native seen = *static_cast<volatile native*>(place);
  if (how == fold::max) {
    if (operand > seen) atomicMax(place, operand);
  } else if ((operand & ~seen) != 0) {
    atomicOr(place, operand);
  }
}

// One plane of uint32_t or uint64_t words.
template <class Word>
struct shared_folds {
  Word* words;
  shared_layout layout;
  fold how;

  __device__ __forceinline__ void add(uint32_t bin, Word word) const {
    atomic_fold(how, words + layout.slot(bin), word);
  }

  __device__ __forceinline__ Word total(int bin) const {
    Word result = 0;
    layout.for_each_slot(bin, [&](int slot) { result = folded(how, result, words[slot]); });
    return result;
  }
};

// Exact sums: one plane for each limb of a window. Whatever the window cannot hold goes to `Overflow`, which
// has
//   add(bin, limb, amount)   to add a signed 64-bit amount at a limb, and
//   flag(bin, flags)         to record NaN or an infinity.
template <class Overflow>
struct shared_sums {
  int32_t* limbs;
  shared_layout layout;
  limb_window window;
  Overflow overflow;

  // For float or double.
  template <class T>
  __device__ __forceinline__ void add(uint32_t bin, T value) const {
    add_each<1>(&bin, &value);
  }

  // Several values at once, each to its own bin. Those whose bin is past the last are left out.
  template <int Count, class T>
  __device__ __forceinline__ void add_each(const uint32_t* bins, const T* values) const {
    using scale = limb_scale<T>;
    // Branches would keep the updates from overlapping, so a value that is not ordinary adds zero to an idle
    // bin.
    const uint32_t idle = layout.address(limbs, threadIdx.x % 32 < layout.bins ? threadIdx.x % 32 : 0);
    term<typename scale::mantissa> terms[Count];
    uint32_t addresses[Count];
    uint32_t unusual = 0;
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) {
      const auto bits =
          bins[i] < static_cast<uint32_t>(layout.bins) ? bit_cast<typename scale::bits>(values[i]) : 0;
      const int position = position_in_window<T>(bits);
      const bool ordinary = is_ordinary<T>(position);
      terms[i] = ordinary_term(bits, position, ordinary);
      addresses[i] = ordinary ? address_of(bins[i], terms[i].limb) : idle;
      if (!ordinary) unusual |= top_word(bits) << 1 | (sizeof(T) == 8 ? static_cast<uint32_t>(bits) : 0);
    }
    int32_t old[Count];
    add_to_limbs<scale::limbs_per_term>(addresses, terms, old);

    // A term's last digit is below 2^25, so only a limb that close to either end can have overflowed.
    constexpr uint32_t safe = (1U << 31) - (1U << 25);
    uint32_t farthest = 0;
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) farthest = larger(farthest, static_cast<uint32_t>(old[i]) + safe);
    if (unusual == 0 && farthest < 2 * safe) return;
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) {
      const auto bits = bit_cast<typename scale::bits>(values[i]);
      const int32_t carry = left_over(static_cast<int32_t>(terms[i].high), old[i]);
      const bool skipped = bins[i] < static_cast<uint32_t>(layout.bins) && bits << 1 != 0 &&
                           !is_ordinary<T>(position_in_window<T>(bits));
      if (skipped || carry != 0) finish_adding(*this, bins[i], values[i], carry);
    }
  }

  // A term at any limb or, if `special` is not zero, those flags.
  __device__ __forceinline__ void add_term(uint32_t bin, const term<int64_t>& value, uint32_t special) const {
    add_anywhere(*this, bin, value, special);
  }

  // Four values of one bin as one update, if they are close enough in size to share a 64-bit integer.
  template <class T>
  __device__ __forceinline__ bool try_add_run(uint32_t bin, const T* values) const {
    using scale = limb_scale<T>;
    constexpr int spare_bits = 62 - 2 - scale::format().precision();
    int positions[4];
    int lowest = INT32_MAX;
    int highest = INT32_MIN;
    SAMEBITS_UNROLL
    for (int i = 0; i < 4; ++i) {
      positions[i] = position_in_window<T>(bit_cast<typename scale::bits>(values[i]));
      lowest = smaller(lowest, positions[i]);
      highest = larger(highest, positions[i]);
    }
    if (!is_ordinary<T>(lowest) || !is_ordinary<T>(highest) || highest - lowest > spare_bits) return false;
    int64_t sum = 0;
    SAMEBITS_UNROLL
    for (int i = 0; i < 4; ++i) {
      sum += int64_t{signed_mantissa<T>(bit_cast<typename scale::bits>(values[i]))}
             << (positions[i] - lowest);
    }
    add_inside<scale::limbs_per_term>(bin, make_term(sum, lowest));
    return true;
  }

  // A term whose first `Limbs` limbs lie in the window, with its limb number counted from the window's first.
  template <int Limbs, class High>
  __device__ __forceinline__ void add_inside(uint32_t bin, const term<High>& value) const {
    term<High> terms[] = {value};
    uint32_t addresses[] = {address_of(bin, value.limb)};
    int32_t old[1];
    add_to_limbs<Limbs>(addresses, terms, old);
    const High rest =
        Limbs == 1 ? plus_carry(value.high, old[0], value.low) : left_over(terms[0].high, old[0]);
    if (rest != 0) add_anywhere(*this, bin, {window.first + value.limb + Limbs - 1, 0, rest}, 0);
  }

  // The sum of a bin's copies at one limb, which the caller deposits there.
  __device__ __forceinline__ int64_t total(int bin, int limb) const {
    const int32_t* const plane = limbs + (limb - window.first) * layout.plane();
    int64_t sum = 0;
    layout.for_each_slot(bin, [&](int slot) { sum += plane[slot]; });
    return sum;
  }

  // The total of a bin that has one copy and has sent nothing to `overflow.add`.
  __device__ __forceinline__ const_limb_row row(int bin) const {
    return {limbs + bin, layout.plane(), window};
  }

 private:
  __device__ __forceinline__ uint32_t plane_bytes() const {
    return static_cast<uint32_t>(4 * layout.plane());
  }

  __device__ __forceinline__ uint32_t address_of(uint32_t bin, int limb) const {
    return layout.address(limbs, bin) + static_cast<uint32_t>(limb) * plane_bytes();
  }

  // Adds each term's first `Limbs` limbs. It leaves what the last of them held in `old` and, if there are
  // several, the amount whose low digit went there in `high`.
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

  template <class Bits>
  static __device__ __forceinline__ uint32_t top_word(Bits bits) {
    return static_cast<uint32_t>(bits >> (8 * sizeof(Bits) - 32));
  }

  template <class T, class Bits>
  __device__ __forceinline__ int position_in_window(Bits bits) const {
    const uint32_t exponent = top_word(bits) << 1 >> (32 - limb_scale<T>::format().exponent_bits);
    return static_cast<int>(exponent) - (1 + limb_bits * window.first);
  }

  // With its exponent replaced, a float is the integer wanted, and one exact conversion gives sign and shift.
  __device__ __forceinline__ term<int32_t> ordinary_term(uint32_t bits, int position, bool ordinary) const {
    const int limb = position >> 5;
    const uint32_t lowering =
        static_cast<uint32_t>(limb_bits * window.first + float32_format().unit_exponent()) << 23;
    const uint32_t scaled = bits - lowering - (static_cast<uint32_t>(limb) << 28);
    const int64_t whole = __float2ll_rz(__uint_as_float(ordinary ? scaled : 0));
    return {limb, static_cast<uint32_t>(whole), static_cast<int32_t>(whole >> limb_bits)};
  }

  __device__ __forceinline__ term<int64_t> ordinary_term(uint64_t bits, int position, bool ordinary) const {
    const uint32_t top = (top_word(bits) & 0x800fffffU) | 0x43300000U;
    const int64_t mantissa =
        __double2ll_rz(__hiloint2double(ordinary ? static_cast<int>(top) : 0, static_cast<int>(bits)));
    const auto low = static_cast<uint32_t>(mantissa);
    const uint32_t high = top_word(static_cast<uint64_t>(mantissa));
    const uint64_t third = __funnelshift_l(high, static_cast<int32_t>(high) >> 31, position);
    return {position >> 5, __funnelshift_l(0, low, position),
            static_cast<int64_t>(third << 32 | __funnelshift_l(low, high, position))};
  }

  // One comparison rules out zero, subnormals, infinities, NaN, and terms that stick out of the window.
  template <class T>
  __device__ __forceinline__ bool is_ordinary(int position) const {
    const int finite = limb_scale<T>::format().special_exponent() - 1 - limb_bits * window.first;
    const int inside = limb_bits * (window.count - limb_scale<T>::limbs_per_term + 1);
    return static_cast<uint32_t>(position) < static_cast<uint32_t>(larger(0, smaller(finite, inside)));
  }

  template <class T, class Bits>
  static __device__ __forceinline__ auto signed_mantissa(Bits bits) {
    using mantissa = typename limb_scale<T>::mantissa;
    constexpr auto hidden = static_cast<Bits>(limb_scale<T>::format().hidden_bit());
    const auto magnitude = static_cast<mantissa>((bits & (hidden - 1)) | hidden);
    return static_cast<mantissa>(bits) < 0 ? -magnitude : magnitude;
  }

  __device__ __forceinline__ void carry_on(uint32_t bin, int limb, int64_t amount) const {
#pragma unroll 1
    for (; amount != 0 && window.holds(limb); ++limb) {
      int32_t* const place = limbs + (limb - window.first) * layout.plane() + layout.slot(bin);
      amount = left_over(amount, atomicAdd(place, static_cast<int32_t>(amount)));
    }
    if (amount != 0) overflow.add(bin, limb, amount);
  }

  // These two are out of line, and given a copy, so that the rare paths cost the common one neither code nor
  // stack.
  template <class T>
  static __device__ __noinline__ void finish_adding(shared_sums self, uint32_t bin, T value, int32_t carry) {
    using scale = limb_scale<T>;
    const float_parts parts = take_apart(bit_cast<typename scale::bits>(value), scale::format());
    const term<int64_t> whole = make_term<int64_t>(parts);
    add_anywhere(self, bin,
                 carry != 0 ? term<int64_t>{whole.limb + scale::limbs_per_term - 1, 0, carry} : whole,
                 parts.special);
  }

  static __device__ __noinline__ void add_anywhere(shared_sums self, uint32_t bin, term<int64_t> value,
                                                   uint32_t special) {
    if (special != 0) {
      self.overflow.flag(bin, special);
      return;
    }
#pragma unroll 1
    for (int half = 0; half < 2; ++half)
      self.carry_on(bin, value.limb + half, half == 0 ? value.low : value.high);
  }
};

}  // namespace samebits::detail

#endif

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

// Skips a zero digit without a branch, which would keep a thread's updates from overlapping.
__device__ __forceinline__ int32_t fetch_add_shared(uint32_t address, uint32_t digit) {
  int32_t old = 0;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p atom.shared.add.u32 %0, [%1], %2; }"
               : "+r"(old)
               : "r"(address), "r"(digit)
               : "memory");
  return old;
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
    term<typename scale::mantissa> terms[Count];
    bool unusual[Count];
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) {
      const auto bits = bit_cast<typename scale::bits>(values[i]);
      const int position = position_in_window<T>(bits);
      const bool wanted = bins[i] < static_cast<uint32_t>(layout.bins);
      terms[i] = make_term(wanted && is_ordinary<T>(position) ? signed_mantissa<T>(bits) : 0, position);
      unusual[i] = wanted && !is_ordinary<T>(position) && bits << 1 != 0;
    }
    add_to_limbs<scale::limbs_per_term>(bins, terms);

    bool unfinished = false;
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) unfinished |= unusual[i] | (static_cast<int32_t>(terms[i].high) != 0);
    if (!unfinished) return;
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) {
      const auto carry = static_cast<int32_t>(terms[i].high);
      if (unusual[i] || carry != 0) finish_adding(*this, bins[i], values[i], carry);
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
    add_to_limbs<Limbs>(&bin, terms);
    if (terms[0].high != 0)
      add_anywhere(*this, bin, {window.first + value.limb + Limbs - 1, 0, terms[0].high}, 0);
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
  // Adds each term's first `Limbs` limbs, and leaves in its `high` what is still to add above them.
  template <int Limbs, int Count, class High>
  __device__ __forceinline__ void add_to_limbs(const uint32_t* bins, term<High> (&terms)[Count]) const {
    const auto plane_bytes = static_cast<uint32_t>(4 * layout.plane());
    uint32_t addresses[Count];
    int32_t old[Count];
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) {
      addresses[i] = layout.address(limbs, bins[i]) + static_cast<uint32_t>(terms[i].limb) * plane_bytes;
      old[i] = fetch_add_shared(addresses[i], terms[i].low);
    }
    SAMEBITS_UNROLL
    for (int i = 0; i < Count; ++i) terms[i].high += carry_out(old[i], terms[i].low);
    SAMEBITS_UNROLL
    for (int step = 1; step < Limbs; ++step) {
      SAMEBITS_UNROLL
      for (int i = 0; i < Count; ++i)
        old[i] = fetch_add_shared(addresses[i] += plane_bytes, static_cast<uint32_t>(terms[i].high));
      SAMEBITS_UNROLL
      for (int i = 0; i < Count; ++i) terms[i].high = left_over(terms[i].high, old[i]);
    }
  }

  template <class T, class Bits>
  __device__ __forceinline__ int position_in_window(Bits bits) const {
    constexpr float_format format = limb_scale<T>::format();
    const int exponent = static_cast<int>(bits >> format.fraction_bits) & format.special_exponent();
    return exponent - (1 + limb_bits * window.first);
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

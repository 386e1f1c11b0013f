// Scalars and narrow rows, added straight into 64-bit words in global memory, as racy atomics would be. A
// sum's words hold digits: bits of its terms at fixed positions, with room above them for every carry.
#pragma once

#include "core/plans/hot_rows.hpp"
#include "core/read_element.hpp"
#include "cuda/runtime/grid.cuh"
#include "cuda/strategies.hpp"

namespace samebits::detail::cuda {

// Neighbouring words of a bin, which neighbouring lanes update as one request to memory.
template <class Total>
inline constexpr int side_by_side = digits_side_by_side(std::is_same_v<Total, sum_total<double>>);

// Each bin has four bits of flags. Three record NaN and the infinities, and this one that it has stray
// digits.
inline constexpr uint32_t has_strays = 8;

// 2^exponent, down to the least subnormal.
__device__ __forceinline__ double power_of_two(int exponent) {
  return exponent >= -1022 ? __hiloint2double((1023 + exponent) << 20, 0)
                           : __longlong_as_double(int64_t{1} << (exponent + 1074));
}

// The words that every bin has. The first block chooses them. If they prove too few, each block widens its
// own copy in the same way.
struct word_layout {
  // Digit d holds the bits from position bottom + d * digit_bits up. A fold has one digit, and a count none.
  int bottom;
  int digits;
  // 1 if each bin has one more word, which counts its elements.
  int counted;
  // Neighbouring slices have neighbouring keys, so the words need not fit the cache.
  int is_local;

  SAMEBITS_INLINE int words() const { return digits + counted; }
};

// The layout that the planner expects.
SAMEBITS_INLINE word_layout usual_layout(const direct_plan& plan) {
  return {0, plan.usual_digits, plan.counting == bin_counting::always, 0};
}

// The first bins of the hot rows, with the hottest in front.
struct hot_row_list {
  uint32_t count;
  uint32_t first_bins[most_hot_rows];
};

struct direct_state {
  word_layout layout;
  // How many digits beyond the layout the farthest strays of this pass lie, on each side. Zero means no
  // stray.
  uint32_t farthest_below;
  uint32_t farthest_above;
  uint32_t strays_overflowed;
};

// A stray is a digit that the layout has no word for. Strays lie in a hash map, where a tag names the place
// and the digit, and a tag of zero marks a free slot.
struct stray_digit {
  uint64_t tag;
  uint64_t word;
};

struct direct_arrays {
  direct_plan plan;
  direct_state* state;
  block_votes odd_results;
  hot_row_list* hot_lists;
  uint32_t* flags;
  stray_digit* strays;
  // Only if rows of bins are hashed. Each slot holds the first bin of its row plus one, or zero if it is
  // free.
  uint32_t* row_tags;
  uint64_t* words;
  // An item is four neighbouring slices of one column. Dividing an item's number by these finds where it
  // lies.
  fast_divisor columns;
  fast_divisor quads;
  // How many neighbouring bins one index names.
  fast_divisor row;
  // The size of the first pass under the usual layout. The host finds it, which saves every warp the
  // divisions.
  uint32_t usual_places;
};

// The words of one pass. A place is where a bin's words lie: the bin's own number, or if rows are hashed, its
// position among the slots. A pass covers `places` of them, and numbers them from `first`.
template <class Total>
struct direct_words {
  const direct_arrays& arrays;
  word_layout layout;
  uint32_t first;
  uint32_t places;

  __device__ __forceinline__ uint64_t* word(uint32_t place, int number) const {
    constexpr int together = side_by_side<Total>;
    if (together == 1 || number >= layout.digits) return arrays.words + (uint64_t{places} * number + place);
    return arrays.words + (uint64_t{places} * (number & ~1) + 2 * place + (number & 1));
  }

  __device__ __forceinline__ int position_of(int digit) const {
    return layout.bottom + digit * arrays.plan.digit_bits;
  }

  __device__ __forceinline__ uint32_t flags(uint32_t place) const {
    return arrays.flags[place / 8] >> (place % 8 * 4) & 15;
  }

  __device__ __forceinline__ void flag(uint32_t place, uint32_t flags) const {
    uint32_t* const eight = arrays.flags + place / 8;
    const uint32_t bits = flags << (place % 8 * 4);
    // A stale copy in the cache costs only an atomic.
    if ((*eight & bits) != bits) atomicOr(eight, bits);
  }

  // The place of a row's first bin, which may lie outside the pass.
  __device__ __forceinline__ uint32_t place_of_row(uint32_t first_bin) const {
    return (arrays.row_tags == nullptr ? first_bin : claim_slot(arrays, first_bin) * arrays.row.value()) -
           first;
  }

  // Finds a stray's word, and with `adds` makes it if need be. Null if it is absent or the map has no room.
  __device__ __forceinline__ uint64_t* stray_word(uint32_t place, int digit, bool adds) const {
    constexpr int most_probes = 64;
    const uint64_t tag = (uint64_t{place} + 1) << 32 | static_cast<uint32_t>(digit);
    const uint32_t mask = (1U << arrays.plan.stray_shift) - 1;
    const auto home = static_cast<uint32_t>(tag * 0x9e3779b97f4a7c15ULL >> (64 - arrays.plan.stray_shift));
#pragma unroll 1
    for (int probe = 0; probe < most_probes; ++probe) {
      stray_digit& stray = arrays.strays[(home + probe) & mask];
      const uint64_t found =
          adds ? atomicCAS(reinterpret_cast<unsigned long long*>(&stray.tag), 0, tag) : stray.tag;
      if (found == tag || (adds && found == 0)) return &stray.word;
      if (found == 0) break;
    }
    return nullptr;
  }

 private:
  // There are twice as many slots as rows. Only an index that changes between passes could fill them.
  static __device__ __noinline__ uint32_t claim_slot(const direct_arrays& arrays, uint32_t first_bin) {
    const uint32_t slots = 1U << arrays.plan.slot_shift;
    uint32_t slot = first_bin * 0x9e3779b9U >> (32 - arrays.plan.slot_shift);
#pragma unroll 1
    for (uint32_t probe = 0; probe < slots; ++probe, slot = (slot + 1) & (slots - 1)) {
      uint32_t found = arrays.row_tags[slot];
      if (found == 0) found = atomicCAS(arrays.row_tags + slot, 0, first_bin + 1);
      if (found == 0 || found == first_bin + 1) break;
    }
    return slot;
  }
};

}  // namespace samebits::detail::cuda

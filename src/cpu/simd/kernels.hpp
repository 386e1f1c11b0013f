// The inner loops, compiled once for each instruction set and chosen at run time. They need the default
// floating-point mode, and pointers that are aligned to their element.
#pragma once

#include <array>
#include <cstddef>

#include "core/keys/axis.hpp"
#include "core/plans/cpu_plan.hpp"
#include "core/terms/fold_code.hpp"

namespace samebits::detail::cpu {

// A kernel takes at most one batch, and may write on to the end of a full one, unless it says otherwise.
template <class T>
using batch_buffer = std::array<T, batch_elements>;

// The key of a coordinate that is in no bin.
inline constexpr uint32_t no_key = UINT32_MAX;

// A sum in fixed point. Digit k of an entry counts units of 2^(exponent + k * digit_bits), in two's
// complement and without carries: one value adds at most 2^digit_bits to it.
struct sum_window {
  int digits = 1;
  int digit_bits = 32;
  int exponent = 0;
};

// One exact total, in limbs that start at 0.
struct line_sum {
  int32_t limbs[limb_scale<double>::full_range] = {};
  uint32_t flags = 0;
  // Where the next batch of float64 is expected to have its lowest bit.
  int expected_bottom = -80;

  limb_span span() { return {limbs, 1, {0, limb_scale<double>::full_range}}; }
  void add(const term<int64_t>& value) { deposit(value, span()); }
  void merge(const_limb_span other, uint32_t other_flags) {
    deposit(other, span());
    flags |= other_flags;
  }
};

// Inputs that will be read next. Fetching them while entries are updated keeps memory busy all the time.
struct lookahead {
  static constexpr int most_streams = 3;
  int streams = 0;
  const std::byte* next[most_streams] = {};
  int element_bytes[most_streams] = {};

  void note(const std::byte* address, int bytes) {
    if (streams == most_streams) return;
    next[streams] = address;
    element_bytes[streams++] = bytes;
  }
};

enum class combine : std::uint8_t { max, bit_or, bit_xor, add, count };

// Row r of a batch is added to the `width` entries from entries[r] on.
struct entry_update {
  uint64_t* table;
  // From one copy of the table to the next, in words. 0 if there is one copy.
  int64_t copy_stride;
  const uint32_t* entries;
  int rows;
  int width;
  // The entry past the last bin, which takes the elements that are left out.
  uint32_t spare_entry;
  const lookahead* ahead;
};

struct axis_slots {
  uint32_t bins;
  uint32_t below;
  uint32_t above;
};

struct kernels {
  const char* instruction_set;

  void (*widen_to_int64)(const void* from, dtype type, int count, int64_t* to);
  // From any type of up to 16 bits.
  void (*widen_to_float)(const void* from, dtype type, int count, float* to);
  void (*widen_to_double)(const void* from, dtype type, int count, double* to);
  void (*encode_words)(const void* from, dtype type, int count, const fold_code& code, uint64_t* to);
  // The next two are for float32 and float64. `to` may be `a` or `b`, and needs no padding.
  void (*add_pairs)(const void* a, const void* b, dtype type, int count, void* to);
  void (*limb_bits_of)(const void* from, dtype type, int count, uint64_t* to);
  // These two are for any number of floats.
  bool (*has_nan)(const void* from, dtype type, int64_t count);
  bool (*has_nan_or_minus_zero)(const void* from, dtype type, int64_t count);

  // False, with the keys undefined, if any index is negative or reaches `limit`, which is at most 2^31.
  bool (*keys_from_index)(const void* index, dtype type, int count, uint32_t limit, uint32_t* keys);
  // For float32 or float64. Lists the positions that the guess cannot settle, and returns their number.
  int (*guess_slots)(const void* coordinates, dtype type, int count, const even_axis& axis, axis_slots layout,
                     uint32_t* slots, std::uint16_t* unsure);
  // keys = keys * slot_count + slots, or no_key if either is that.
  void (*append_slots)(const uint32_t* slots, int count, uint32_t slot_count, uint32_t* keys);
  // keys = min(keys - first, limit)
  void (*clip_keys)(int count, uint32_t first, uint32_t limit, uint32_t* keys);
  // The bits in which any key differs from the first.
  uint32_t (*differing_bits)(const uint32_t* keys, int count);

  // For entries of one digit. When counting, there are no terms.
  void (*update_entries)(const entry_update& update, combine how, const uint64_t* terms);
  // Counts any number of keys where they lie, and ignores the update's entries. They are uint8, or integers
  // of 32 or 64 bits, and `first_key` has entry 0. Stops before a group with a key that the table lacks, and
  // returns how many it took. The last copy of the table must have room up to a power of two.
  int64_t (*count_keys)(const entry_update& update, const void* keys, dtype type, int64_t count,
                        int64_t first_key);
  // For float32 or float64. Lists the positions that the window cannot hold, and returns their number.
  int (*add_floats)(const entry_update& update, const void* values, dtype type, sum_window window,
                    std::uint16_t* outliers);
  // For entries with two digits of 32 bits.
  void (*add_wide_integers)(const entry_update& update, const uint64_t* values, bool is_unsigned);
  // Combines from[i] into to[i], for any number of words.
  void (*merge_words)(combine how, const uint64_t* from, int64_t count, uint64_t* to);
  // The bits that any of the words' magnitudes uses, for any number of words.
  uint64_t (*magnitude_bits)(const uint64_t* words, int64_t count);
};

// For the best instruction set that this processor has.
const kernels& simd();

}  // namespace samebits::detail::cpu

// The inner loops, compiled once for each instruction set and chosen at run time. They need the default
// floating-point mode, and pointers that are aligned to their element.
#pragma once

#include <array>
#include <cstddef>

#include "core/axis.hpp"
#include "core/cpu_plan.hpp"
#include "core/fold_code.hpp"

namespace samebits::detail::cpu {

// A kernel takes at most one batch, and may write on to the end of a full one, unless it says otherwise.
template <class T>
using batch_buffer = std::array<T, batch_elements>;

// The key of a coordinate that is in no bin.
inline constexpr uint32_t no_key = UINT32_MAX;

// A sum in fixed point. Lane k of a cell counts units of 2^(exponent + k * lane_bits), in two's complement
// and without carries: one value adds at most 2^lane_bits to it.
struct sum_window {
  int lanes = 1;
  int lane_bits = 32;
  int exponent = 0;
};

// One exact total, in limbs that start at 0.
struct line_sum {
  int32_t limbs[limb_scale<double>::full_range] = {};
  uint32_t flags = 0;
  // Where the next batch of float64 is expected to have its lowest bit.
  int expected_bottom = -80;

  limb_row row() { return {limbs, 1, {0, limb_scale<double>::full_range}}; }
};

// Inputs that will be read next. Fetching them while cells are updated keeps memory busy all the time.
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

// Row r of a batch joins the `width` cells from cells[r] on.
struct cell_update {
  uint64_t* table;
  // From one copy of the table to the next, in words. 0 if there is one copy.
  int64_t copy_stride;
  const uint32_t* cells;
  int rows;
  int width;
  // The cell past the last bin, which takes the elements that are left out.
  uint32_t spare_cell;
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
  // From float16 or bfloat16.
  void (*widen_to_float)(const void* from, dtype type, int count, float* to);
  void (*widen_to_double)(const void* from, dtype type, int count, double* to);
  void (*encode_words)(const void* from, dtype type, int count, const fold_code& code, uint64_t* to);
  // The next two are for float32 and float64. `to` may be `a` or `b`, and needs no padding.
  void (*add_pairs)(const void* a, const void* b, dtype type, int count, void* to);
  void (*limb_bits_of)(const void* from, dtype type, int count, uint64_t* to);
  bool (*has_nan)(const void* from, dtype type, int count);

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

  // For cells of one lane. When counting, there are no terms.
  void (*update_cells)(const cell_update& update, combine how, const uint64_t* terms);
  // Any number of uint8 or of 32 or 64-bit integers, less `first_key`, take the place of the update's cells.
  // Takes them in groups for as long as they lie below the spare cell, and returns how many it took.
  int64_t (*count_keys)(const cell_update& update, const void* keys, dtype type, int64_t count,
                        int64_t first_key);
  // For float32 or float64. Lists the positions that the window cannot hold, and returns their number.
  int (*add_floats)(const cell_update& update, const void* values, dtype type, sum_window window,
                    std::uint16_t* outliers);
  // For cells with two lanes of 32 bits.
  void (*add_wide_integers)(const cell_update& update, const uint64_t* values, bool is_unsigned);
  // to[i] joins from[i], for any number of words.
  void (*merge_words)(combine how, const uint64_t* from, int64_t count, uint64_t* to);
  // The bits that any of the words' magnitudes uses, for any number of words.
  uint64_t (*magnitude_bits)(const uint64_t* words, int64_t count);
  // Rounds cells of one or two lanes to float32 or float64, with no padding. With counts, gives their means
  // as float32. False, with the results undefined, if that might round twice.
  bool (*round_cells)(const uint64_t* cells, const uint64_t* counts, int count, sum_window window, dtype type,
                      void* results);

  // For float32, float64, int64 or uint64.
  void (*sum_batch)(const void* values, dtype type, int count, line_sum& total);
  uint64_t (*fold_batch)(const void* values, dtype type, int count, const fold_code& code);
};

// For the best instruction set that this processor has.
const kernels& simd();

}  // namespace samebits::detail::cpu

// Steps on a user's cells.
#pragma once

#include "core/tasks/array_tasks.hpp"
#include "samebits/detail/exact_words.hpp"
#include "samebits/detail/fixed_word.hpp"

namespace samebits::detail {

struct round_cells_task {
  uint64_t* words;
  // A fixed cell has one word, and an exact cell several.
  int words_per_cell;
  float_format terms;
  int exponent;
  column out;
  bool clear;
  // Words in which a user's kernel notes a bad index. If it did, every result is NaN.
  const uint64_t* bad_marks;
  int mark_count;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    uint64_t* const cell = words + number * words_per_cell;
    uint64_t marks = 0;
    for (int mark = 0; mark < mark_count; ++mark) marks |= bad_marks[mark];
    const float_format result = format_of(out.type);
    store_at(out, number, marks != 0 ? result.canonical_nan() : rounded(cell, result));
    for (int word = 0; clear && word < words_per_cell; ++word) cell[word] = 0;
  }

 private:
  SAMEBITS_INLINE uint64_t rounded(const uint64_t* cell, float_format result) const {
    constexpr int few = atomics::words_for(float16_format());
    constexpr int usual = atomics::words_for(float32_format());
    constexpr int many = atomics::words_for(float64_format());
    if (words_per_cell == few) return atomics::rounded_total<few>(cell, terms, result);
    if (words_per_cell == usual) return atomics::rounded_total<usual>(cell, terms, result);
    if (words_per_cell == many) return atomics::rounded_total<many>(cell, terms, result);
    return atomics::rounded_fixed_total(*cell, exponent, result);
  }
};

}  // namespace samebits::detail

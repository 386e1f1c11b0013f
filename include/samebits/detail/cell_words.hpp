// The two ways to reach a cell's signed 64-bit words: as their one owner, or among any number of threads.
// Each has
//   send(word, tag, value, merge, deposit)  to call deposit(value), perhaps after merging those of several
//   threads, add(word, digit)                        which wraps around and returns the carry, and
//   change_low_half(change)                 to replace the low 32 bits of word 0 by change(those bits).
#pragma once

#include "samebits/atomic.hpp"

namespace samebits::detail::atomics {

template <class Result>
SAMEBITS_INLINE constexpr float_format result_format() {
  static_assert(is_float<Result>, "samebits: value<Result>() needs float16, bfloat16, float or double");
  return format_of<Result>();
}

// As for a limb: 1 if adding `digit`, taken as unsigned, moves a word past the top of the signed range.
SAMEBITS_INLINE int word_carry(uint64_t old, uint64_t digit) {
  return static_cast<int64_t>(old) > static_cast<int64_t>(digit ^ ~top_bit<uint64_t>) ? 1 : 0;
}

template <class Word, class Change>
SAMEBITS_INLINE Word with_low_half_changed(Word word, Change& change) {
  const auto low = static_cast<uint32_t>(word);
  return word ^ low ^ change(low);
}

struct owned_words {
  uint64_t* words;

  template <class Value, class Merge, class Deposit>
  SAMEBITS_INLINE void send(int /*word*/, uint32_t /*tag*/, Value value, Merge&& /*merge*/,
                            Deposit&& deposit) const {
    deposit(value);
  }

  SAMEBITS_INLINE int add(int word, uint64_t digit) const {
    const int carry = word_carry(words[word], digit);
    words[word] += digit;
    return carry;
  }

  template <class Change>
  SAMEBITS_INLINE void change_low_half(Change&& change) const {
    words[0] = atomics::with_low_half_changed(words[0], change);
  }
};

struct contended_words {
  uint64_t* words;
  atomic_options options;

  // Values merge only if they have the same word and the same tag, which is below 8.
  template <class Value, class Merge, class Deposit>
  SAMEBITS_INLINE void send(int word, uint32_t tag, Value value, Merge&& merge, Deposit&& deposit) const {
    const char* const place = reinterpret_cast<const char*>(words + word) + tag;
    send_combined(is_relaxed(options.order), words, place, value, merge, deposit);
  }

  SAMEBITS_INLINE int add(int word, uint64_t digit) const {
    if (!in_halves()) return word_carry(fetch<op::add>(words + word, digit, options), digit);
    auto* const halves = reinterpret_cast<uint32_t*>(words + word);
    const auto low = static_cast<uint32_t>(digit);
    const bool wrapped = low != 0 && fetch<op::add>(halves, low, options) + low < low;
    const int64_t high = static_cast<int64_t>(digit >> limb_bits) + (wrapped ? 1 : 0);
    const auto high_digit = static_cast<uint32_t>(high);
    const uint32_t old = high_digit != 0 ? fetch<op::add>(halves + 1, high_digit, options) : 0;
    return static_cast<int>(left_over(high, static_cast<int32_t>(old)));
  }

  template <class Change>
  SAMEBITS_INLINE void change_low_half(Change&& change) const {
    if (in_halves()) {
      change_low_half_of(reinterpret_cast<uint32_t*>(words), change);
    } else {
      change_low_half_of(words, change);
    }
  }

 private:
  // Shared memory has no 64-bit add, only a retry loop.
  SAMEBITS_INLINE bool in_halves() const {
#ifdef __CUDA_ARCH__
    return !__isGlobal(words);
#else
    return false;
#endif
  }

  template <class Word, class Change>
  SAMEBITS_INLINE void change_low_half_of(Word* first, Change& change) const {
    SAMEBITS_NO_UNROLL
    for (Word seen = load(first, {options.scope});;) {
      const Word changed = atomics::with_low_half_changed(seen, change);
      if (changed == seen) return;
      const Word found = compare_and_swap(first, seen, changed, options);
      if (found == seen) return;
      seen = found;
    }
  }
};

// A friend of each kind of cell.
struct cell_access {
  template <class Cell>
  static SAMEBITS_INLINE contended_words contended(Cell* cell, atomic_options options) {
    return {cell->words_, options};
  }

  template <class Cell>
  static SAMEBITS_INLINE const auto& words(const Cell& cell) {
    return cell.words_;
  }
};

}  // namespace samebits::detail::atomics

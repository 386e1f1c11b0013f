// The ways to reach a cell's signed 64-bit words: as their one owner, or among any number of threads. Each
// has
//
//   send(word, tag, value, merge, deposit)  calls deposit(value), perhaps after merging a warp's values
//   add(word, digit)                        adds with wrap-around, and returns the carry
//   change_low_half(change)                 replaces the low 32 bits of word 0 by change(those bits)
#pragma once

#include "samebits/atomic.hpp"

namespace samebits::detail::atomics {

template <class Result>
SAMEBITS_INLINE constexpr float_format result_format() {
  static_assert(is_float<Result>, "samebits: a cell rounds to float16, bfloat16, float or double");
  return format_of<Result>();
}

// 1 if adding `digit`, taken as unsigned, moves a word that held `old` past the top of the signed range.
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
    send_combined(is_relaxed(options.order), words, place_of(word, tag), value, merge, deposit);
  }

  SAMEBITS_INLINE const void* place_of(int word, uint32_t tag) const {
    return reinterpret_cast<const char*>(words + word) + tag;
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

// The bits of `old` plus a total, rounded once. `spell(span)` deposits the total into limbs 0 to Limbs - 1,
// where limb 0 counts units of 2^UnitExponent. The span is widened at both ends to hold any `old` too.
template <int UnitExponent, int Limbs, class Result, class Spell>
SAMEBITS_INLINE Result rounded_sum(Result old, uint32_t flags, Spell&& spell) {
  constexpr float_format format = format_of<Result>();
  float_parts parts = take_apart(bits_of(old), format);
  if ((flags | parts.special) != 0) return from_bits<Result>(special_result(flags | parts.special, format));
  constexpr int offset = format.unit_exponent() - UnitExponent;
  constexpr int first = smaller(0, offset / limb_bits - 1);
  constexpr int end = larger(Limbs, (offset + format.special_exponent()) / limb_bits + 3) + 1;
  int32_t limbs[end - first] = {};
  const limb_span span{limbs, 1, {first, end - first}};
  spell(span);
  parts.position += offset;
  deposit(make_term<int64_t>(parts), span);
  return from_bits<Result>(round_to(format, leading_bits_of(span, UnitExponent)));
}

template <class T>
using if_term = std::enable_if_t<std::is_arithmetic_v<T> || is_half<T>>;

// The own_value of `operand` converted to T. Each library's 16-bit floats convert only through float.
template <class T, class Operand>
SAMEBITS_INLINE own_type<T> own_term(Operand operand) {
  if constexpr (std::is_same_v<own_type<T>, own_type<Operand>>) {
    return atomics::own_value(operand);
  } else if constexpr (is_half<Operand>) {
    return atomics::own_value(static_cast<T>(static_cast<float>(atomics::own_value(operand))));
  } else {
    return atomics::own_value(static_cast<T>(operand));
  }
}

// The one way into a cell's words. Each kind of cell names it as a friend.
struct cell_access {
  template <class Cell>
  static SAMEBITS_INLINE owned_words owned(Cell* cell) {
    return owned_words{cell->words_};
  }

  template <class Cell>
  static SAMEBITS_INLINE contended_words contended(Cell* cell, atomic_options options) {
    return {cell->words_, options};
  }

  // Adds or subtracts a term or another cell. `words` are those of a Cell.
  template <bool Subtracts, class Access, class Cell, class Operand>
  static SAMEBITS_INLINE void add(const Access& words, const Cell* /*kind*/, const Operand& operand) {
    static_assert(!is_cell<Operand> || std::is_same_v<Operand, Cell>,
                  "samebits: only cells of the same type can be added to each other");
    static_assert(!has_float_parts<Operand>,
                  "samebits: a vector is added to several cells, so use atomic_add, or add each part");
    if constexpr (std::is_same_v<Operand, Cell>) {
      operand.add_to(words, Subtracts);
    } else if constexpr (!is_cell<Operand> && !has_float_parts<Operand>) {
      Cell::add_term(words, signed_term<Subtracts, Cell>(operand));
    }
  }

  template <bool Subtracts, class Cell, class Operand>
  static SAMEBITS_INLINE void add_atomically(Cell* cells, const Operand& operand, atomic_options options) {
    if constexpr (has_float_parts<Operand>) {
      const auto vector = atomics::own_value(operand);
      SAMEBITS_UNROLL
      for (int part = 0; part < parts_of<Operand>::count; ++part)
        add_atomically<Subtracts>(cells + part, vector.parts[part], options);
    } else {
#ifdef __CUDA_ARCH__
      if constexpr (!is_cell<Operand>) {
        // An add in shared memory is so quick that a call would slow it.
        if (is_relaxed(options.order) && options.scope == thread_scope::device && __isGlobal(cells)) {
          const auto term = signed_term<Subtracts, Cell>(operand);
          // Zeros are common, and change no total.
          if (bits_of(term) != 0) add_out_of_line(cells, term);
          return;
        }
      }
#endif
      add<Subtracts>(contended(cells, options), cells, operand);
    }
  }

  template <class Cell>
  static SAMEBITS_INLINE bool are_equal(const Cell& a, const Cell& b) {
    return a.has_total_of(b);
  }

  // These two serve OpenMP's reductions.
  template <class Total>
  static SAMEBITS_INLINE void merge(Total& total, const Total& other) {
    other.add_to(owned(&total), false);
  }

  template <class Total>
  static SAMEBITS_INLINE void clear(Total& total) {
    total = Total();
  }

 private:
  template <bool Subtracts, class Cell, class Operand>
  static SAMEBITS_INLINE own_type<typename Cell::value_type> signed_term(Operand operand) {
    const auto term = atomics::own_term<typename Cell::value_type>(operand);
    return Subtracts ? negated(term) : term;
  }

  // A kernel's adds with the default options all call one copy of the code, which is long. It must find the
  // active lanes for itself: a mask that is passed into a function can deadlock the warp.
  template <class Cell>
  static SAMEBITS_NOINLINE void add_out_of_line(Cell* cell, own_type<typename Cell::value_type> term) {
    Cell::add_term(contended(cell, {}), term);
  }
};

}  // namespace samebits::detail::atomics

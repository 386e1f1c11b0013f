// One thread's totals of products for a range of bins, in carry-save form: each limb of a total has a 128-bit
// word of its own, so that an add never carries from one word to the next. A term adds less than 2^95 to a
// word, so the table must be emptied before it has taken 2^31 elements.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "core/terms/product.hpp"
#include "cpu/runtime/memory.hpp"

namespace samebits::detail::cpu {

// An element on its way to a table: its value's bits, any weight's bits, and its bin within the range.
template <class Bits, bool IsWeighted>
struct [[gnu::packed]] product_record {
  using bits = Bits;
  static constexpr bool is_weighted = IsWeighted;

  Bits numbers[IsWeighted ? 2 : 1];
  std::uint16_t entry;

  static product_record of(const std::byte* value, const std::byte* weight) {
    product_record record{};
    record.numbers[IsWeighted ? 1 : 0] = load_word<Bits>(weight);
    record.numbers[0] = load_word<Bits>(value);
    return record;
  }
};

class carry_save_table {
 public:
  // For a job that keeps its totals, and sums its factors.
  carry_save_table(const job& work, int64_t entries)
      : work_(work),
        factors_{1, work.finish.kept.factors.window},
        products_{factors_.end(), work.finish.kept.products.window},
        stride_(products_.end()),
        entries_(entries),
        words_(make_scratch<int128_t>(entries * stride_)) {
    std::fill_n(words_.get(), entries * stride_, 0);
  }

  template <class Record>
  void add(const Record* records, int64_t count) {
    // With the types known, taking a number apart has no branch that depends on them.
    constexpr dtype usual = sizeof(typename Record::bits) == 4 ? dtype::float32 : dtype::float64;
    if (work_.terms.values.type == usual && work_.factors().type == usual)
      return add_as(records, count, usual, usual);
    add_as(records, count, work_.terms.values.type, work_.factors().type);
  }

  // Adds the entries to the job's bins from `first_bin` on, and empties them.
  void move_to_bins(int64_t first_bin) {
    const int64_t end = smaller(entries_, work_.finish.kept.factors.bins - first_bin);
    for (int64_t first = 0; first < end; first += group) {
      std::array<int, group> used;
      int count = 0;
      for (int64_t entry = first; entry < smaller(first + group, end); ++entry) {
        used[count] = static_cast<int>(entry);
        count += words_[entry * stride_] != 0 ? 1 : 0;
      }
      if (count == 0) continue;
      const std::span<const int> entries(used.data(), count);
      move_heads(entries, first_bin);
      move_total(entries, factors_, work_.finish.kept.factors, first_bin);
      move_total(entries, products_, work_.finish.kept.products, first_bin);
    }
  }

 private:
  // So many neighbouring bins share a few cache lines of each plane.
  static constexpr int group = 64;

  // The table lies in the second-level cache. These lines are the whole entry for ordinary data.
  static constexpr int records_ahead = 8;
  static constexpr int fetched_lines = 4;

  // An entry starts with its count, above which lie the flags of its factors and then of its products.
  static constexpr int factor_flags_bit = 64;
  static constexpr int product_flags_bit = 96;

  // Where a total lies in an entry.
  struct total_words {
    int first;
    limb_window window;

    int end() const { return first + window.count; }

    // Adds or subtracts magnitude * 2^position. A zero may have any position, and so may a number that
    // another thread has changed since the window was fitted, so the position is kept within the window.
    SAMEBITS_INLINE void add(int128_t* entry, uint64_t magnitude, bool negative, int position) const {
      const unsigned limb = smaller<unsigned>((position >> 5) - window.first, window.count - 1);
      const int64_t scale = (1 - 2 * int64_t{negative}) << (position & (limb_bits - 1));
      entry[first + limb] += int128_t{magnitude} * scale;
    }
  };

  template <class Record>
  SAMEBITS_INLINE void add_as(const Record* records, int64_t count, dtype value_type, dtype factor_type) {
    // Copies, which the stores below cannot be taken to change.
    const total_words factors = factors_;
    const total_words products = products_;
    int128_t* const words = words_.get();
    const int64_t stride = stride_;
    for (const Record* record = records; record != records + count; ++record) {
      if (record + records_ahead < records + count) {
        const int128_t* const coming = words + record[records_ahead].entry * stride;
        for (int line = 0; line < fetched_lines; ++line)
          __builtin_prefetch(reinterpret_cast<const char*>(coming) + line * cache_line, 1);
      }
      const float_parts value = parts_of(record->numbers[0], value_type);
      const float_parts factor =
          Record::is_weighted ? parts_of(record->numbers[Record::is_weighted], factor_type) : value;
      int128_t* const entry = words + record->entry * stride;
      if ((value.special | factor.special) != 0) [[unlikely]] {
        if (work_.terms.skip_nan && value.special == saw_nan) continue;
        *entry |= int128_t{factor.special} << factor_flags_bit | int128_t{special_product(value, factor)}
                                                                     << product_flags_bit;
      }
      ++*entry;
      factors.add(entry, factor.mantissa, factor.negative, factor.position);
      const uint128_t product = uint128_t{value.mantissa} * factor.mantissa;
      const bool negative = value.negative != factor.negative;
      const int position = value.position + factor.position;
      products.add(entry, static_cast<uint64_t>(product), negative, position);
      if constexpr (sizeof(typename Record::bits) == 8)
        products.add(entry, static_cast<uint64_t>(product >> 64), negative, position + 64);
    }
  }

  void move_heads(std::span<const int> entries, int64_t first_bin) {
    const auto& [factors, products] = work_.finish.kept;
    for (const int entry : entries) {
      const int128_t head = std::exchange(words_[entry * stride_], 0);
      factors.counts[first_bin + entry] += static_cast<uint64_t>(head);
      if (head >> factor_flags_bit == 0) continue;
      factors.flags[first_bin + entry] |= static_cast<uint32_t>(head >> factor_flags_bit);
      products.flags[first_bin + entry] |= static_cast<uint32_t>(head >> product_flags_bit);
    }
  }

  // One plane at a time, since planes that lie a power of two apart would push each other out of the cache.
  // The window holds every total, so no carry is left at the end.
  void move_total(std::span<const int> entries, const total_words& total, const bin_table& table,
                  int64_t first_bin) {
    std::array<int128_t, group> carries;
    std::fill_n(carries.begin(), entries.size(), 0);
    const int64_t stride = stride_;
    for (int plane = 0; plane < table.window.count; ++plane) {
      int128_t* const words = words_.get() + total.first + plane;
      int32_t* const limbs = table.limbs + plane * table.bins + first_bin;
      prefetch(limbs + entries.front(), 2 * group * sizeof(int32_t));
      for (std::size_t at = 0; at < entries.size(); ++at) {
        const int entry = entries[at];
        const int128_t amount = carries[at] + std::exchange(words[entry * stride], 0) + limbs[entry];
        limbs[entry] = static_cast<int32_t>(amount);
        carries[at] = (amount + 0x80000000U) >> limb_bits;
      }
    }
  }

  const job& work_;
  total_words factors_;
  total_words products_;
  int64_t stride_;
  int64_t entries_;
  scratch<int128_t> words_;
};

}  // namespace samebits::detail::cpu

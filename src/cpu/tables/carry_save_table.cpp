// A table of exact products, on their way to an accumulator. There a bin's limbs lie in a dozen planes, and
// each add passes carries on. Here they are in carry-save form: each limb has a 128-bit word of its own, and
// a bin's words lie side by side. Each entry is then moved to the planes once.
#include <utility>

#include "cpu/loaders/exact_products.hpp"
#include "cpu/tables/thread_table.hpp"

namespace samebits::detail::cpu {
namespace {

// Where a total lies in an entry.
struct carry_save_words {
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

  // Leaves 32 bits in every word but the last, which cannot grow large since the window holds the total.
  void carry(int128_t* entry) const {
    for (int word = first; word + 1 < end(); ++word)
      entry[word + 1] += std::exchange(entry[word], entry[word] & UINT32_MAX) >> limb_bits;
  }
};

class carry_save_table final : public thread_table {
 public:
  carry_save_table(const job& work, const cpu_plan& plan)
      : thread_table(work, plan, product_entry_words(work), 1, false),
        capacity_(plan.table_bins),
        factors_{1, work.finish.kept.factors.window},
        products_{factors_.end(), work.finish.kept.products.window} {}

  // Finishing empties the entries that were used, so the table is cleared only once.
  void reset(bin_range bins) override {
    if (bins_.count == 0) thread_table::reset({0, capacity_});
    bins_ = bins;
    uncarried_ = 0;
  }

 private:
  // An element adds less than 2^96 to a word.
  static constexpr int64_t most_uncarried = 1 << 30;
  // So many neighbouring bins share a few cache lines of each plane.
  static constexpr int moved_together = 64;
  // These are the whole entry, if the values have an everyday spread.
  static constexpr int fetched_lines = 4;
  // An entry starts with its count, above which lie the flags of its factors and then of its products.
  static constexpr int factor_flags_bit = 64;
  static constexpr int product_flags_bit = 96;

  int128_t* entry_at(int64_t entry) const {
    return reinterpret_cast<int128_t*>(entries_.words.get()) + entry * products_.end();
  }

  // Its batches have an entry for each element.
  void add_to_entries(const batch& elements) override {
    if ((uncarried_ += elements.rows) > most_uncarried) {
      for (int64_t entry = 0; entry < bins_.count; ++entry) {
        for (const carry_save_words& total : {factors_, products_}) total.carry(entry_at(entry));
      }
      uncarried_ = elements.rows;
    }
    elements.weights != nullptr
        ? add_typed(elements)
        : add_typed({elements.entries, elements.values, nullptr, elements.rows, elements.width});
  }

  // The loop is compiled apart for squares and for the usual types, where it then has far less to do.
  SAMEBITS_INLINE void add_typed(const batch& elements) {
    const product_format& format = work_.total.products;
    if (format.value == dtype::float32 && format.factor == dtype::float32)
      return add_as({dtype::float32, dtype::float32}, elements);
    if (format.value == dtype::float64 && format.factor == dtype::float64)
      return add_as({dtype::float64, dtype::float64}, elements);
    add_as(format, elements);
  }

  // The arguments and the first few names are copies, which the stores cannot be taken to change.
  SAMEBITS_INLINE void add_as(const product_format format, const batch elements) {
    const carry_save_words factors = factors_;
    const carry_save_words products = products_;
    int128_t* const words = entry_at(0);
    const int64_t stride = products.end();
    const uint32_t spare = bins_.spare_entry();
    for (int at = 0; at < elements.rows; ++at) {
      const int128_t* const coming =
          words + elements.entries[smaller(at + cpu_tuned.elements_ahead / 2, elements.rows - 1)] * stride;
      for (int line = 0; line < fetched_lines; ++line)
        __builtin_prefetch(reinterpret_cast<const char*>(coming) + line * cache_line, 1);
      if (elements.entries[at] == spare) continue;
      int128_t* const entry = words + elements.entries[at] * stride;
      const product_element element = product_at(format, elements, at);
      const float_parts& value = element.value;
      const float_parts& factor = element.factor;
      if ((value.special | factor.special) != 0) [[unlikely]] {
        *entry |= int128_t{factor.special} << factor_flags_bit;
        *entry |= int128_t{special_product(value, factor)} << product_flags_bit;
      }
      ++*entry;
      factors.add(entry, factor.mantissa, factor.negative, factor.position);
      const uint128_t product = uint128_t{value.mantissa} * factor.mantissa;
      const bool negative = value.negative != factor.negative;
      const int position = value.position + factor.position;
      products.add(entry, static_cast<uint64_t>(product), negative, position);
      if (size_of(format.value) == 8 || size_of(format.factor) == 8)
        products.add(entry, static_cast<uint64_t>(product >> 64), negative, position + 64);
    }
  }

  void finish_group(const filled_tables& filled, int64_t first, bin_group group, bin_set& /*open*/) override {
    for (thread_table* table : filled.tables) {
      for (int at = 0; at < group.size; at += moved_together)
        static_cast<carry_save_table*>(table)->move_to_bins(
            first + at, smaller(moved_together, group.size - at), group.places[at]);
    }
  }

  // Adds a few entries to the accumulator's bins, and empties them.
  void move_to_bins(int64_t first, int size, int64_t first_bin) {
    const auto& [factors, products] = work_.finish.kept;
    std::array<int, moved_together> used;
    std::size_t count = 0;
    for (int at = 0; at < size; ++at) {
      const int128_t head = std::exchange(*entry_at(first + at), 0);
      if (head == 0) continue;
      used[count++] = at;
      factors.counts[first_bin + at] += static_cast<uint64_t>(head);
      if (head >> factor_flags_bit == 0) continue;
      factors.flags[first_bin + at] |= static_cast<uint32_t>(head >> factor_flags_bit);
      products.flags[first_bin + at] |= static_cast<uint32_t>(head >> product_flags_bit);
    }
    if (count == 0) return;
    move_total({used.data(), count}, entry_at(first) + factors_.first, factors, first_bin);
    move_total({used.data(), count}, entry_at(first) + products_.first, products, first_bin);
  }

  // One plane at a time, since planes that lie a power of two apart would push each other out of the cache.
  // The window holds every total, so no carry is left at the end.
  void move_total(std::span<const int> used, int128_t* words, const bin_table& table,
                  int64_t first_bin) const {
    std::array<int128_t, moved_together> carries;
    std::fill_n(carries.begin(), used.size(), 0);
    const int64_t stride = products_.end();
    for (int plane = 0; plane < table.window.count; ++plane, ++words) {
      int32_t* const limbs = table.limbs + plane * table.bins + first_bin;
      prefetch(limbs + used.front(), 2 * moved_together * sizeof(int32_t));
      for (std::size_t at = 0; at < used.size(); ++at) {
        const int128_t amount = carries[at] + std::exchange(words[used[at] * stride], 0) + limbs[used[at]];
        limbs[used[at]] = static_cast<int32_t>(amount);
        carries[at] = (amount + 0x80000000U) >> limb_bits;
      }
    }
  }

  int64_t capacity_;
  carry_save_words factors_;
  carry_save_words products_;
  int64_t uncarried_ = 0;
};

}  // namespace

std::unique_ptr<thread_table> make_carry_save_table(const job& work, const cpu_plan& plan) {
  return std::make_unique<carry_save_table>(work, plan);
}

}  // namespace samebits::detail::cpu

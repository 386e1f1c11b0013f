// A table whose entries are integers: a count, a fold's word, or the digits of an exact sum.
#include "cpu/finish/finish_group.hpp"
#include "cpu/tables/thread_table.hpp"

namespace samebits::detail::cpu {
namespace {

// A digit that has reached 2^this moves to its bin's spill.
constexpr int full_digit_bits = 62;

class digit_table final : public thread_table {
 public:
  digit_table(const job& work, const cpu_plan& plan, sum_window window)
      : thread_table(work, plan, window.digits, plan.table_copies, false),
        how_(sums(work.total.kind)    ? combine::add
             : folds(work.total.kind) ? static_cast<combine>(work.total.code.how)
                                      : combine::count),
        window_(window),
        unit_exponent_(unit_exponent_of(work.total.kind)) {}

  void reset(bin_range bins) override {
    thread_table::reset(bins);
    unchecked_rows_ = 0;
  }

 private:
  // Where a digit's units lie among the limbs' bits.
  int position_of(int digit) const { return window_.exponent + digit * window_.digit_bits - unit_exponent_; }

  void add_to_entries(const batch& elements) override {
    const entry_update update = update_of(elements);
    const auto* const words = static_cast<const uint64_t*>(elements.values);
    if (how_ != combine::add) return simd().update_entries(update, how_, words);
    if (unchecked_rows_ + elements.rows > int64_t{1} << (full_digit_bits - window_.digit_bits))
      spill_full_digits();
    unchecked_rows_ += elements.rows;

    if (is_float(value_type_)) {
      batch_buffer<std::uint16_t> outliers;
      const int count = simd().add_floats(update, elements.values, value_type_, window_, outliers.data());
      for (int at = 0; at < count; ++at) spill_element(elements, outliers[at]);
    } else if (window_.digits == 2) {
      simd().add_wide_integers(update, words, value_type_ == dtype::uint64);
    } else {
      simd().update_entries(update, combine::add, words);
    }
  }

  void spill_full_digits() {
    const int digits = window_.digits;
    for (int copy = 0; copy < copies_; ++copy) {
      uint64_t* const words = &entries_.words[copy * entries_.stride];
      if (simd().magnitude_bits(words, bins_.count * digits) >> full_digit_bits == 0) continue;
      for (int64_t at = 0; at < bins_.count * digits; ++at) {
        const auto units = static_cast<int64_t>(words[at]);
        if (units >> full_digit_bits == units >> 63) continue;
        deposit(make_term(units, position_of(static_cast<int>(at % digits))),
                claim_spill(at / digits).span(0));
        words[at] = 0;
      }
    }
    unchecked_rows_ = 0;
  }

  void finish_group(const filled_tables& filled, int64_t first, bin_group group, bin_set& /*open*/) override {
    alignas(cache_line) std::array<uint64_t, max_entry_digits * group_bins> buffer;
    const uint64_t* const entries =
        merged(filled, &digit_table::entries_, how_ == combine::count ? combine::add : how_, first,
               group.size, buffer.data());
    if (how_ == combine::count) return finish_counts(filled.finish, entries, group.places, group.size);
    if (how_ != combine::add) return finish_words(filled.finish, work_.total.code, entries, group);

    bin_set in_limbs;
    if (may_have_wrapped(filled, first, group.size)) in_limbs.fill(group.size);
    for (const thread_table* table : filled.tables)
      static_cast<const digit_table*>(table)->list_spills(first, group.size, in_limbs);
    finish_digits(filled.finish, entries, window_, unit_exponent_, group, in_limbs);
    in_limbs.for_each(
        [&](int at) { finish_in_limbs(filled, first + at, group.places[at], group.counts[at]); });
  }

  // Whether merging the copies may have overflowed a digit.
  bool may_have_wrapped(const filled_tables& filled, int64_t first, int size) const {
    const int64_t all_copies = std::ssize(filled.tables) * copies_;
    if (all_copies == 1) return false;
    uint64_t used = 0;
    for_each_copy(filled, &digit_table::entries_, first,
                  [&](const uint64_t* copy) { used |= simd().magnitude_bits(copy, size * window_.digits); });
    return bit_width(used) + bit_width(all_copies) > 63;
  }

  void list_spills(int64_t first, int size, bin_set& spilled) const {
    if (spills_used_ == 0 || (!has_spill(first) && simd().differing_bits(&spill_numbers_[first], size) == 0))
      return;
    for (int at = 0; at < size; ++at) {
      if (has_spill(first + at)) spilled.add(at);
    }
  }

  void finish_in_limbs(const filled_tables& filled, int64_t entry, int64_t bin, uint64_t count) const {
    line_sum sum;
    for (int digit = 0; digit < window_.digits; ++digit) {
      int128_t units = 0;
      for_each_copy(filled, &digit_table::entries_, entry,
                    [&](const uint64_t* digits) { units += static_cast<int64_t>(digits[digit]); });
      // Split about zero, so that a small negative digit touches no limb above its own.
      const auto low = static_cast<int64_t>(units);
      sum.add(make_term(low, position_of(digit)));
      sum.add(make_term(static_cast<int64_t>((units - low) >> 64), position_of(digit) + 64));
    }
    finish_with_spills(filled, entry, bin, count, sum);
  }

  combine how_;
  sum_window window_;
  int unit_exponent_;
  // The rows that were added since every digit was last known to be below 2^full_digit_bits.
  int64_t unchecked_rows_ = 0;
};

}  // namespace

std::unique_ptr<thread_table> make_digit_table(const job& work, const cpu_plan& plan, sum_window window) {
  return std::make_unique<digit_table>(work, plan, window);
}

}  // namespace samebits::detail::cpu

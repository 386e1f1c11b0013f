// One table of unrounded bins in an engine's memory, whose window grows to hold what is added to it.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "api/call.hpp"

namespace samebits::detail {

// Counts stay within int64 up to here, and sums within one limb more than the full range.
inline constexpr uint64_t max_terms = uint64_t{1} << 62;

overflow_error too_many_terms();

// The units that sums of a kind are counted in. No single value's magnitude is above 2^value_bits of them.
struct sum_scale {
  int unit_exponent = 0;
  int value_bits = 64;

  int limb_limit() const { return divide_up(value_bits + 66, limb_bits); }
};

// Each bin holds at most `terms` numbers, which are multiples of 2^low and no larger than 2^high in
// magnitude.
struct total_bounds {
  int low = 0;
  int high = 0;
  uint64_t terms = 0;

  bool all_zero() const { return high == 0; }
  total_bounds shifted(int bits) const {
    return all_zero() ? *this : total_bounds{low + bits, high + bits, terms};
  }
  total_bounds times(const total_bounds& other) const {
    return all_zero() || other.all_zero() ? total_bounds{0, 0, terms}
                                          : total_bounds{low + other.low, high + other.high, terms};
  }
  // The limbs that such bins can reach.
  limb_window window() const;
};

// The narrowest window that holds a table's totals. If all are zero, it is limb 0.
limb_window window_in_use(const table_survey& found);

inline bool covers(limb_window outer, limb_window inner) {
  return outer.first <= inner.first && inner.end() <= outer.end();
}

struct table_kind {
  total_kind total = total_kind::count;
  bool counted = false;
  // If set, the table holds products. `total` is then the kind of their values, and this the kind of their
  // factors.
  std::optional<total_kind> times = std::nullopt;

  bool is_float_sum() const { return sums_floats(total) || (times && sums_floats(*times)); }
  bool is_sum() const { return sums(total); }
  bool is_fold() const { return folds(total); }
  table_layout layout(limb_window window) const {
    return {is_sum() ? window : limb_window{}, is_fold(), counted || total == total_kind::count};
  }
};

sum_scale scale_of(table_kind kind);
inline sum_scale scale_of(total_kind total) { return scale_of(table_kind{total}); }

inline total_bounds bounds_of_counts(uint64_t terms) { return {0, terms != 0 ? 1 : 0, terms}; }
// For a batch that gives a bin up to `terms` of its values, in the units of their own type. If they are
// floats and a table of this kind is large, it looks at them, and waits.
total_bounds bounds_of_values(call& running, table_kind kind, int64_t bins, const array_view& values,
                              int64_t terms);

// Copies share their memory.
class growing_table {
 public:
  // Empty bins.
  growing_table(const context& where, table_kind kind, int64_t bins, limb_window window = {0, 1});

  const bin_table& table() const { return table_; }
  table_kind kind() const { return kind_; }
  int64_t bytes() const { return table_.bins * kind_.layout(table_.window).bytes_per_bin(); }

  // Bounds for what `other` holds, in this table's units. For a large table of sums it waits.
  total_bounds bounds_of(const growing_table& other) const;

  // Comes before anything is added. It changes no total, and throws overflow_error past max_terms.
  void make_room(const total_bounds& incoming);
  // Adds a job's totals, unless its data causes a fault.
  void run(call& running, job& work);
  // Adds another table on this device. Sums may take counts, and sums in coarser units.
  // Bins past this table's last are left out.
  void merge(const growing_table& other);

  growing_table copy() const;
  // A table of `bins` bins, the first of which are these.
  growing_table resized(int64_t bins) const;

  // The rest wait for the device.
  table_survey survey() const;
  // A copy in the narrowest window, in which equal totals have equal bytes.
  growing_table canonical() const;
  // For bins that were written directly. Throws overflow_error for totals that no max_terms values reach.
  void find_bounds();
  void copy_to_host(std::byte* to) const;
  // Fills the whole table, then finds its bounds.
  void copy_from_host(const std::byte* from);

 private:
  int shift_from(const growing_table& other) const;
  total_bounds measured_bounds() const;
  growing_table copy_in(limb_window window) const;

  context where_;
  table_kind kind_;
  total_bounds bounds_;
  // True until something is added. While it is, copy() shares the memory too, because the first batch will
  // probably need a wider table anyway.
  bool is_new_ = true;
  std::shared_ptr<void> memory_;
  bin_table table_;
};

}  // namespace samebits::detail

// Turns a box of a job's elements into a batch: values, and the entries of a table that they go to.
#pragma once

#include "cpu/loaders/value_reader.hpp"

namespace samebits::detail::cpu {

// Consecutive bins, fewer than 2^31. Bin `first + c` has entry c.
struct bin_range {
  int64_t first;
  int64_t count;

  // The entry of an element that is left out, or whose bin is not in the range.
  uint32_t spare_entry() const { return static_cast<uint32_t>(count); }
};

// Row r of the values is added to the `width` entries from entries[r] on.
struct batch {
  const uint32_t* entries = nullptr;
  const void* values = nullptr;
  // For products, in the same order. Null if the values are squared.
  const void* weights = nullptr;
  int rows = 0;
  int width = 1;
  lookahead ahead;
};

// Raises the faults that it meets. What it returns is valid until its next call.
class batch_reader {
 public:
  // Without `keeps_rows`, every batch has an entry for each element.
  explicit batch_reader(const job& work, bool keeps_rows = true);

  batch read(const element_box& box, bin_range bins);

  // For a box of listed slices that will be read next.
  void prefetch(const element_box& box) const;

  // A key for each slice of the box, or for each element if the index has its own; or no_bin.
  const int64_t* read_keys(const element_box& box, lookahead* ahead = nullptr);

  // Whether a batch's values or weights stay where they are after the next read.
  bool is_lasting(const void* array) const { return array != raw_.data() && values_.is_lasting(array); }

 private:
  void read_index(const element_box& box, lookahead* ahead);
  void read_gather(const element_box& box);
  bool find_line_entries(const element_box& box, bin_range bins, lookahead& ahead);
  bool find_row_entries(const element_box& box, bin_range bins);
  void find_element_entries(const element_box& box, bin_range bins);

  const job& work_;
  bool keeps_rows_;
  value_reader values_;
  alignas(64) batch_buffer<uint32_t> entries_;
  alignas(64) batch_buffer<int64_t> keys_;
  alignas(64) batch_buffer<int64_t> value_slices_;
  alignas(64) raw_buffer raw_;
};

}  // namespace samebits::detail::cpu

// Turns a box of a job's elements into a batch: values, and the cells of a table that they go to.
#pragma once

#include "cpu/value_reader.hpp"

namespace samebits::detail::cpu {

// Consecutive bins, fewer than 2^31. Bin `first + c` has cell c.
struct bin_span {
  int64_t first;
  int64_t count;

  // The cell of an element that is left out, or whose bin is not in the span.
  uint32_t spare_cell() const { return static_cast<uint32_t>(count); }
};

// Row r of the values joins the `width` cells from cells[r] on.
struct batch {
  const uint32_t* cells = nullptr;
  const void* values = nullptr;
  int rows = 0;
  int width = 1;
  lookahead ahead;
};

// Raises the faults that it meets. What it returns is valid until its next call.
class batch_reader {
 public:
  // Without `keeps_rows`, every batch has a cell for each element.
  explicit batch_reader(const job& work, bool keeps_rows = true);

  batch read(const element_box& box, bin_span bins);

  // For a box of listed slices that will be read next.
  void prefetch(const element_box& box) const;

  // A key for each slice of the box, or for each element if the index has its own; or no_bin.
  const int64_t* read_keys(const element_box& box, lookahead& ahead);

  bool is_lasting(const void* values) const { return values_.is_lasting(values); }

 private:
  void read_index(const element_box& box, lookahead& ahead);
  void read_gather(const element_box& box);
  bool find_line_cells(const element_box& box, bin_span bins, lookahead& ahead);
  bool find_row_cells(const element_box& box, bin_span bins);
  void find_element_cells(const element_box& box, bin_span bins);

  const job& work_;
  bool keeps_rows_;
  value_reader values_;
  alignas(64) batch_buffer<uint32_t> cells_;
  alignas(64) batch_buffer<int64_t> keys_;
  alignas(64) batch_buffer<int64_t> source_slices_;
  alignas(64) raw_buffer raw_;
};

}  // namespace samebits::detail::cpu

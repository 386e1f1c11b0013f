// What the strategies with tables share: each cuts the bins into ranges, and says which elements a range has.
#pragma once

#include <vector>

#include "cpu/tables/finish_entries.hpp"

namespace samebits::detail::cpu {

// One of several nearly equal parts of some work.
struct work_part {
  int64_t number = 0;
  int64_t parts = 1;

  int64_t first_of(int64_t items) const { return share_before(number, items); }
  int64_t end_of(int64_t items) const { return share_before(number + 1, items); }

 private:
  int64_t share_before(int64_t part, int64_t items) const {
    return parts == 1 ? part * items : part * (items / parts) + smaller(part, items % parts);
  }
};

class bin_ranges {
 public:
  virtual int64_t count() const = 0;
  virtual bin_span bins(int64_t range) const = 0;
  // About how many elements must be read for the range.
  virtual int64_t elements(int64_t range) const = 0;
  // Adds that part of the range's elements to a table of its bins.
  virtual void add(int64_t range, work_part part, thread_table& table) const = 0;

 protected:
  ~bin_ranges() = default;
};

// A table for each thread.
class range_filler {
 public:
  range_filler(const job& work, const cpu_plan& plan);

  // Fills each range and, unless there is a fault by then, finishes it. One thread takes a whole range,
  // except that all of them share one that would keep the others waiting.
  void run(const bin_ranges& ranges);

 private:
  void fill_alone(const bin_ranges& ranges, int64_t range, thread_table& table) const;
  filled_tables filled(std::span<thread_table* const> tables) const;
  void fill_together(const bin_ranges& ranges, int64_t range);

  const job& work_;
  const cpu_plan& plan_;
  entry_format format_;
  std::vector<thread_table> tables_;
};

}  // namespace samebits::detail::cpu

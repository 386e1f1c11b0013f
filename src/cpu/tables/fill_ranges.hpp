// What the strategies with tables share: each cuts the bins into ranges, and says which elements a range has.
#pragma once

#include <vector>

#include "cpu/runtime/threads.hpp"
#include "cpu/tables/thread_table.hpp"

namespace samebits::detail::cpu {

class bin_ranges {
 public:
  virtual int64_t count() const = 0;
  virtual bin_range bins(int64_t range) const = 0;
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
  // With the tables from `first_table` on, one for each thread.
  void fill(const bin_ranges& ranges, int64_t range, int first_table, int threads);

  const job& work_;
  const cpu_plan& plan_;
  std::vector<std::unique_ptr<thread_table>> tables_;
  // Those that have taken elements of their current range.
  std::vector<thread_table*> used_;
};

}  // namespace samebits::detail::cpu

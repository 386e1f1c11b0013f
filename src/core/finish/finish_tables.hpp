// The end of totals that lie in tables: an accumulator's, or those of a job that has several.
#pragma once

#include "core/finish/finish_bin.hpp"

namespace samebits::detail {

struct total_tables {
  job_totals totals;
  bin_table of[max_totals];

  SAMEBITS_INLINE uint64_t count(int64_t at) const { return of[0].counts != nullptr ? of[0].counts[at] : 0; }
};

// Finishes bin `bin` of the result from bin `at` of the tables. A finish that combines totals starts here.
SAMEBITS_INLINE void finish_from_tables(const job_finish& finish, const total_tables& tables, int64_t bin,
                                        int64_t at) {
  const job_total& total = tables.totals.each[0];
  const bin_table& table = tables.of[0];
  if (folds(total.kind)) {
    finish_fold(finish, total.code, bin, table.words[at], tables.count(at));
  } else if (sums(total.kind)) {
    finish_sum(finish, bin, table.row(at), unit_exponent_of(total.kind), table.flags[at], tables.count(at));
  } else {
    finish_count(finish, bin, tables.count(at));
  }
}

}  // namespace samebits::detail

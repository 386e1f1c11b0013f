// From filled tables to results.
#pragma once

#include <span>

#include "cpu/finish/bin_group.hpp"
#include "cpu/tables/thread_table.hpp"

namespace samebits::detail::cpu {

// Tables that all hold the same bins. Entry c is that of bin places[c].
struct filled_tables {
  const job_finish& finish;
  const job_total& total;
  const entry_format& format;
  std::span<thread_table* const> tables;
  bin_places places;
};

// Finishes the bins of entries `first` to `end`. Returns whether it left any open, and marked those in the
// first table. The tables must then take their elements again.
bool finish_entries(const filled_tables& filled, int64_t first, int64_t end);

void finish_open_entries(const filled_tables& filled, int64_t first, int64_t end);

}  // namespace samebits::detail::cpu

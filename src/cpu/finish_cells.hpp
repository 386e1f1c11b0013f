// From filled tables to results.
#pragma once

#include <span>

#include "cpu/cell_table.hpp"

namespace samebits::detail::cpu {

// Finishes the bins of cells `first` to `end`, adding up tables that all hold the same span of bins.
void finish_cells(const job& work, const cell_format& format, std::span<const cell_table* const> tables,
                  int64_t first, int64_t end);

// Finishes bin bins[c] from cell c.
void finish_listed_cells(const job& work, const cell_format& format, const cell_table& table,
                         std::span<const uint32_t> bins);

}  // namespace samebits::detail::cpu

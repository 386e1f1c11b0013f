// From filled tables to results.
#pragma once

#include <span>

#include "cpu/tables/thread_table.hpp"

namespace samebits::detail::cpu {

// Finishes the bins of entries `first` to `end`, adding up tables that all hold the same span of bins.
void finish_entries(const job& work, const entry_format& format, std::span<const thread_table* const> tables,
                    int64_t first, int64_t end);

// Finishes bin bins[c] from entry c.
void finish_listed_entries(const job& work, const entry_format& format, const thread_table& table,
                           std::span<const uint32_t> bins);

}  // namespace samebits::detail::cpu

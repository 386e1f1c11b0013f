// How each of the CPU's strategies is planned.
#pragma once

#include "core/plans/cpu_plan.hpp"

namespace samebits::detail {

struct cpu_strategy {
  bool (*can_run)(const job& work);
  // Sizes the tables of a plan that has its method, threads and pieces. Null for a strategy without tables.
  void (*size)(cpu_plan& plan, const job& work, const cpu_tuning& tuning);
  // The most that it takes, whatever the data.
  int64_t (*scratch_bytes)(const job& work, const cpu_plan& plan);
};

extern const cpu_strategy cpu_panels;
extern const cpu_strategy cpu_private_bins;
extern const cpu_strategy cpu_partition;
extern const cpu_strategy cpu_segments;
extern const cpu_strategy cpu_sparse_bins;

// Whether the rows of a job with keys are wide enough to be added in panels.
bool suits_keyed_panels(const job& work, int threads, const cpu_tuning& tuning);

// Whether the job's slices can be sorted by key, and the most memory that sorting them into groups takes.
bool can_sort_slices(const job& work);
int64_t sorting_bytes(const job& work, int64_t groups, int threads);

// How many bins a thread's table of this size holds, for values of an everyday spread.
int64_t bins_within(int64_t bytes, const job& work);

// The same for a thread's own copy of all the bins.
int64_t most_private_bins(const job& work, const cpu_tuning& tuning);

// The most that one thread's table takes.
int64_t table_bytes(const job& work, const cpu_plan& plan);

// Gives a table copies, if they pay.
void add_table_copies(cpu_plan& plan, const job& work, const cpu_tuning& tuning);

}  // namespace samebits::detail

// How each of the CPU's strategies is planned. One bin needs no more than threads.
#pragma once

#include "core/plans/cpu_plan.hpp"
#include "plan/cpu/tuning.hpp"

namespace samebits::detail {

struct cpu_strategy {
  bool (*can_run)(const job& work);
  // The plan comes with its method, threads and pieces.
  void (*size)(cpu_plan& plan, const job& work, const cpu_tuning& tuning);
  // The most that it takes, whatever the data.
  int64_t (*scratch_bytes)(const job& work, const cpu_plan& plan);
};

extern const cpu_strategy cpu_private_bins;
extern const cpu_strategy cpu_partition;
extern const cpu_strategy cpu_segments;
extern const cpu_strategy cpu_sparse_bins;

// Whether segments would add each key's rows as a panel.
bool suits_keyed_panels(const job& work, int threads, const cpu_tuning& tuning);

// How many bins a thread's table of this size holds, for values of an everyday spread.
int64_t bins_within(int64_t bytes, const job& work);

// The most that one thread's table takes.
int64_t table_bytes(const job& work, const cpu_plan& plan);

// Gives a table copies, if they pay.
void add_table_copies(cpu_plan& plan, const job& work, const cpu_tuning& tuning);

}  // namespace samebits::detail

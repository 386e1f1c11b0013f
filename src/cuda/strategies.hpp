// The entry to each strategy's file.
#pragma once

#include "core/job.hpp"
#include "core/plans/gpu_plan.hpp"
#include "cuda/runtime/runtime.hpp"

namespace samebits::detail::cuda {

// Kept scratch starts with two of these, which jobs take in turn: no kernel could zero the one that its own
// blocks are still reading.
struct job_header {
  uint64_t fault_word;
  uint32_t faultless_blocks;
};

// A job's turn in kept scratch, which it finds zeroed and leaves so. All null for a job with its own.
struct scratch_turn {
  job_header* header = nullptr;
  job_header* next_header = nullptr;
  // If not 0, it goes to the host once every block has read its inputs without a fault.
  uint64_t receipt = 0;
};

// One reading of the whole input, which finishes a range of the bins.
struct pass {
  const queue& on;
  const job& work;
  const gpu_plan& plan;
  std::byte* scratch;
  int64_t first_bin;
  int64_t bins;
  scratch_turn turn = {};
  // If set, a bounded method has run, and only the bins that it marked here are left. One more word says if
  // any is.
  const uint32_t* open_bins = nullptr;

  template <class T>
  T* at(int64_t offset) const {
    return reinterpret_cast<T*>(scratch + offset);
  }

  // Zeroes scratch up to an offset. The fault word at its start is cleared once, by the first pass.
  void clear_scratch(int64_t end) const;
};

// Calls visit(pass) for each. A job without a fault word gets the one at the start of its scratch.
template <class Visit>
void for_each_pass(const queue& on, job& work, const gpu_plan& plan, std::byte* scratch, Visit&& visit) {
  if (work.finish.fault.word == nullptr) work.finish.fault.word = reinterpret_cast<uint64_t*>(scratch);
  for (int64_t first = 0; first < work.bins(); first += plan.bins_per_pass)
    visit(pass{on, work, plan, scratch, first, smaller(plan.bins_per_pass, work.bins() - first)});
}

// Finishes a pass's bins from the table that its blocks merged into, or publishes its fault.
void finish_table(const pass& current, const bin_table& table);
// The same for a table in kept scratch, which goes to the accumulator.
void empty_kept_table(const pass& current, const bin_table& table);

void run_in_kept_scratch(const queue& on, job& work, const gpu_plan& plan, kept_scratch& kept);

void run_single_block(const queue& on, const job& work, const launch_shape& shape);
void run_one_bin(const pass& current);
void run_one_bin_of_products(const pass& current);
void run_private_bins(const pass& current);
void fill_private_products(const pass& current, const bin_table& table);
void run_partition(const pass& current);
void partition_squares(const pass& current);
void run_segments(const pass& current);
// After a partition, it runs only if the sample has chosen it.
void run_direct(const pass& current, const uint32_t* is_chosen = nullptr);
void choose_direct_by_sample(const pass& current, uint32_t* is_chosen);
void add_products_directly(const pass& current);
void run_chains(const pass& current);

}  // namespace samebits::detail::cuda

// Finishes a group of bins as src/core/finish would each of them.
#pragma once

#include "core/tasks/product_tasks.hpp"
#include "cpu/finish/bin_group.hpp"

namespace samebits::detail::cpu {

// What underflow may take from a bin's products as they are added in float64.
inline double underflow_of(const product_format& format) {
  return format.value == dtype::float64 || format.factor == dtype::float64 ? underflow_bound : 0;
}

// For a job that rounds to a float type. It may change the sums. Leaves out the bins in `open`, and adds to
// them those that it cannot settle.
void finish_enclosed(const job_finish& finish, enclosed_sums sums, const bin_group& group, bin_set& open);

// For entries of one or two digits, or of more if the job keeps its totals. Leaves out the bins in `others`.
void finish_digits(const job_finish& finish, const uint64_t* entries, sum_window window, int unit_exponent,
                   const bin_group& group, const bin_set& others = {});

void finish_words(const job_finish& finish, const fold_code& code, const uint64_t* words,
                  const bin_group& group);

void finish_counts(const job_finish& finish, const uint64_t* counts, bin_places places, int size);

// Leaves out the bins in `open`, and adds to them those that it cannot settle.
void finish_product_group(const job_finish& finish, const product_format& format, const product_sums& sums,
                          const bin_group& group, bin_set& open);

// Steps `first` to `end` of the task.
void round_kept_products(const finish_products_task& task, int64_t first, int64_t end);

}  // namespace samebits::detail::cpu

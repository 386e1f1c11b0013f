// Finishes a group of bins as src/core/finish/finish_bin.hpp would each of them.
#pragma once

#include "cpu/finish/bin_group.hpp"

namespace samebits::detail::cpu {

// For a job that rounds to a float type. It may change the sums. Leaves out the bins in `open`, and adds to
// them those that it cannot settle.
void finish_enclosed(const job_finish& finish, enclosed_sums sums, const bin_group& group, bin_set& open);

// For entries of one or two digits, or of more if the job keeps its totals. Leaves out the bins in `others`.
void finish_digits(const job_finish& finish, const uint64_t* entries, sum_window window, int unit_exponent,
                   const bin_group& group, const bin_set& others = {});

void finish_words(const job_finish& finish, const fold_code& code, const uint64_t* words,
                  const bin_group& group);

void finish_counts(const job_finish& finish, const uint64_t* counts, bin_places places, int size);

}  // namespace samebits::detail::cpu

// What is left to do for a job with no elements or no bins.
#pragma once

#include "core/finish/finish_bin.hpp"
#include "core/read_element.hpp"

namespace samebits::detail {

// Raises the faults that reading the elements would, for each place of `indexed`.
struct check_indices_task {
  job work;
  job_shape indexed;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    const element_place place = place_of(indexed, number);
    if (work.keys.index.present) key_at(work, place, work.finish.fault);
    value_slice(work, place.along, work.finish.fault);
  }
};

inline check_indices_task checking_indices(const job& work) {
  return {work, work.keys.index_per_slice ? job_shape{1, work.shape.length, 1} : work.shape};
}

// For one thread.
struct publish_fault_task {
  job work;

  SAMEBITS_INLINE void operator()(int64_t /*number*/) const {
    if (!may_finish(work.finish.fault)) publish_fault(work, work.finish.fault);
  }
};

struct empty_bins_task {
  job_finish finish;

  SAMEBITS_INLINE void operator()(int64_t bin) const {
    if (may_finish(finish.fault)) store_result(finish, bin, finish.out.empty);
  }
};

}  // namespace samebits::detail

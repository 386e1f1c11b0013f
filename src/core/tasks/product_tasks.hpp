// Steps around a job that multiplies.
#pragma once

#include "core/finish/finish_products.hpp"
#include "core/tasks/array_tasks.hpp"

namespace samebits::detail {

// Rounds the bins of tables into a result, unless the call has met a fault.
struct finish_products_task {
  product_tables tables;
  product_format format;
  job_finish finish;
  // The bin of the result that the tables start at.
  int64_t first_bin = 0;

  SAMEBITS_INLINE void operator()(int64_t at) const {
    if (may_finish(finish.fault))
      finish_products(finish, format, first_bin + at, limb_totals::in(tables, at, format));
  }
};

// Lists each element's bin, or -1, and if `values` is present its value. Those are then a line of their own.
struct list_bins_task {
  job work;
  column bins;
  column values;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    const element_place place = place_of(work.shape, number);
    const int64_t key = key_at(work, place, work.finish.fault);
    const int64_t slice = value_slice(work, place.along, work.finish.fault);
    store_at(bins, number, key == no_bin || slice == no_bin ? no_bin : bin_at(work, place, key));
    if (!values.present) return;
    store_at(values, number,
             slice == no_bin ? 0 : load_at(work.terms.values, {place.outer, slice, place.inner}));
  }
};

}  // namespace samebits::detail

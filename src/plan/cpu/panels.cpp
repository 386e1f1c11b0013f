#include "plan/cpu/strategies.hpp"

namespace samebits::detail {
namespace {

bool can_run(const job& work) {
  const job_total& total = work.total;
  if (work.finish.keeps()) return false;
  const bool encloses = work.multiplies() || (total.term == term_kind::value && rounds_float_sums(work));
  if (work.keys.kind != key_kind::none) {
    // Values that have no slices to gather from have no axes to walk.
    const bool has_values = !work.terms.gather.slices.present || work.terms.gather.limit > 0;
    return encloses && can_sort_slices(work) && work.shape.inner > 1 && has_values;
  }
  if (folds(total.kind))
    return total.code.how == fold::max &&
           (total.term == term_kind::value || total.term == term_kind::value_and_position);
  return encloses || (total.term == term_kind::value && total.kind == total_kind::integer_sum &&
                      work.shape.length <= INT32_MAX);
}

int64_t scratch_bytes(const job& work, const cpu_plan& plan) {
  return work.keys.kind == key_kind::none ? 0 : sorting_bytes(work, work.keys.size, plan.threads);
}

// How many elements of a row are evenly spaced.
int64_t even_columns(const job& work, const column& from) {
  return from.simple ? work.shape.inner : from.extents[from.ends[2] - 1];
}

}  // namespace

const cpu_strategy cpu_panels{can_run, nullptr, scratch_bytes};

bool suits_keyed_panels(const job& work, int threads, const cpu_tuning& tuning) {
  if (!can_run(work)) return false;
  const column& values = work.terms.values;
  if (work.multiplies())
    return smaller(even_columns(work, values), even_columns(work, work.factors())) >=
           tuning.panel_row_of_products;
  const bool has_dense_rows = values.simple && values.aligned && values.steps[2] == size_of(values.type);
  return values.type >= dtype::float32 && !work.terms.skip_nan && has_dense_rows &&
         work.shape.inner >= tuning.panel_row &&
         work.shape.inner >= tuning.panel_columns_per_thread * (work.keys.groups != nullptr ? 1 : threads);
}

}  // namespace samebits::detail

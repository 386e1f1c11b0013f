// Sparse keys are ranked, and the ranks are then an index like any other.
#include "api/checks.hpp"
#include "api/front_end.hpp"
#include "api/index_keys.hpp"
#include "api/run_job.hpp"

namespace samebits {

void detail::group_by_into(const context& where, const array_view& keys, const array_view& values,
                           const group_by_options& options, const array_maker& make) {
  require_integers(keys, "keys");
  require_rank(keys, "keys", 1);
  if (values.rank() == 0 || values.shape()[0] != keys.size()) {
    throw value_error("values has shape " + text_of(values.shape()) +
                      ", but needs one value or row for each of " + std::to_string(keys.size()) + " keys");
  }
  const reduction_row& row = row_of(options.reduce);
  call running(where);
  running.admit(keys, "keys");
  const ranked_keys ranked = running.rank_keys(keys);
  running.device().copy(make(keys.type(), {ranked.count}).data(), ranked.distinct.get(),
                        ranked.count * size_of(keys.type()));

  extents shape = values.shape();
  shape[0] = ranked.count;
  running.set_output(make(options.type.value_or(row.result_type(values.type())), shape));
  job work = scatter_job(running, values, array_view{ranked.ranks.get(), ranked.rank_type, {keys.size()}},
                         ranked.count, {});
  reduce_into_output(running, work, options.reduce, {.skip_nan = options.skip_nan});
  running.end();
  where.wait();
}

groups group_by(const context& where, const array_view& keys, const array_view& values,
                const group_by_options& options) {
  std::vector<buffer> made;
  detail::group_by_into(where, keys, values, options, [&](dtype type, const extents& shape) {
    return made.emplace_back(where, type, shape).view();
  });
  return {made[0], made[1]};
}

groups group_by(const context& where, const array_view& keys) {
  return group_by(where, keys, keys, {.reduce = reduction::count});
}

groups group_by(const context& where, const grouping& keys, const array_view& values,
                const group_by_options& options) {
  return group_by(where, keys.index(), values, options);
}

groups group_by(const context& where, const grouping& keys) { return group_by(where, keys.index()); }

}  // namespace samebits

#include "samebits/scatter.hpp"

#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/index_keys.hpp"
#include "api/operation.hpp"
#include "samebits/reduce.hpp"

namespace samebits {

using namespace detail;

void scatter(const context& where, const array_view& values, const array_view& index,
             const mutable_array_view& out, const scatter_options& options) {
  const int axis = checked_axis(options.axis, values.rank());
  require_rank(out, "out", values.rank());
  extents expected = values.shape();
  expected[axis] = out.shape()[axis];
  require_shape(out, "out", expected);

  call running(where, out);
  job work = describe_scatter(running, values, index, out.shape()[axis], options);
  reduce_into_output(running, work, options.reduce, {options.accumulate, options.fill, options.skip_nan});
  running.end();
}

void bincount(const context& where, const array_view& x, const mutable_array_view& out,
              const bincount_options& options) {
  require_integers(x, "x");
  require_rank(x, "x", 1);
  if (options.weights) require_shape(*options.weights, "weights", x.shape());
  scatter(where, options.weights.value_or(x), x, out,
          {.reduce = options.weights ? reduction::sum : reduction::count,
           .accumulate = options.accumulate,
           .on_bad_index = options.on_bad_index});
}

std::int64_t size_for_index(const context& where, const array_view& index) {
  require_integers(index, "index");
  if (index.size() == 0) return 0;
  const buffer greatest(where, index.type(), {});
  max(where, index, greatest);
  uint64_t bits = 0;
  greatest.to_host({&bits, index.type(), {}});
  const int128_t largest = integer_value(bits, index.type());
  if (largest >= max_job_elements) {
    throw value_error("the largest index is " + std::to_string(static_cast<uint64_t>(largest)) +
                      ", past the limit of 2^40 bins; use group_by for sparse keys");
  }
  return largest < 0 ? 0 : static_cast<int64_t>(largest) + 1;
}

groups group_by(const context& where, const array_view& keys, const array_view& values,
                const group_by_options& options) {
  require_integers(keys, "keys");
  require_rank(keys, "keys", 1);
  if (values.rank() == 0 || values.shape()[0] != keys.size()) {
    throw value_error("values has shape " + text_of(values.shape()) +
                      ", but needs one value or row for each of " + std::to_string(keys.size()) + " keys");
  }
  call running(where);
  running.admit(keys, "keys");
  const ranked_keys ranked =
      keys.size() == 0 ? ranked_keys{} : where._engine().rank_keys(line_of(keys), keys.size());

  extents shape = values.shape();
  shape[0] = ranked.count;
  groups found{buffer(where, keys.type(), {ranked.count}),
               buffer(where, options.type.value_or(result_type(options.reduce, values.type())), shape)};
  const array_view distinct(ranked.distinct.get(), keys.type(), {ranked.count});
  running.for_each(ranked.count, copy_task{line_of(distinct), line_of(found.keys), running.shared_fault()});
  scatter(where, values, {ranked.ranks.get(), ranked.rank_type, {keys.size()}}, found.results,
          {.reduce = options.reduce, .skip_nan = options.skip_nan});
  where.wait();
  return found;
}

groups group_by(const context& where, const array_view& keys) {
  return group_by(where, keys, keys, {.reduce = reduction::count});
}

}  // namespace samebits

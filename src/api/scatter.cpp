#include "samebits/scatter.hpp"

#include "api/checks.hpp"
#include "api/front_end.hpp"
#include "api/index_keys.hpp"

namespace samebits {

using namespace detail;

void detail::scatter_by_rules(const context& where, const array_view& values, const given_index& index,
                              const mutable_array_view& out, const scatter_options& options,
                              const index_rules& rules) {
  const int axis = checked_axis(options.axis, values.rank());
  require_rank(out, "out", values.rank());
  extents expected = values.shape();
  expected[axis] = out.shape()[axis];
  require_shape(out, "out", expected);

  call running(where, out);
  if (rules.asserts) running.assert_on_faults();
  job work = scatter_job(running, values, index, out.shape()[axis], options);
  work.keys.counts_from_end =
      rules.negatives_count_from_end && is_signed_integer(index.array.type()) && !work.keys.drop_bad;
  scatter_into_output(running, work, values, options);
  running.end();
}

void scatter(const context& where, const array_view& values, const array_view& index,
             const mutable_array_view& out, const scatter_options& options) {
  scatter_by_rules(where, values, index, out, options, {});
}

void scatter(const context& where, const array_view& values, const grouping& index,
             const mutable_array_view& out, const scatter_options& options) {
  scatter_by_rules(where, values, index, out, options, {});
}

std::int64_t size_for_index(const context& where, const array_view& index) {
  require_integers(index, "index");
  if (index.size() == 0) return 0;
  call running(where);
  const mutable_array_view greatest = running.scratch_array(index.type(), {});
  max(where, index, greatest);
  uint64_t bits = 0;
  running.copy_to_host(&bits, greatest);
  const int128_t largest = integer_value(bits, index.type());
  if (largest >= max_job_elements) {
    throw value_error("the largest index is " + std::to_string(static_cast<uint64_t>(largest)) +
                      ", past the limit of 2^40 bins; use group_by for sparse keys");
  }
  return largest < 0 ? 0 : static_cast<int64_t>(largest) + 1;
}

}  // namespace samebits

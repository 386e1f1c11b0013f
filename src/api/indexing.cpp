// What PyTorch's operators do through an index, beside scatters.
#include <algorithm>
#include <cstring>
#include <limits>

#include "api/call.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/front_end.hpp"
#include "api/index_keys.hpp"
#include "api/memory_place.hpp"
#include "api/run_job.hpp"
#include "api/tuning.hpp"

namespace samebits::detail {
namespace {

// Checks the arguments, and on the CPU the index too, so that a call that fails has written nothing.
update_task checked_update(call& running, const array_view& values, const array_view& index, int given_axis,
                           const index_rules& rules) {
  const mutable_array_view& out = running.out();
  const int axis = checked_axis(given_axis, values.rank());
  require_rank(out, "out", values.rank());
  extents expected = values.shape();
  expected[axis] = out.shape()[axis];
  require_shape(out, "out", expected);
  job work = scatter_job(running, values, index, out.shape()[axis], {.axis = axis});
  work.keys.counts_from_end = rules.negatives_count_from_end;
  if (running.device().device() < 0) {
    work.finish.fault = running.shared_fault();
    const check_indices_task check = checking_indices(work);
    running.for_each(check.indexed.elements(), check);
    running.for_each(1, publish_fault_task{work});
    running.end();
  }
  const index_reader keys{work.shape, work.keys.index, work.keys.size, work.keys.counts_from_end,
                          rules.asserts};
  update_task step{
      .keys = keys, .values = work.terms.values, .out = make_column(out, groups_around(axis, out.rank()))};
  step.writers.keys = keys;
  if (work.keys.index_per_slice) step.writers.keys.shape = {1, work.shape.length, 1};
  return step;
}

// The same bytes as 64-bit words along the last axis, if they can be read so.
std::optional<mutable_array_view> as_words(const array_view& array) {
  constexpr int64_t word = sizeof(uint64_t);
  const int last = array.rank() - 1;
  const int64_t bytes = size_of(array.type());
  extents shape = array.shape();
  extents strides = array.strides();
  bool fits = strides[last] == bytes && shape[last] * bytes % word == 0 &&
              reinterpret_cast<std::uintptr_t>(array.data()) % word == 0;
  for (int axis = 0; axis < last; ++axis) fits = fits && strides[axis] % word == 0;
  if (!fits) return std::nullopt;
  shape[last] = shape[last] * bytes / word;
  strides[last] = word;
  return mutable_array_view{const_cast<void*>(array.data()), dtype::uint64, shape, strides};
}

void find_last_writers(call& running, last_writers& writers) {
  const job_shape& shape = writers.keys.shape;
  int64_t slots = shape.outer * writers.keys.size * shape.inner;
  if (const int bits = bit_width(shape.elements()) + 1; slots > int64_t{1} << bits) {
    writers.bits = bits;
    slots = int64_t{1} << bits;
  }
  const int64_t bytes = slots * static_cast<int64_t>(sizeof(uint64_t));
  writers.slots = static_cast<uint64_t*>(running.scratch(bytes));
  running.device().zero(writers.slots, bytes);
  running.for_each(shape.elements(), writers);
}

void require_type_of(const array_view& out, const array_view& values) {
  if (values.type() != out.type())
    throw type_error("values is " + text_of(values.type()) + ", but out is " + text_of(out.type()));
}

// As a number from Python is. It can travel to a GPU among the kernel's arguments.
bool is_one_value_on_host(const array_view& values) {
  const bool is_one = std::ranges::all_of(values.strides(), [](int64_t stride) { return stride == 0; });
  return is_one && values.size() > 0 && place_of_memory(values.data()).type == memory_place::kind::pageable;
}

void fill_named_bins(const context& where, const array_view& value, const array_view& index,
                     const mutable_array_view& out, int axis, const index_rules& rules) {
  call running(where, out);
  // Only its shape is used, but it must lie on the device.
  const array_view stand_in{index.data(), dtype::uint8, value.shape(), value.strides()};
  update_task step = checked_update(running, stand_in, index, axis, rules);
  step.what = update_task::kind::fill;
  std::memcpy(&step.constant, value.data(), size_of(value.type()));
  running.for_each(value.size(), step);
}

template <class Real>
void run_scaled_keys(const context& where, call& running, const array_view& x, double least, double greatest,
                     const mutable_array_view& keys, int64_t bins) {
  const auto rounded = [](double limit) {
    return std::fabs(limit) <= std::numeric_limits<Real>::max() ? static_cast<Real>(limit) : Real{NAN};
  };
  Real low = rounded(least);
  Real high = rounded(greatest);
  if (low == high) {
    std::array<Real, 2> limits{};
    find_limits(where, x, {limits.data(), 2});
    low = limits[0];
    high = limits[1];
  }
  if (!std::isfinite(low) || !std::isfinite(high) || low > high)
    throw value_error("the range [" + text_of(least) + ", " + text_of(greatest) +
                      "], or else the data's, must be finite and in order");
  // Equal values belong in the middle bin. The task sends them there itself if they are too large for this.
  if (low == high && low - 1 < low && high + 1 > high) {
    low -= 1;
    high += 1;
  }
  const Real shrink = std::isfinite((high - low) * static_cast<Real>(bins)) ? 1 : Real{0x1p-42};
  running.for_each(x.size(), scaled_keys_task<Real>{line_of(x), line_of(keys), bins, low, high, shrink});
}

}  // namespace

void write_by_rules(const context& where, const array_view& values, const array_view& index,
                    const mutable_array_view& out, int axis, const index_rules& rules) {
  require_type_of(out, values);
  axis = checked_axis(axis, values.rank());
  if (is_one_value_on_host(values)) return fill_named_bins(where, values, index, out, axis, rules);
  const int last = values.rank() - 1;
  if (index.rank() == 1 && axis < last && size_of(out.type()) < 8 && out.rank() == values.rank()) {
    const std::optional<mutable_array_view> from = as_words(values);
    const std::optional<mutable_array_view> to = as_words(out);
    if (from && to) return write_by_rules(where, *from, index, *to, axis, rules);
  }
  call running(where, out);
  update_task step = checked_update(running, values, index, axis, rules);
  if (values.size() == 0) return;
  step.what = values.strides()[axis] == 0 ? update_task::kind::write_any : update_task::kind::write_last;
  const bool needs_table = values.shape()[axis] > call_tuning::longest_searched_line;
  if (step.what == update_task::kind::write_last && needs_table) find_last_writers(running, step.writers);
  running.for_each(values.size(), step);
}

void add_wrapping(const context& where, const array_view& values, const array_view& index,
                  const mutable_array_view& out, int axis, const index_rules& rules) {
  require_type_of(out, values);
  call running(where, out);
  update_task step = checked_update(running, values, index, axis, rules);
  if (is_float(out.type()) || size_of(out.type()) < 4 || !step.out.aligned)
    throw type_error("out must hold aligned integers of 32 or 64 bits");
  step.what = update_task::kind::wrapping_add;
  running.for_each(values.size(), step);
}

void scatter_without_old(const context& where, const array_view& values, const array_view& index,
                         const mutable_array_view& out, reduction reduce, int axis,
                         const index_rules& rules) {
  call running(where, out);
  update_task step = checked_update(running, values, index, axis, rules);
  scatter_options options{.reduce = reduce, .axis = axis};
  // An old value that is the identity takes no part in a sum or a fold, but it would count in a mean.
  if (reduce == reduction::mean) {
    const mutable_array_view means = running.scratch_array(out.type(), out.shape());
    scatter_by_rules(where, values, index, means, options, rules);
    step.what = update_task::kind::copy_bin;
    step.values = make_column(means, groups_around(checked_axis(axis, out.rank()), out.rank()));
    return running.for_each(values.size(), step);
  }
  step.what = update_task::kind::fill;
  step.constant = finish_for(spec_of(reduce), values.type(), out.type()).out.empty.bits;
  running.for_each(values.size(), step);
  options.accumulate = true;
  scatter_by_rules(where, values, index, out, options, rules);
}

void join_index(const context& where, const indexed_axis& axis, const std::optional<array_view>& earlier,
                const mutable_array_view& joint) {
  const call running(where, joint, "joint");
  require_integers(axis.index, "index");
  require_shape(axis.index, "index", joint.shape());
  running.admit(axis.index, "index");
  if (earlier) require_shape(*earlier, "earlier", joint.shape());
  if (joint.type() != dtype::int64 || !line_of(joint).dense) throw value_error("joint must be dense int64");
  const index_reader keys{
      {1, joint.size(), 1}, line_of(axis.index), axis.length, axis.counts_from_end, false};
  running.for_each(joint.size(), join_index_task{keys, earlier ? line_of(*earlier) : column{}, axis.step,
                                                 static_cast<int64_t*>(joint.data())});
}

void count_in_scaled_bins(const context& where, const array_view& x, double low, double high,
                          const mutable_array_view& counts) {
  if (!is_float(x.type())) throw type_error("x must hold floats, not " + text_of(x.type()));
  call running(where, counts, "counts");
  running.admit(x, "x");
  const int64_t bins = counts.size();
  const dtype key_type = bins < UINT8_MAX ? dtype::uint8 : bins < INT32_MAX ? dtype::int32 : dtype::int64;
  const mutable_array_view keys = running.scratch_array(key_type, {x.size()});
  const auto run = x.type() == dtype::float64 ? run_scaled_keys<double> : run_scaled_keys<float>;
  run(where, running, x, low, high, keys, bins);
  bincount(where, keys, counts, {.on_bad_index = bad_index::drop});
}

}  // namespace samebits::detail

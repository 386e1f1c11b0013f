// Sums of wide rows by key. Each key's rows are added where they lie, as those along an axis are.
#include <algorithm>

#include "core/finish/finish_bin.hpp"
#include "core/read_element.hpp"
#include "cpu/finish/store_empty.hpp"
#include "cpu/panels/panel_totals.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/simd/kernels.hpp"
#include "cpu/slice_groups.hpp"
#include "cpu/strategies.hpp"

namespace samebits::detail::cpu {
namespace {

// A thread adds a panel about this many times as fast as a table, which all threads could share.
constexpr int64_t panel_speed_up = 3;

class keyed_panel {
 public:
  keyed_panel(const job& work, const slice_groups& groups)
      : work_(work), groups_(groups), last_place_(groups.start(work.keys.size) - 1), totals_(work) {}

  // `first.along` is the key.
  void run(const element_place& first, int columns) {
    const int64_t first_bin = bin_at(work_, first, first.along);
    const int64_t rows = add_rows(first, columns);
    if (rows == 0) return finish_as_empty(first_bin, columns);
    totals_.finish({first_bin}, rows, [&](int64_t bin) { finish_exactly(bin); });
  }

 private:
  int64_t slice_at(int64_t place) const {
    return value_slice(work_, groups_.order()[place], work_.finish.fault);
  }

  // Returns their number.
  int64_t add_rows(const element_place& first, int columns) {
    const column& values = work_.terms.values;
    const int64_t end = groups_.start(first.along + 1);
    totals_.reset(columns);
    row_block block;
    block.width = columns;
    int64_t rows = 0;
    for (int64_t place = groups_.start(first.along); place < end; rows += block.count) {
      for (block.count = 0; place < end && block.count < row_block::most_rows; ++place) {
        const int64_t slice = slice_at(place);
        if (slice == no_bin) continue;
        const std::byte* const row = block.rows[block.count] =
            values.simple_address({first.outer, slice, first.inner});
        const int64_t ahead = block.ahead[block.count++] =
            (slice_at(smaller(place + row_block::most_rows, last_place_)) - slice) * values.steps[1];
        // Unless rows start on a cache line, they end in one more than the adding fetches.
        prefetch(row, ahead + columns * values.steps[2] - 1);
      }
      if (block.count > 0) totals_.add(block);
    }
    return rows;
  }

  void finish_as_empty(int64_t first_bin, int columns) const {
    if (!work_.finish.out.accumulate) store_empty(work_.finish.out, first_bin, columns);
  }

  void finish_exactly(int64_t bin) const {
    const auto [outer, key, inner] = place_of({work_.shape.outer, work_.keys.size, work_.shape.inner}, bin);
    const column& values = work_.terms.values;
    line_sum sum;
    uint64_t count = 0;
    for (int64_t place = groups_.start(key); place < groups_.start(key + 1); ++place) {
      const int64_t slice = slice_at(place);
      if (slice == no_bin) continue;
      const float_parts parts = take_apart(load_at(values, {outer, slice, inner}), format_of(values.type));
      sum.add(make_term<int64_t>(parts));
      sum.flags |= parts.special;
      ++count;
    }
    finish_sum(work_.finish, bin, sum.span(), unit_exponent_of(work_.total.kind), sum.flags, count);
  }

  const job& work_;
  const slice_groups& groups_;
  int64_t last_place_;
  float_panel totals_;
};

int64_t longest_segment(const job& work, const slice_groups& groups) {
  int64_t longest = 0;
  for (int64_t key = 0; key < work.keys.size; ++key)
    longest = larger(longest, groups.start(key + 1) - groups.start(key));
  return longest;
}

}  // namespace

bool try_keyed_panels(const job& work, const cpu_plan& plan) {
  const slice_groups groups(work);
  if (!may_finish(work.finish.fault)) return true;
  const job_shape panels{work.shape.outer, work.keys.size,
                         divide_up<int64_t>(work.shape.inner, most_panel_bins)};
  if (plan.threads > panel_speed_up && longest_segment(work, groups) * plan.threads >
                                           panel_speed_up * work.shape.length * panels.outer * panels.inner)
    return false;
  const int64_t effort = divide_up(work.shape.elements() + work.bins(), panels.elements());
  for_each_span(plan.threads, panels.elements(), divide_up(plan.piece_elements, effort),
                [&](int /*worker*/, int64_t number, int64_t end) {
                  keyed_panel panel(work, groups);
                  for (; number < end; ++number) {
                    const auto [outer, key, part] = place_of(panels, number);
                    const auto column = [&](int64_t at) {
                      return divide(at * work.shape.inner, panels.inner).quotient;
                    };
                    panel.run({outer, key, column(part)}, static_cast<int>(column(part + 1) - column(part)));
                  }
                });
  return true;
}

}  // namespace samebits::detail::cpu

// Reductions along axes, and sums of wide rows by key. A panel of bins stays in the first-level cache while
// its elements pass by, in the order in which they lie, and is then finished.
#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>
#include <vector>

#include "core/finish/finish_products.hpp"
#include "cpu/finish/group_results.hpp"
#include "cpu/panels/panel_totals.hpp"
#include "cpu/strategies.hpp"

namespace samebits::detail::cpu {
namespace {

// Hands a panel's elements to its totals, as blocks of dense rows or lines.
template <class Totals>
class panel_filler {
 public:
  panel_filler(const job& work, const panel_layout& layout)
      : work_(work), layout_(layout), bytes_{size_of(work.terms.values.type), size_of(work.factors().type)} {}

  // Resets the totals, and adds that part of the panel's steps.
  void fill(Totals& totals, const axis_walk& panel, work_part part) {
    const step_range steps = layout_.steps_of(panel, part);
    totals.reset(panel.chunk_size());
    const operand_places origin = moved(layout_.data, panel.offsets());
    if (layout_.has_keys) return add_segment(totals, origin, steps);
    layout_.runs_across ? add_rows(totals, origin, steps) : add_lines(totals, origin, steps);
  }

 private:
  int operands() const { return Totals::has_factors && work_.has_weights() ? 2 : 1; }

  // Makes `count` elements along an axis what the totals take. They are left where they lie if they can be,
  // and are otherwise put `offset` bytes into the copies. `bin` is as for Totals::convert.
  SAMEBITS_INLINE operand_places prepare(Totals& totals, operand_places from, const walked_axis& along,
                                         int count, int64_t offset, int bin) {
    const std::array<std::byte*, 2> to{&copies_[0][offset], &copies_[1][offset]};
    const bool is_padded = bin == every_bin && count < widest_vector;
    for (int operand = 0; operand < operands(); ++operand) {
      if (layout_.is_dense[operand] && (layout_.converts || !is_padded)) continue;
      std::byte* const dense = layout_.converts ? gathered_[operand].data() : to[operand];
      copy_strided(from[operand], along.strides[operand], count, bytes_[operand], dense);
      from[operand] = dense;
    }
    if (!layout_.converts) return {from[0], from[operands() - 1]};
    totals.convert(from, count, to, bin);
    return {to[0], to[operands() - 1]};
  }

  // Rows that are narrower than a vector are copied, and filled up with zeros.
  void add_block(Totals& totals, row_block& block) {
    const int width = totals.size();
    block.width = larger(width, widest_vector);
    const int64_t row_bytes = round_up<int64_t>(
        block.width * (layout_.converts ? size_of(real_type(work_)) : bytes_[0]), cache_line);
    for (int operand = 0; width < widest_vector && totals.length == 0 && operand < operands(); ++operand)
      std::memset(copies_[operand].data(), 0, row_block::most_rows * row_bytes);
    for (int row = 0; row < block.count && (width < widest_vector || !layout_.is_read_in_place()); ++row) {
      for (int at = 0; layout_.is_dense[0] && at < width * bytes_[0]; at += cache_line)
        prefetch(block.rows[row], block.ahead[row] + at);
      const auto [values, factors] = prepare(totals, {block.rows[row], block.factors[row]},
                                             layout_.kept.main_axis(), width, row * row_bytes, every_bin);
      block.set(row, values, factors, block.positions[row], 0, 0);
    }
    totals.add(block);
    totals.length += block.count;
  }

  void add_rows(Totals& totals, operand_places origin, step_range rows) {
    // The rows of a single block are followed by those of the next panel.
    const auto ahead_of = [&](int operand) -> int64_t {
      return rows.count() > row_block::most_rows
                 ? row_block::most_rows * layout_.reduced.axes[0].strides[operand]
                 : totals.size() * bytes_[operand];
    };
    const operand_offsets ahead{ahead_of(0), ahead_of(1)};
    const operand_offsets strides = layout_.reduced.axes[0].strides;
    const int64_t position_step = layout_.reduced.axes[0].step;
    row_block block;
    axis_walk step(layout_.reduced, rows.first);
    for (int64_t left = rows.count(); left > 0; left -= block.count) {
      block.count = static_cast<int>(smaller<int64_t>(left, row_block::most_rows));
      for (int row = 0; row < block.count;) {
        const auto [values, factors] = moved(origin, step.offsets());
        const int64_t position = step.number();
        const int64_t run = step.next(block.count - row);
        for (int64_t at = 0; at < run; ++at)
          block.set(row++, values + at * strides[0], factors + at * strides[1], position + at * position_step,
                    ahead[0], ahead[1]);
      }
      add_block(totals, block);
    }
  }

  // Adds the rows at these places in the order of the keys.
  void add_segment(Totals& totals, operand_places origin, step_range places) {
    const int64_t* const order = layout_.groups.order();
    const int64_t last = layout_.groups.start(work_.keys.size) - 1;
    const auto [value_stride, factor_stride] = layout_.reduced.axes[0].strides;
    const int64_t last_byte = totals.size() * bytes_[0] - 1;
    const auto slice_at = [&](int64_t place) { return value_slice(work_, order[place], work_.finish.fault); };
    row_block block;
    for (int64_t place = places.first; place < places.end;) {
      for (block.count = 0; place < places.end && block.count < row_block::most_rows; ++place) {
        const int64_t slice = slice_at(place);
        if (slice == no_bin) continue;
        const std::byte* const row = origin[0] + slice * value_stride;
        // Short segments are many, so this reaches into the next.
        const int64_t later = smaller(place + row_block::most_rows, last);
        const int64_t ahead = (slice_at(later) - slice) * value_stride;
        // Unless rows start on a cache line, they end in one more than the adding fetches.
        prefetch(row, ahead + last_byte);
        block.set(block.count++, row, operands() == 2 ? origin[1] + order[place] * factor_stride : row,
                  order[place], ahead, operands() == 2 ? (order[later] - order[place]) * factor_stride : 0);
      }
      if (block.count > 0) add_block(totals, block);
    }
  }

  void add_lines(Totals& totals, operand_places origin, step_range steps) {
    const walked_axis& line = layout_.reduced.main_axis();
    const operand_offsets bin_strides = layout_.kept.main_axis().strides;
    // The kernels fetch beyond a copied line, which is very slow where a page was never touched.
    for (int at = 0; !layout_.is_read_in_place() && at <= 2 * cpu_tuned.bytes_ahead; at += 4096)
      copies_[0][at] = copies_[operands() - 1][at] = {};
    axis_walk step(layout_.reduced, steps.first);
    for (int64_t left = steps.count(); left > 0; --left, step.next()) {
      const int length = step.chunk_size();
      const operand_places first = moved(origin, step.offsets());
      totals.length += length;
      if (totals.size() == 1 && totals.is_settled(0, layout_.positions_rise ? step.number() : 0)) return;
      if (layout_.is_read_in_place()) {
        totals.add({first[0], bin_strides[0], totals.size(), length, step.number(), line.step, first[1],
                    bin_strides[1]},
                   0);
        continue;
      }
      for (int bin = 0; bin < totals.size(); ++bin) {
        if (totals.is_settled(bin, step.number())) continue;
        const operand_places lying = moved(first, {bin * bin_strides[0], bin * bin_strides[1]});
        for (int operand = 0; operand < operands(); ++operand) {
          for (int at = 0; layout_.is_dense[operand] && at < length * bytes_[operand]; at += cache_line)
            prefetch(lying[operand], cpu_tuned.bytes_ahead + at);
        }
        const auto [values, factors] = prepare(totals, lying, line, length, 0, bin);
        totals.add({values, 0, 1, length, step.number(), line.step, factors}, bin);
      }
    }
  }

  alignas(cache_line) std::array<std::array<std::byte, copied_block_bytes>, 2> copies_;
  alignas(cache_line) std::array<raw_buffer, 2> gathered_;
  const job& work_;
  const panel_layout& layout_;
  std::array<int, 2> bytes_;
};

// Adds up one bin in limbs, and finishes it. The plan's threads share a long sum without keys.
void finish_open_bin(const job& work, const cpu_plan& plan, const slice_groups& groups, int64_t bin) {
  if (work.keys.kind == key_kind::none && !work.multiplies()) return finish_bin_exactly(work, plan, bin);
  const element_place place = place_of({work.shape.outer, work.keys.size, work.shape.inner}, bin);
  const int64_t first = groups.start(place.along);
  const int64_t end = groups.start(place.along + 1);
  if (work.multiplies()) return finish_segment_exactly(work, place, groups.order(), first, end);
  const column& values = work.terms.values;
  line_sum sum;
  uint64_t count = 0;
  for (const int64_t position : std::span(groups.order() + first, end - first)) {
    const int64_t slice = value_slice(work, position, work.finish.fault);
    if (slice == no_bin) continue;
    const float_parts parts = parts_of(load_at(values, {place.outer, slice, place.inner}), values.type);
    if (work.terms.skip_nan && parts.special == saw_nan) continue;
    sum.add(make_term<int64_t>(parts));
    sum.flags |= parts.special;
    ++count;
  }
  finish_sum(work.finish, bin, sum.span(), unit_exponent_of(work.total.kind), sum.flags, count);
}

// Deals the panels out. One thread takes a whole panel, unless that would keep the others waiting.
template <class Totals>
class panel_job {
 public:
  panel_job(const job& work, const cpu_plan& plan)
      : work_(work),
        plan_(plan),
        layout_(work, plan, Totals::converts(work)),
        panels_(layout_.kept.chunks()) {
    alone_.threads = 1;
  }

  void run() {
    if (!may_finish(work_.finish.fault)) return;
    if (plan_.threads == 1) return fill_alone(0, panels_);
    const int64_t pieces = std::clamp<int64_t>(work_.shape.elements() / plan_.piece_elements, plan_.threads,
                                               cpu_tuned.panels_per_thread * plan_.threads);
    part_steps_ = larger(layout_.all_steps() / pieces, layout_.runs_across ? cpu_tuned.least_part_rows : 1);
    const std::vector<int64_t> long_panels = layout_.panels_with(2 * part_steps_);
    if (!long_panels.empty() && !fill_together(long_panels, false)) fill_together(long_panels, true);
    if (std::ssize(long_panels) == panels_) return;
    // Keys may differ widely in their number of rows, so their panels are dealt out in smaller spans.
    const int64_t spans = layout_.has_keys
                              ? larger(pieces, (work_.shape.elements() + work_.bins()) / plan_.piece_elements)
                              : pieces;
    for_each_span(plan_.threads, panels_, divide_up(panels_, spans),
                  [&](int /*worker*/, int64_t first, int64_t end) { fill_alone(first, end); });
  }

 private:
  // False if the panel must be filled again.
  bool finish(Totals& totals, const axis_walk& panel, const open_bin_visitor& finish_open) const {
    const bin_places places{layout_.first_bin + panel.number(),
                            totals.size() == 1 ? 1 : layout_.kept.main_axis().step};
    if (totals.length > 0) return totals.finish(places, finish_open);
    if (!work_.finish.out.accumulate) store_empty(work_.finish.out, places.first, totals.size());
    return true;
  }

  void fill_alone(int64_t first, int64_t end) const {
    panel_filler<Totals> filler(work_, layout_);
    Totals totals(work_);
    const open_bin_visitor finish_open = [this](int64_t bin) {
      finish_open_bin(work_, alone_, layout_.groups, bin);
    };
    for (axis_walk panel(layout_.kept, first); first < end; ++first, panel.next()) {
      if (plan_.threads > 1 && layout_.steps_of(panel, {}).count() >= 2 * part_steps_) continue;
      do {
        filler.fill(totals, panel, {});
      } while (!finish(totals, panel, finish_open));
    }
  }

  // Cuts the panels into parts, and merges those. False if they must be filled again, with care.
  bool fill_together(const std::vector<int64_t>& panels, bool takes_care) const {
    std::deque<Totals> merged;
    std::vector<std::pair<std::size_t, work_part>> parts;
    for (std::size_t which = 0; which < panels.size(); ++which) {
      const axis_walk panel(layout_.kept, panels[which]);
      if (merged.emplace_back(work_); takes_care) merged.back().take_care();
      merged.back().reset(panel.chunk_size());
      for (int64_t part = 0, count = layout_.steps_of(panel, {}).count() / part_steps_; part < count; ++part)
        parts.push_back({which, {part, count}});
    }
    std::mutex merging;
    for_each_piece(plan_.threads, std::ssize(parts), [&](int /*worker*/, int64_t piece) {
      const auto [which, part] = parts[piece];
      Totals totals(work_);
      if (takes_care) totals.take_care();
      panel_filler<Totals>(work_, layout_).fill(totals, {layout_.kept, panels[which]}, part);
      const std::scoped_lock lock(merging);
      if (totals.length > 0) merged[which].merge(totals);
      merged[which].length += totals.length;
    });
    std::vector<int64_t> open;
    for (std::size_t which = 0; which < panels.size(); ++which) {
      if (!finish(merged[which], {layout_.kept, panels[which]}, [&](int64_t bin) { open.push_back(bin); }))
        return false;
    }
    const bool shares_each = !layout_.has_keys && !work_.multiplies();
    for_each_piece(shares_each ? 1 : plan_.threads, std::ssize(open), [&](int /*worker*/, int64_t at) {
      finish_open_bin(work_, plan_, layout_.groups, open[at]);
    });
    return true;
  }

  const job& work_;
  const cpu_plan& plan_;
  cpu_plan alone_ = plan_;
  panel_layout layout_;
  int64_t panels_;
  // A panel with at least twice as many steps is cut into parts.
  int64_t part_steps_ = 1;
};

}  // namespace

void run_panels(const job& work, const cpu_plan& plan) {
  if (work.multiplies()) return panel_job<product_panel>(work, plan).run();
  if (sums_floats(work.total.kind)) return panel_job<float_panel>(work, plan).run();
  if (sums(work.total.kind)) return panel_job<integer_panel>(work, plan).run();
  panel_job<extreme_panel>(work, plan).run();
}

}  // namespace samebits::detail::cpu

// Reductions along axes. A panel of bins stays in the first-level cache while its elements pass by, in the
// order in which they lie.
#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>

#include "cpu/loaders/element_box.hpp"
#include "cpu/panels/panel_totals.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/strategies.hpp"

namespace samebits::detail::cpu {
namespace {

// With this many pieces each, threads end at nearly the same time.
constexpr int64_t pieces_per_thread = 8;

template <class Totals>
class panel_filler {
 public:
  panel_filler(const job& work, const panel_layout& layout)
      : layout_(layout), bytes_(size_of(work.terms.values.type)), converts_(Totals::converts(work)) {}

  // Resets the totals, and adds those steps of the panel.
  void fill(Totals& totals, const axis_walk& panel, int64_t first_step, int64_t end_step) {
    totals.reset(panel.chunk_size());
    const std::byte* const origin = layout_.data + panel.offset();
    const axis_walk step(layout_.reduced, first_step);
    layout_.runs_across ? add_rows(totals, origin, step, end_step - first_step)
                        : add_lines(totals, origin, step, end_step - first_step);
  }

 private:
  // Leaves in `to` what the totals take.
  template <class Convert>
  void prepare(const std::byte* from, int64_t stride, int count, std::byte* to, const Convert& convert) {
    if (!layout_.is_dense || !converts_) {
      std::byte* const dense = converts_ ? gathered_.data() : to;
      copy_strided(from, stride, count, bytes_, dense);
      from = dense;
    }
    if (converts_) convert(from, count, to);
  }

  void add_rows(Totals& totals, const std::byte* origin, axis_walk step, int64_t rows) {
    const int width = totals.size();
    const bool is_copied = converts_ || !layout_.is_dense || width < widest_vector;
    const int64_t ahead = row_block::most_rows * layout_.reduced.axes[0].stride;
    row_block block;
    block.width = larger(width, widest_vector);
    block.ahead.fill(is_copied ? 0 : rows > row_block::most_rows ? ahead : width * bytes_);
    const int64_t row_bytes = round_up<int64_t>(block.width * larger(bytes_, converts_ ? 4 : 1), cache_line);
    if (width < widest_vector) std::memset(copy_.data(), 0, row_block::most_rows * row_bytes);
    for (; rows > 0; rows -= block.count) {
      block.count = static_cast<int>(smaller<int64_t>(rows, row_block::most_rows));
      for (int row = 0; row < block.count; ++row, step.next()) {
        const std::byte* const elements = block.rows[row] = origin + step.offset();
        block.positions[row] = step.number();
        if (!is_copied) continue;
        for (int at = 0; layout_.is_dense && at < width * bytes_; at += cache_line)
          prefetch(elements, ahead + at);
        block.rows[row] = &copy_[row * row_bytes];
        prepare(elements, layout_.kept.main_axis().stride, width, &copy_[row * row_bytes],
                [&](auto... arguments) { totals.convert_row(arguments...); });
      }
      totals.add(block);
    }
  }

  void add_lines(Totals& totals, const std::byte* origin, axis_walk step, int64_t steps) {
    const walked_axis& line = layout_.reduced.main_axis();
    const int64_t bin_stride = layout_.kept.main_axis().stride;
    for (; steps > 0; --steps, step.next()) {
      const int length = step.chunk_size();
      const std::byte* const first = origin + step.offset();
      if (totals.size() == 1 && totals.is_settled(0, layout_.positions_rise ? step.number() : 0)) return;
      if (layout_.is_dense && !converts_) {
        totals.add({first, bin_stride, totals.size(), length, step.number(), line.step}, 0);
        continue;
      }
      for (int bin = 0; bin < totals.size(); ++bin) {
        if (totals.is_settled(bin, step.number())) continue;
        const std::byte* const elements = first + bin * bin_stride;
        for (int at = 0; layout_.is_dense && at < length * bytes_; at += cache_line)
          prefetch(elements, sizeof(raw_buffer) + at);
        prepare(elements, line.stride, length, copy_.data(),
                [&](auto... arguments) { totals.convert_line(arguments..., bin); });
        totals.add({copy_.data(), 0, 1, length, step.number(), line.step}, bin);
      }
    }
  }

  alignas(cache_line) std::array<std::byte, copied_block_bytes> copy_;
  alignas(cache_line) std::array<std::byte, 8 * longest_copied_line> gathered_;
  const panel_layout& layout_;
  int bytes_;
  bool converts_;
};

template <class Totals>
class panel_job {
 public:
  panel_job(const job& work, const cpu_plan& plan)
      : work_(work),
        plan_(plan),
        layout_(work, plan, Totals::converts(work)),
        panels_(layout_.kept.chunks()),
        steps_(layout_.reduced.chunks()) {
    alone_.threads = 1;
  }

  void run() const {
    if (plan_.threads == 1) return run_panels(0, panels_);
    const int64_t pieces = std::clamp<int64_t>(work_.shape.elements() / plan_.piece_elements, plan_.threads,
                                               pieces_per_thread * plan_.threads);
    // Merging a part costs about as much as a block of rows.
    const int64_t least_steps = layout_.runs_across ? 4 * row_block::most_rows : 1;
    const int64_t parts = smaller(pieces / panels_, steps_ / least_steps);
    if (parts > 1) return share_panels(parts);
    for_each_span(plan_.threads, panels_, divide_up(panels_, pieces),
                  [&](int /*worker*/, int64_t first, int64_t end) { run_panels(first, end); });
  }

 private:
  bin_places places_of(const axis_walk& panel) const {
    return {layout_.first_bin + panel.number(), panel.chunk_size() == 1 ? 1 : layout_.kept.main_axis().step};
  }

  void run_panels(int64_t first, int64_t end) const {
    panel_filler<Totals> filler(work_, layout_);
    Totals totals(work_);
    for (axis_walk panel(layout_.kept, first); first < end; ++first, panel.next()) {
      filler.fill(totals, panel, 0, steps_);
      totals.finish(places_of(panel), alone_);
    }
  }

  void share_panels(int64_t parts) const {
    std::deque<Totals> merged;
    for (int64_t panel = 0; panel < panels_; ++panel)
      merged.emplace_back(work_).reset(axis_walk(layout_.kept, panel).chunk_size());
    std::mutex merging;
    for_each_piece(plan_.threads, panels_ * parts, [&](int /*worker*/, int64_t piece) {
      const auto [part, panel] = divide(piece, panels_);
      panel_filler<Totals> filler(work_, layout_);
      Totals totals(work_);
      filler.fill(totals, {layout_.kept, panel}, part * steps_ / parts, (part + 1) * steps_ / parts);
      const std::scoped_lock lock(merging);
      merged[panel].merge(totals);
    });
    for (int64_t panel = 0; panel < panels_; ++panel)
      merged[panel].finish(places_of({layout_.kept, panel}), plan_);
  }

  const job& work_;
  const cpu_plan& plan_;
  cpu_plan alone_ = plan_;
  panel_layout layout_;
  int64_t panels_;
  int64_t steps_;
};

}  // namespace

void run_in_panels(const job& work, const cpu_plan& plan) {
  if (sums_floats(work.total.kind)) {
    panel_job<float_panel>(work, plan).run();
  } else if (sums(work.total.kind)) {
    panel_job<integer_panel>(work, plan).run();
  } else {
    panel_job<extreme_panel>(work, plan).run();
  }
}

}  // namespace samebits::detail::cpu

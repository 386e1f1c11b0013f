// A line with keys, in one pass. Its slices are grouped only if some bin stays open.
#include <atomic>
#include <cstring>

#include "cpu/loaders/batch_reader.hpp"
#include "cpu/products/kernels.hpp"
#include "cpu/products/number_reader.hpp"
#include "cpu/products/products.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/slice_groups.hpp"

namespace samebits::detail::cpu {
namespace {

constexpr int64_t elements_per_span = 1 << 16;
constexpr int64_t bins_per_span = 1 << 10;
constexpr int batch = std::min<int>(product_batch, batch_elements);

template <class Real>
void add_span(const job& work, int64_t first, int64_t end, enclosed_entry* table) {
  batch_reader key_reader(work);
  pair_reader<Real> reader(work);
  std::array<int64_t, batch> positions;
  std::array<int64_t, batch> slices;
  for (; first < end; first += batch) {
    const auto count = static_cast<int>(smaller<int64_t>(batch, end - first));
    lookahead unused;
    const int64_t* const keys = key_reader.read_keys({{0, first, 0}, {1, count, 1}}, unused);
    number_pairs<Real> pairs{};
    if (work.terms.gather.slices.present) {
      if (work.terms.gather.limit == 0) continue;
      for (int at = 0; at < count; ++at) {
        positions[at] = first + at;
        slices[at] = larger<int64_t>(0, value_slice(work, first + at, work.finish.fault));
      }
      pairs = reader.listed({}, positions.data(), slices.data(), count);
    } else {
      pairs = reader.run({0, first, 0}, first, 1, count);
    }
    reader.skip(pairs, count, [&](int at) { --table[keys[at]].count; });
    kernels_for<Real>().add_keyed(pairs.values, pairs.factors, count, keys, table);
  }
}

enclosed_bin enclosure_of(const job& work, const enclosed_entry& entry) {
  return {entry.sums.enclosure(0, underflow_of(work, entry.count)), entry.sums.enclosure(1), entry.count};
}

}  // namespace

void run_enclosed_bins(const job& work, const cpu_product_plan& plan) {
  static_assert(sizeof(enclosed_entry) == enclosed_entry_bytes && no_bin == -1);
  const int64_t entries = work.bins() + 1;
  const scratch<enclosed_entry> memory = make_scratch<enclosed_entry>(plan.threads * entries);
  const auto table_of = [&](int64_t worker) { return &memory[worker * entries + 1]; };
  for_each_piece(plan.threads, plan.threads, [&](int /*worker*/, int64_t table) {
    std::memset(table_of(table) - 1, 0, entries * sizeof(enclosed_entry));
  });
  for_each_span(plan.threads, work.shape.length, elements_per_span,
                [&](int worker, int64_t first, int64_t end) {
                  (work.total.products.is_narrow() ? add_span<float> : add_span<double>)(work, first, end,
                                                                                         table_of(worker));
                });
  if (!may_finish(work.finish.fault)) return;

  // The first table's counts then mark the bins that are open.
  std::atomic<bool> any_open = false;
  const auto try_finish = kernels_for<double>().try_finish;
  for_each_span(plan.threads, work.bins(), bins_per_span, [&](int /*worker*/, int64_t bin, int64_t end) {
    for (; bin < end; ++bin) {
      enclosed_bin totals = enclosure_of(work, table_of(0)[bin]);
      for (int table = 1; table < plan.threads; ++table)
        totals.merge(enclosure_of(work, table_of(table)[bin]));
      const bool is_open = !try_finish(work, bin, totals);
      table_of(0)[bin].count = is_open ? 1 : 0;
      if (is_open) any_open.store(true, std::memory_order_relaxed);
    }
  });
  if (!any_open) return;
  const slice_groups groups(work);
  const int64_t step = divide_up(work.bins(), int64_t{16} * plan.threads);
  for_each_span(plan.threads, work.bins(), step, [&](int /*worker*/, int64_t bin, int64_t end) {
    for (; bin < end; ++bin) {
      if (table_of(0)[bin].count != 0)
        finish_segment_exactly(work, {0, bin, 0}, groups.order(), groups.start(bin), groups.start(bin + 1));
    }
  });
}

}  // namespace samebits::detail::cpu

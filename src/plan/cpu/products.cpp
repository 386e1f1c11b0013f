#include "plan/cpu/products.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "core/scratch_limit.hpp"

namespace samebits::detail {
namespace {

constexpr cpu_product_tuning tuned;
// A thread's own table of kept products could overflow after twice as many.
constexpr int64_t most_carry_save_terms = int64_t{1} << 30;

// How many threads may each have a table of `bytes`. The first needs no merging.
int threads_with_tables(const job& work, int threads, int64_t bytes, int64_t room) {
  const int64_t worthwhile = work.shape.elements() / (tuned.elements_per_table_byte * bytes / 8 + 1);
  return static_cast<int>(std::max<int64_t>(1, std::min({int64_t{threads}, worthwhile, room / bytes})));
}

cpu_product_plan plan_exact_bins(const job& work, int64_t limit, int threads) {
  int64_t bins = work.bins();
  if (!work.finish.keeps()) {
    bins = std::min(bins, std::min(limit, tuned.pass_bytes) / (work.total.products.layout().bytes_per_bin()));
    if (const int64_t least = std::min(work.bins(), tuned.least_pass_bins); bins < least)
      throw over_scratch_limit((least * work.total.products.layout().bytes_per_bin()), limit);
  }
  return {product_method::exact_bins,
          threads_with_tables(work, threads, (bins * work.total.products.layout().bytes_per_bin()),
                              std::min(limit, tuned.pass_bytes)),
          bins};
}

// Nothing if the batch is too thin to pay for the threads' own tables, or if those do not fit.
std::optional<cpu_product_plan> plan_kept_bins(const job& work, int64_t limit, int threads) {
  const int64_t elements = work.shape.elements();
  const int64_t bins = work.bins();
  const int64_t entry_bytes =
      16 * (1 + work.finish.kept.factors.window.count + work.finish.kept.products.window.count);
  const auto table_bins = [&](int64_t bytes) { return std::min<int64_t>(bytes / entry_bytes, 1 << 16); };
  const int64_t range = bins <= table_bins(tuned.only_range_bytes)
                            ? bins
                            : static_cast<int64_t>(std::bit_floor<uint64_t>(table_bins(tuned.range_bytes)));
  const int64_t room =
      std::min(limit, tuned.pass_bytes) - threads * (range * entry_bytes + 24 * (bins / range + 1));
  const int64_t record_bytes =
      2 + (work.has_weights() ? 2 : 1) *
              std::max({4, size_of(work.terms.values.type), size_of(work.factors().type)});
  const int64_t piece =
      std::min(elements, range == bins && room >= 0 ? most_carry_save_terms : room / record_bytes);
  if (piece < std::max(tuned.least_kept_elements, bins / tuned.most_kept_bins_per_element))
    return std::nullopt;
  return cpu_product_plan{product_method::partition, threads, range, divide_up(elements, piece)};
}

}  // namespace

cpu_product_plan plan_products_for_cpu(const job& work, const plan_request& asked, int threads) {
  const job_shape& shape = work.shape;
  const int64_t effort = shape.elements() + work.bins();
  threads = static_cast<int>(std::clamp<int64_t>(effort / tuned.elements_per_thread, 1, threads));
  const bool must_group = work.keys.kind == key_kind::index && work.keys.groups == nullptr;
  const int64_t room = asked.scratch_limit - (must_group ? 8 * (2 * shape.length + work.keys.size + 1) : 0);
  if (work.finish.keeps() && work.total.products.sums_factors) {
    if (const auto plan = plan_kept_bins(work, asked.scratch_limit, threads)) return *plan;
  }
  if (work.finish.keeps() || asked.forced == strategy::partition || room < 0)
    return plan_exact_bins(work, asked.scratch_limit, threads);

  const int64_t table_bytes = enclosed_entry_bytes * (work.bins() + 1);
  const bool has_few_bins = shape.length / tuned.enclosed_elements_per_bin >= work.bins();
  if (must_group && shape.is_line() && table_bytes <= room && asked.forced != strategy::segments &&
      (has_few_bins || asked.forced == strategy::private_bins))
    return {product_method::enclosed_bins, threads_with_tables(work, threads, table_bytes, room)};

  cpu_product_plan plan{product_method::segments, threads};
  if (work.keys.kind == key_kind::none && threads > 1) {
    const int64_t tiles =
        shape.inner < least_product_row ? shape.inner : divide_up<int64_t>(shape.inner, product_tile_columns);
    const int64_t wanted = tuned.pieces_per_thread * threads / (shape.outer * tiles);
    plan.pieces = std::max<int64_t>(1, std::min({wanted, shape.length, room / table_bytes}));
  }
  return plan;
}

}  // namespace samebits::detail

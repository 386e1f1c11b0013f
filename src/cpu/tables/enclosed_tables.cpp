// Tables whose entries are enclosed sums. The bins that these leave open are added again in their spills.
#include "cpu/finish/finish_group.hpp"
#include "cpu/loaders/exact_products.hpp"
#include "cpu/tables/thread_table.hpp"

namespace samebits::detail::cpu {
namespace {

// For floats that digits suit badly. Its three words for each bin lie in three planes.
class enclosed_sum_table final : public thread_table {
 public:
  enclosed_sum_table(const job& work, const cpu_plan& plan) : thread_table(work, plan, 3, 1, true) {}

  void reset(bin_range bins) override {
    thread_table::reset(bins);
    has_huge_ = false;
  }

 private:
  enclosed_sums planes() const {
    auto* const high = reinterpret_cast<double*>(entries_.words.get());
    return {high, high + entries_.stride / 3, high + entries_.stride / 3 * 2};
  }

  void add_to_entries(const batch& elements) override {
    has_huge_ |= enclosed_simd().add_to_entries(update_of(elements), elements.values, value_type_, planes());
  }

  void finish_group(const filled_tables& filled, int64_t first, bin_group group, bin_set& open) override {
    for (const thread_table* table : filled.tables) {
      const auto& other = static_cast<const enclosed_sum_table&>(*table);
      if (other.has_huge_) return open.fill(group.size);
      if (&other != this) enclosed_simd().merge(other.planes() + first, group.size, planes() + first);
    }
    finish_enclosed(filled.finish, planes() + first, group, open);
  }

  bool has_huge_ = false;
};

// For products that are to be rounded. An element touches one cache line, which is its product_entry.
class enclosed_product_table final : public thread_table {
 public:
  enclosed_product_table(const job& work, const cpu_plan& plan)
      : thread_table(work, plan, product_entry_words(work), 1, true), format_(work.total.products) {}

 private:
  void add_to_entries(const batch& elements) override {
    const dtype real = real_type(work_);
    const int count = elements.rows * elements.width;
    alignas(cache_line) std::array<raw_buffer, 2> copies;
    const void* const values = as_reals(elements.values, format_.value, real, count, copies[0].data());
    const void* const factors = elements.weights != nullptr ? as_reals(elements.weights, format_.factor, real,
                                                                       count, copies[1].data())
                                                            : values;
    enclosed_simd().add_products_to_entries(update_of(elements), values, factors, real);
  }

  void finish_group(const filled_tables& filled, int64_t first, bin_group group, bin_set& open) override {
    // Index 0 has the first table's sums, and 1 those of a table that is to be merged with them.
    std::array<enclosed_planes<group_bins>, 2> products;
    std::array<enclosed_planes<group_bins>, 2> factors;
    std::array<uint64_t, group_bins> counts{};
    int which = 0;
    for_each_copy(filled, &enclosed_product_table::entries_, first, [&](const uint64_t* words) {
      for (int at = 0; at < round_up(group.size, cache_line / 8); ++at) {
        const product_entry& entry = reinterpret_cast<const product_entry*>(words)[at];
        products[which].set(at, entry.high[0], entry.low[0], entry.lost[0]);
        factors[which].set(at, entry.high[1], entry.low[1], entry.lost[1]);
        counts[at] += entry.count;
      }
      if (std::exchange(which, 1) == 0) return;
      enclosed_simd().merge(products[1].sums(), group.size, products[0].sums());
      enclosed_simd().merge(factors[1].sums(), group.size, factors[0].sums());
    });
    group.counts.each = counts.data();
    finish_product_group(filled.finish, format_,
                         {products[0].sums(), factors[0].sums(), underflow_of(format_)}, group, open);
  }

  void add_to_spill(const batch& elements, int position, const bin_table& spill) const override {
    const product_tables totals = format_.split(spill);
    // No further element can change a result of NaN.
    if ((*totals.products.flags & saw_nan) == 0)
      deposit_element(product_at(format_, elements, position), totals, 0);
  }

  void finish_spills(const filled_tables& filled, int64_t entry, int64_t bin) const override {
    std::optional<product_tables> sum;
    for (const thread_table* table : filled.tables) {
      const auto& other = static_cast<const enclosed_product_table&>(*table);
      if (!other.has_spill(entry)) continue;
      const product_tables own = format_.split(other.spill_of(entry));
      if (sum) finish_products(job_finish(*sum), format_, 0, limb_totals::in(own, 0, format_));
      sum = sum.value_or(own);
    }
    // There is no spill only if another thread has changed the keys since the first reading.
    if (!sum) return store_empty_bin(filled.finish, bin);
    finish_products(filled.finish, format_, bin, limb_totals::in(*sum, 0, format_));
  }

  product_format format_;
};

}  // namespace

std::unique_ptr<thread_table> make_enclosed_table(const job& work, const cpu_plan& plan) {
  if (work.multiplies()) return std::make_unique<enclosed_product_table>(work, plan);
  return std::make_unique<enclosed_sum_table>(work, plan);
}

}  // namespace samebits::detail::cpu

// Elements are added to tables of limbs: an accumulator's, or those of a pass over some of the bins.
#include <cstring>
#include <vector>

#include "cpu/backend.hpp"
#include "cpu/products/products.hpp"
#include "cpu/runtime/memory.hpp"

namespace samebits::detail::cpu {
namespace {

constexpr int64_t elements_per_exact_span = 1 << 16;

void add_span(const job& work, const product_tables& tables, int64_t first_bin, int64_t number, int64_t end) {
  for (; number < end; ++number) {
    const element_place place = place_of(work.shape, number);
    const int64_t key = key_at(work, place, work.finish.fault);
    product_element element;
    if (!read_product(work, place, element) || key == no_bin) continue;
    const int64_t at = bin_at(work, place, key) - first_bin;
    if (at < 0 || at >= tables.factors.bins) continue;
    ++tables.factors.counts[at];
    if (const uint32_t special = special_product(element.value, element.factor); special != 0) {
      tables.products.flags[at] |= special;
      tables.factors.flags[at] |= element.factor.special;
    }
    deposit_product(element, 0, bounded_span{tables.products.span(at)});
    if (work.total.products.sums_factors)
      deposit_number(element.factor, 0, bounded_span{tables.factors.span(at)});
  }
}

void merge_into(const bin_table& to, const bin_table& from) {
  for (int64_t bin = 0; bin < to.bins; ++bin) {
    if (to.counts != nullptr) to.counts[bin] += from.counts[bin];
    to.flags[bin] |= from.flags[bin];
    const const_limb_span total = from.span(bin);
    deposit(total, bounded_span{to.span(bin)});
  }
}

}  // namespace

void run_exact_bins(const job& work, const cpu_product_plan& plan) {
  const bool keeps = work.finish.keeps();
  if (keeps) check_keys(work, plan.threads);
  const int64_t words = divide_up<int64_t>(
      (plan.bins_per_pass * work.total.products.layout().bytes_per_bin()), sizeof(uint64_t));
  const scratch<uint64_t> memory = make_scratch<uint64_t>(words * (plan.threads - (keeps ? 1 : 0)));
  for (int64_t first = 0; first < work.bins() && may_finish(work.finish.fault); first += plan.bins_per_pass) {
    const int64_t bins = smaller(plan.bins_per_pass, work.bins() - first);
    std::vector<product_tables> tables;
    if (keeps) tables.push_back(work.finish.kept);
    for (uint64_t* next = memory.get(); std::ssize(tables) < plan.threads; next += words)
      tables.push_back(work.total.products.split(
          {std::memset(next, 0, (bins * work.total.products.layout().bytes_per_bin())), bins,
           work.total.products.layout()}));
    for_each_span(
        plan.threads, work.shape.elements(), elements_per_exact_span,
        [&](int worker, int64_t begin, int64_t end) { add_span(work, tables[worker], first, begin, end); });
    for (int worker = 1; worker < plan.threads; ++worker) {
      merge_into(tables[0].factors, tables[worker].factors);
      merge_into(tables[0].products, tables[worker].products);
    }
    if (keeps) return;
    for_each(bins, finish_products_task{tables[0], work.total.products, work.finish, first});
  }
}

}  // namespace samebits::detail::cpu

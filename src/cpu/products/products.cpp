#include "cpu/products/products.hpp"

namespace samebits::detail::cpu {

void run_products(const job& work, const cpu_product_plan& plan) {
  if (plan.method == product_method::segments) run_product_segments(work, plan);
  if (plan.method == product_method::enclosed_bins) run_enclosed_bins(work, plan);
  if (plan.method == product_method::exact_bins) run_exact_bins(work, plan);
  if (plan.method == product_method::partition) run_kept_bins(work, plan);
  if (!may_finish(work.finish.fault)) publish_fault(work, work.finish.fault);
}

}  // namespace samebits::detail::cpu

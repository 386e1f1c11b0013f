#include "cpu/products/products.hpp"

namespace samebits::detail::cpu {

void run_products(const product_job& given, const cpu_product_plan& plan) {
  if (plan.method == product_method::segments) run_product_segments(given, plan);
  if (plan.method == product_method::enclosed_bins) run_enclosed_bins(given, plan);
  if (plan.method == product_method::exact_bins) run_exact_bins(given, plan);
  if (plan.method == product_method::partition) run_kept_bins(given, plan);
}

}  // namespace samebits::detail::cpu

// The CPU's ways to run a product_job. Each raises the faults that it meets, and then writes nothing.
#pragma once

#include "core/plans/product_plan.hpp"
#include "core/products/product_job.hpp"

namespace samebits::detail::cpu {

void run_products(const product_job& given, const cpu_product_plan& plan);

void run_product_segments(const product_job& given, const cpu_product_plan& plan);
void run_enclosed_bins(const product_job& given, const cpu_product_plan& plan);
void run_exact_bins(const product_job& given, const cpu_product_plan& plan);

}  // namespace samebits::detail::cpu

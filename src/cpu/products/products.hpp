// The CPU's ways to run a product_job. Each raises the faults that it meets, and then writes nothing.
#pragma once

#include "core/plans/product_plan.hpp"
#include "core/products/product_job.hpp"
#include "cpu/runtime/memory.hpp"

namespace samebits::detail::cpu {

void run_products(const product_job& given, const cpu_product_plan& plan);

void run_product_segments(const product_job& given, const cpu_product_plan& plan);
void run_enclosed_bins(const product_job& given, const cpu_product_plan& plan);
void run_exact_bins(const product_job& given, const cpu_product_plan& plan);

// The slices of each key, without those whose key is dropped.
class slice_groups {
 public:
  explicit slice_groups(const job& work);

  // Null without keys.
  const int64_t* order() const { return order_; }
  int64_t start(int64_t key) const { return starts_ != nullptr ? starts_[key] : key * length_; }

 private:
  int64_t length_;
  scratch<int64_t> memory_;
  const int64_t* starts_ = nullptr;
  const int64_t* order_ = nullptr;
};

}  // namespace samebits::detail::cpu

// Jobs without data, for the planners.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "api/run_job.hpp"
#include "core/plans/gpu_plan.hpp"
#include "samebits/reduce.hpp"

namespace samebits::detail {

// No bins means no keys.
inline job scatter_of(reduction reduce, dtype type, int64_t length, int64_t bins, int64_t row = 1) {
  job work;
  work.shape = {1, length, row};
  work.terms.values.present = true;
  work.terms.values.type = type;
  if (bins > 0) {
    work.keys.kind = key_kind::index;
    work.keys.size = bins;
    work.keys.index.type = dtype::int32;
  }
  set_total(work, spec_of(reduce), false);
  work.finish = finish_for(spec_of(reduce), type, result_type(reduce, type));
  return work;
}

inline job sum_of(int64_t length, int64_t bins, int64_t row = 1) {
  return scatter_of(reduction::sum, dtype::float32, length, bins, row);
}

inline std::string words_for(const job& work) {
  return "total " + std::to_string(static_cast<int>(work.total.kind)) + " of " +
         std::to_string(work.shape.length) + " x " + std::to_string(work.shape.inner) + " " +
         std::string(name_of(work.terms.values.type)) + " into " + std::to_string(work.keys.size);
}

// The bound that docs/contract.md states.
inline int64_t promised_scratch(const job& work, int64_t weight_bytes = 0) {
  const int64_t indices = work.keys.kind == key_kind::index ? work.shape.length : 0;
  const int64_t inputs = 4 * indices + work.shape.elements() * size_of(work.terms.values.type) + weight_bytes;
  const int64_t output = work.bins() * size_of(work.finish.out.type);
  return (64 << 20) + 2 * output + std::max(inputs * 3 / 2, 24 * indices);
}

inline bool fits(const launch_shape& launch, const gpu_facts& facts) {
  return launch.shared_bytes + static_shared_bytes <= facts.shared_bytes && launch.blocks >= 1 &&
         launch.blocks <= INT32_MAX && launch.threads >= 32 && launch.threads <= 1024;
}

inline void for_each_job(const std::function<void(const job&)>& check) {
  const std::pair<reduction, dtype> operations[] = {
      {reduction::count, dtype::int32},  {reduction::sum, dtype::float16}, {reduction::sum, dtype::float32},
      {reduction::mean, dtype::float64}, {reduction::sum, dtype::int8},    {reduction::max, dtype::float32},
      {reduction::min, dtype::int64}};
  for (const auto& [reduce, type] : operations) {
    for (int64_t length = 1; length < int64_t{1} << 33; length = 7 * length + 3) {
      for (int64_t bins = 0; bins < int64_t{1} << 30; bins = 3 * bins + 1) {
        for (const int64_t row : {1, 3, 128}) check(scatter_of(reduce, type, length, bins, row));
        if (testing::Test::HasFailure()) return;
      }
    }
  }
}

}  // namespace samebits::detail

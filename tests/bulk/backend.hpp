// Runs one suite on every device, with every strategy forced.
#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <vector>

#include "core/plans/strategy.hpp"
#include "samebits/samebits.hpp"
#include "support/outcome.hpp"

namespace samebits::test {

inline constexpr dtype f16 = dtype::float16;
inline constexpr dtype bf16 = dtype::bfloat16;
inline constexpr dtype f32 = dtype::float32;
inline constexpr dtype f64 = dtype::float64;
inline constexpr dtype i32 = dtype::int32;
inline constexpr dtype i64 = dtype::int64;

struct backend {
  bool cuda = false;
  detail::strategy forced = detail::strategy::automatic;
  // If not 0, the planner is told of a smaller GPU with this much shared memory and slow float64, and
  // gets thresholds that small jobs pass.
  int shared_kib = 0;

  context open(CUstream_st* stream = nullptr) const;
};

std::ostream& operator<<(std::ostream& stream, const backend& which);

std::vector<backend> backends_of(bool cuda);
std::vector<backend> every_backend();

// The value of an environment variable that holds a number.
std::uint64_t setting(const char* name, std::uint64_t otherwise);

testing::AssertionResult has_text(const std::string& message, const std::string& part);

class BackendTest : public testing::TestWithParam<backend> {
 protected:
  void SetUp() override;

  placed_array put(const host_array& array) const { return {where, array}; }
  placed_array put(dtype type, const std::vector<long double>& values, const dims& shape = {}) const;
  placed_array blank(dtype type, const dims& shape) const;

  // The result has one element, and the usual type unless one is given.
  host_array reduced(reduction operation, const array_view& x, std::optional<dtype> type = {}) const;
  host_array scattered(const array_view& values, const std::vector<long double>& index, int64_t size,
                       const scatter_options& options = {}) const;

  context where = context::cpu();
};

}  // namespace samebits::test

#define SAMEBITS_ON_EVERY_BACKEND(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(every_backend()), testing::PrintToStringParamName())

// With the planner's own choice of strategy.
#define SAMEBITS_ON_EVERY_DEVICE(suite)                                             \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(backend{false}, backend{true}), \
                           testing::PrintToStringParamName())

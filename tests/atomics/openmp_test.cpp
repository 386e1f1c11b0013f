// Cells in OpenMP's reductions, which need no declaration from the user.
#include <gtest/gtest.h>

#include "samebits/exact.hpp"
#include "samebits/fixed.hpp"

namespace samebits::test {
namespace {

template <class Cell>
class OpenMp : public testing::Test {};
using cell_types = testing::Types<exact<float16>, exact<float>, exact<double>, fixed<float, 0>>;
TYPED_TEST_SUITE(OpenMp, cell_types);

TYPED_TEST(OpenMp, ReducesCellsOntoTheirOldTotals) {
  TypeParam total(5);
  TypeParam bins[2]{};
#pragma omp parallel for num_threads(3) reduction(+ : total)
  for (int i = 0; i < 30000; ++i) total += 2047;
#pragma omp parallel for num_threads(3)
  for (int i = 0; i < 30000; ++i) atomic_add(bins + i % 2, 2047);
  EXPECT_EQ(total.template value<double>(), 30000 * 2047 + 5);
  EXPECT_TRUE(bins[0] + bins[1] + 5 == total);
}

TYPED_TEST(OpenMp, ReducesAnArrayOfCells) {
  TypeParam bins[2]{};
#pragma omp parallel for num_threads(3) reduction(+ : bins[:2])
  for (int i = 0; i < 30000; ++i) bins[i % 2] += 2046 + i % 2;
  EXPECT_EQ(bins[0].template value<double>(), 15000 * 2046);
  EXPECT_EQ(bins[1].template value<double>(), 15000 * 2047);
}

}  // namespace
}  // namespace samebits::test

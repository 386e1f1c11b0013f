#include "foreign_types.hpp"

#include "places.hpp"

namespace samebits::test {
namespace {

TEST(ForeignTypes, AreStoredAndSwappedOnTheHost) {
  foreign_variables all;
  update_foreign(all);
  EXPECT_EQ(outcome_of(all, &all), (foreign_outcome{7, true, 3, 2}));
}

#if SAMEBITS_TEST_CUDA
TEST(ForeignTypes, AreStoredSwappedAndUpdatedInAKernel) {
  if (!gpu_is_present()) GTEST_SKIP() << "no GPU";
  EXPECT_EQ(update_foreign_on_gpu(), (foreign_outcome{7, true, 3, 2}));
  EXPECT_EQ(turn_by_quarters_on_gpu(1, 2, 101), (std::array<float, 2>{-2, 1}));
}
#endif

}  // namespace
}  // namespace samebits::test

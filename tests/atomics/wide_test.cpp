#include "host_threads.hpp"
#include "places.hpp"
#include "wide_trials.hpp"

namespace samebits::test {
namespace {

class Wide : public InEachPlace {
 protected:
  static wide_variables updated() {
    wide_variables all{};
    all.product = {1, 1};
#if SAMEBITS_TEST_CUDA
    if (!on_host()) return update_wide_on_gpu(all, GetParam());
#endif
    share_among_threads(wide_threads, [&](std::size_t thread) {
      update_vectors(all, static_cast<int>(thread));
      swap_sixteen_bytes(all, static_cast<int>(thread));
    });
    return all;
  }
};

using numbers = std::vector<double>;
// The sum of the threads' numbers, 0 to 199.
constexpr int all_threads = 19900;

TEST_P(Wide, MinMaxAndMulTakeEachPartOfAVectorByItself) {
  const wide_variables all = updated();
  EXPECT_EQ((numbers{all.greatest.x, all.greatest.y, all.least.x, all.least.y}),
            (numbers{199, 0.5, -1, -199}));
  EXPECT_EQ((numbers{all.extremes.x, all.extremes.y, all.extremes.z}), (numbers{199, 0, 398}));
  EXPECT_TRUE(std::isnan(all.extremes.w));
  EXPECT_EQ((numbers{all.product.x, all.product.y}), (numbers{0x1p200, -3}));
}

TEST_P(Wide, AVectorIsAddedToAsManyCells) {
  const wide_variables all = updated();
  numbers totals;
  for (const auto& cell : all.exact_cells) totals.push_back(cell.value<double>());
  for (const auto& cell : all.fixed_cells) totals.push_back(cell.value<double>());
  EXPECT_EQ(totals, (numbers{16777216 + 199, all_threads, -all_threads, 50, 0, -200, -all_threads}));
}

TEST_P(Wide, SixteenBytesAreSwappedWhole) {
  const wide_variables all = updated();
  if (!on_host() && !all.swaps_ran) GTEST_SKIP() << "needs a build for sm_90, with CUDA 12.4";
  EXPECT_EQ(all.torn_reads, 0);
  EXPECT_EQ(all.updated.count, wide_threads);
  EXPECT_EQ(all.swapped.count, wide_threads);
  EXPECT_EQ(all.exchanged_counts + all.exchanged.count, all_threads);
}

INSTANTIATE_TEST_SUITE_P(In, Wide, testing::Values(place::host, place::global, place::shared), place_name);

}  // namespace
}  // namespace samebits::test

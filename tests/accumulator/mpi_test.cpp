// Every rank runs every test. Each makes all the data from one seed, and adds only its own share.
#include "samebits/mpi.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "samebits/samebits.hpp"
#include "support/dice.hpp"
#include "support/outcome.hpp"

namespace samebits::test {
namespace {

class Mpi : public testing::TestWithParam<bool> {
 protected:
  static constexpr int bins = 50;

  void SetUp() override {
    if (GetParam() && cuda_device_count() == 0) GTEST_SKIP() << "no GPU";
    if (GetParam()) where = context::cuda();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    dice roll(5);
    for (int at = 0; at < 6000; ++at) {
      // The exponents drift, so that each rank has a window of its own.
      values.push_back(std::ldexp(roll.fraction() - 0.5, at / 20 - 150));
      index.push_back(roll.between(2, bins - 2));
    }
    // Bins 0 and 1 meet their special values on different ranks, and the last bin stays empty.
    values.insert(values.begin(), {INFINITY, 1e300});
    values.insert(values.end(), {-INFINITY, INFINITY});
    index.insert(index.begin(), {0, 1});
    index.insert(index.end(), {0, 1});
  }

  // Of several ranks, the first gets nothing.
  template <class T>
  std::span<const T> share_of(const std::vector<T>& all) const {
    if (ranks == 1) return all;
    const auto start = [&](int of) {
      return all.begin() + std::ssize(all) * std::max(of - 1, 0) / (ranks - 1);
    };
    return {start(rank), start(rank + 1)};
  }

  template <class Totals>
  std::string error_of_all_reduce(Totals totals) const {
    const std::vector<std::byte> before = totals.to_bytes();
    std::string error = error_of(where, [&] { all_reduce(totals, MPI_COMM_WORLD); });
    EXPECT_TRUE(totals.to_bytes() == before);
    return error;
  }

  const context host = context::cpu();
  context where = host;
  int rank = 0;
  int ranks = 1;
  std::vector<double> values;
  std::vector<int64_t> index;
};

TEST_P(Mpi, EveryOperationGivesTheBitsOfOneCall) {
  for (const reduction reduce :
       {reduction::sum, reduction::mean, reduction::count, reduction::min, reduction::max}) {
    accumulator totals(where, bins, dtype::float64, reduce);
    totals.add(share_of(values), share_of(index));
    all_reduce(totals, MPI_COMM_WORLD);
    const buffer expected(host, result_type(reduce, dtype::float64), {bins});
    scatter(host, values, index, expected, {.reduce = reduce});
    EXPECT_EQ(difference(read(totals.result()), read(expected)), "") << name_of(reduce);
  }
}

TEST_P(Mpi, AHistogramGivesTheBitsOfOneCall) {
  const even_bins even{20, 0, 40};
  histogram_accumulator totals(where, {histogram_edges(even)});
  // The empty rank never learns that there are weights.
  if (!share_of(index).empty()) totals.fill({share_of(index)}, share_of(values));
  all_reduce(totals, MPI_COMM_WORLD);
  const buffer expected(host, dtype::float64, {even.count});
  histogram(host, index, even, expected, {.weights = values});
  EXPECT_EQ(difference(read(totals.result()), read(expected)), "");
  histogram_accumulator alone(host, totals.edges());
  alone.fill({index}, values);
  EXPECT_TRUE(totals.to_bytes() == alone.to_bytes());
}

TEST_P(Mpi, RanksThatDisagreeAllGetTheError) {
  if (ranks == 1) GTEST_SKIP() << "one rank cannot disagree";
  const bool odd = rank == ranks - 1;
  const auto expect_error = [&](const auto& totals, const std::string& about) {
    const std::string error = error_of_all_reduce(totals);
    EXPECT_NE(error.find("differ in " + about), std::string::npos) << error;
  };
  expect_error(accumulator(where, odd ? 5 : 4, dtype::float32), "shape");
  expect_error(accumulator(where, odd ? extents{2, 3} : extents{3, 2}, dtype::float32), "shape");
  expect_error(accumulator(where, 4, odd ? dtype::float64 : dtype::float32), "type");
  expect_error(accumulator(where, 4, dtype::float32, odd ? reduction::max : reduction::sum), "operation");
  expect_error(histogram_accumulator(where, {{0, odd ? 1.5 : 1, 2}}), "shape or edges");
}

TEST_P(Mpi, AnErrorPendingOnOneRankStopsThemAll) {
  if (!where.is_cuda()) GTEST_SKIP() << "only a GPU keeps errors for later";
  accumulator totals(where, 4, dtype::float32);
  if (rank == 0) totals.add(std::vector{1.0F}, std::vector{9});
  EXPECT_ANY_THROW(all_reduce(totals, MPI_COMM_WORLD));
}

INSTANTIATE_TEST_SUITE_P(, Mpi, testing::Bool(), [](const auto& run) { return run.param ? "cuda" : "cpu"; });

}  // namespace
}  // namespace samebits::test

int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  testing::InitGoogleTest(&argc, argv);
  const int failed = RUN_ALL_TESTS();
  MPI_Finalize();
  return failed;
}

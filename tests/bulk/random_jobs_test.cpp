// Seeded random calls against the oracle. SAMEBITS_TEST_SEED=n repeats one job of each test.
#include <cfenv>
#include <sstream>

#include "bulk/backend.hpp"
#include "support/float_mode.hpp"
#include "support/random_job.hpp"

namespace samebits::test {
namespace {

struct job_series {
  bool cuda;
  job_kind kind;
};

std::ostream& operator<<(std::ostream& stream, const job_series& series) {
  return stream << (series.cuda ? "cuda_" : "cpu_") << job_kind_names[static_cast<int>(series.kind)];
}

std::vector<job_series> every_series() {
  std::vector<job_series> all;
  for (const bool cuda : {false, true}) {
    for (std::size_t kind = 0; kind < job_kind_names.size(); ++kind)
      all.push_back({cuda, static_cast<job_kind>(kind)});
  }
  return all;
}

class RandomJobs : public testing::TestWithParam<job_series> {
 protected:
  // Runs the job, and returns what is wrong with the outcome.
  using trial = std::function<std::string(const random_job&, const context&, const outcome&, dice&)>;

  void SetUp() override {
    if (GetParam().cuda && cuda_device_count() == 0) GTEST_SKIP() << "no GPU";
  }
  void TearDown() override { set_num_threads(0); }

  static void try_seeds(std::uint64_t first, std::uint64_t count, const trial& check, bool large = false) {
    count = std::min(count, setting("SAMEBITS_TEST_MOST_SEEDS", count));
    first += setting("SAMEBITS_TEST_SEED_OFFSET", 0);
    if (const std::uint64_t only = setting("SAMEBITS_TEST_SEED", 0); only != 0) {
      first = only;
      count = 1;
    }
    int failures = 0;
    std::uint64_t errors = 0;
    for (std::uint64_t seed = first; seed < first + count && failures < 3; ++seed) {
      const auto job = random_job::make({GetParam().kind, seed, large});
      const outcome expected = job->expected();
      errors += expected.error.empty() ? 0 : 1;
      const std::string report = try_strategies(*job, expected, check, dice(seed));
      if (report.empty()) continue;
      ADD_FAILURE() << job->description() << report;
      ++failures;
    }
    EXPECT_LE(errors, 3 + count / 4) << "too few of the jobs have a result to check";
  }

  static std::string run_plainly(const random_job& job, const context& where, const outcome& expected,
                                 dice& /*roll*/) {
    return difference(job.run(where), expected);
  }

 private:
  static std::string try_strategies(const random_job& job, const outcome& expected, const trial& check,
                                    dice roll) {
    std::ostringstream report;
    const int left_out = roll.one_of({64, 99});
    for (const backend& which : backends_of(GetParam().cuda)) {
      if (which.shared_kib == left_out) continue;
      set_num_threads(roll.one_of({1, 2, 3, 7}));
      try {
        const std::string wrong = check(job, which.open(), expected, roll);
        if (!wrong.empty()) report << "\n" << which << ", " << get_num_threads() << " threads: " << wrong;
      } catch (const device_error&) {
        // The device is lost, so this job is the one to look at.
        ADD_FAILURE() << job.description() << "\n" << which;
        throw;
      }
    }
    return report.str();
  }
};

TEST_P(RandomJobs, MatchTheOracleWithEveryStrategy) { try_seeds(1, 130, run_plainly); }

TEST_P(RandomJobs, MatchTheOracleWhenLarge) { try_seeds(1000, GetParam().cuda ? 4 : 1, run_plainly, true); }

TEST_P(RandomJobs, IgnoreTheCallersFloatMode) {
  try_seeds(2000, 20, [](const random_job& job, const context& where, const outcome& expected, dice&) {
    const float_mode mode(FE_UPWARD, true);
    const outcome found = job.run(where);
    return std::fegetround() == FE_UPWARD ? difference(found, expected) : "the rounding mode was changed";
  });
}

TEST_P(RandomJobs, MatchTheOracleOrAreRefusedUnderAScratchLimit) {
  try_seeds(3000, 25, [](const random_job& job, const context& where, const outcome& expected, dice& roll) {
    const int64_t limit = int64_t{1} << roll.between(8, 24);
    where.set_scratch_limit(limit);
    outcome found = job.run(where);
    if (found.error.starts_with("memory_error")) {
      where.set_scratch_limit(std::size_t{1} << 30);
      found = job.run(where);
    }
    const std::string wrong = difference(found, expected);
    return wrong.empty() ? "" : "with a limit of " + std::to_string(limit) + ", " + wrong;
  });
}

INSTANTIATE_TEST_SUITE_P(, RandomJobs, testing::ValuesIn(every_series()), testing::PrintToStringParamName());

}  // namespace
}  // namespace samebits::test

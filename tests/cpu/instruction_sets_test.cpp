// Random jobs against the oracle, on each instruction set that the library is built for.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "api/engine.hpp"
#include "support/random_job.hpp"

namespace samebits::test {
namespace {

struct instruction_set {
  const char* label;
  std::int64_t targets;
  const char* description;
};

std::ostream& operator<<(std::ostream& stream, const instruction_set& set) { return stream << set.label; }

class InstructionSet : public testing::TestWithParam<instruction_set> {
 protected:
  void SetUp() override {
    if ((hwy::SupportedTargets() & HWY_TARGETS & GetParam().targets) == 0)
      GTEST_SKIP() << "this processor lacks it, or always has better";
    hwy::SetSupportedTargetsForTest(GetParam().targets);
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

TEST_P(InstructionSet, MatchesTheOracleWithEveryStrategy) {
  const context where = context::cpu();
  ASSERT_NE(where.description().find(GetParam().description), std::string::npos) << where.description();
  for (std::size_t kind = 0; kind < job_kind_names.size(); ++kind) {
    for (std::uint64_t seed = 4000; seed < 4040; ++seed) {
      const auto job = random_job::make({static_cast<job_kind>(kind), seed});
      const outcome expected = job->expected();
      for (const detail::strategy forced : detail::all_strategies) {
        where._engine().request.forced = forced;
        ASSERT_EQ(difference(job->run(where), expected), "") << job->description() << name_of(forced);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, InstructionSet,
                         testing::Values(instruction_set{"avx512", HWY_AVX3, "AVX-512"},
                                         instruction_set{"avx2", HWY_AVX2, "AVX2"},
                                         instruction_set{"neon", HWY_NEON, "NEON"},
                                         instruction_set{"scalar", HWY_EMU128 | HWY_SCALAR, "scalar"}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace samebits::test

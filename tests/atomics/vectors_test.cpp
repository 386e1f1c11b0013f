#include <algorithm>
#include <complex>

#include "host_threads.hpp"
#include "places.hpp"
#include "vector_trials.hpp"

namespace samebits::test {
namespace {

struct point {
  float x, y, z;
};

struct half_pair {
  bfloat16 x, y;
};

std::vector<vector_outcome> try_vectors(place where) {
#if SAMEBITS_TEST_CUDA
  if (where != place::host) return try_vectors_on_gpu(where);
#endif
  static_cast<void>(where);
  const auto run = [](auto& variables, auto operand, auto& old_values, bool other_forms) {
    share_among_threads(vector_adds, [&](std::size_t i) {
      add_vector(variables.data(), operand, &old_values[i], other_forms);
    });
  };
  return {try_vector<std::complex<float>, float>("complex<float>", run),
          try_vector<std::complex<double>, double>("complex<double>", run),
          try_vector<point, float>("point", run), try_vector<half_pair, bfloat16>("half_pair", run)};
}

class Vectors : public InEachPlace {};

TEST_P(Vectors, EachPartIsAtomicAndNeighboursAreLeftAlone) {
  for (const vector_outcome& outcome : try_vectors(GetParam())) {
    SCOPED_TRACE(outcome.name);
    const std::size_t parts = outcome.parts;
    std::vector<double> totals(3 * parts);
    EXPECT_EQ(outcome.after_other_forms, totals);
    for (std::size_t part = 0; part < parts; ++part) {
      const auto step = static_cast<double>(part + 1);
      totals[parts + part] = vector_adds * step;
      std::vector<double> seen;
      for (std::size_t add = 0; add < vector_adds; ++add)
        seen.push_back(outcome.old_values[add * parts + part]);
      std::ranges::sort(seen);
      for (int add = 0; add < vector_adds; ++add) EXPECT_EQ(seen[add], add * step);
    }
    EXPECT_EQ(outcome.after_adding, totals);
  }
}

INSTANTIATE_TEST_SUITE_P(In, Vectors, testing::Values(place::host, place::global, place::shared), place_name);

}  // namespace
}  // namespace samebits::test

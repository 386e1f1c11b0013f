// Public data sets, if they are present: the matrix Bai/cryg2500 of the SuiteSparse collection, and CMS Open
// Data's Z boson masses.
#include <cstdlib>
#include <fstream>

#include "bulk/backend.hpp"
#include "support/bin_oracle.hpp"
#include "support/dice.hpp"

namespace samebits::test {
namespace {

using RealData = BackendTest;

std::ifstream open_data(const std::string& name) {
  const char* const folder = std::getenv("SAMEBITS_DATA_DIR");
  return std::ifstream((folder != nullptr ? folder : SAMEBITS_DATA_DIR) + ("/" + name));
}

TEST_P(RealData, MatrixRowSumsAreExactInAnyOrder) {
  std::ifstream file = open_data("cryg2500.mtx");
  if (!file) GTEST_SKIP() << "no cryg2500.mtx in SAMEBITS_DATA_DIR";
  for (std::string line; std::getline(file, line) && line.starts_with('%');) {
  }
  std::vector<binned_element> entries;
  int64_t row = 0;
  int64_t column = 0;
  for (double value = 0; file >> row >> column >> value;)
    entries.push_back({row - 1, 0, *bits_of(value, f64)});
  ASSERT_EQ(entries.size(), 12349);
  const host_array expected = reduce_by_oracle(entries, f64, {}, host_array::blank(f64, {2500})).arrays[0];
  ASSERT_EQ(value_of(expected.elements()[0], f64), -487.67342404844266);

  dice roll(1);
  for (int order = 0; order < 2; ++order, roll.shuffle(entries)) {
    std::vector<long double> rows;
    std::vector<long double> values;
    for (const binned_element& entry : entries) {
      rows.push_back(entry.bin);
      values.push_back(value_of(entry.bits, f64));
    }
    EXPECT_EQ(difference(scattered(put(f64, values), rows, 2500), expected), "");
    EXPECT_EQ(reduced(reduction::sum, put(f64, values)), array_of(f64, {-13508.421748371342}));
  }
}

TEST_P(RealData, MassHistogramHasNumPysCounts) {
  std::ifstream file = open_data("Zmumu_Run2011A_masses.csv");
  if (!file) GTEST_SKIP() << "no Zmumu_Run2011A_masses.csv in SAMEBITS_DATA_DIR";
  std::string line;
  std::getline(file, line);
  std::vector<long double> masses;
  while (std::getline(file, line)) masses.push_back(std::stod(line.substr(line.rfind(',') + 1)));

  const placed_array out = blank(i64, {60});
  histogram(where, put(f64, masses), even_bins{60, 60, 120}, out);
  EXPECT_EQ(out.read(),
            array_of(i64, {63,   69,   75,   58,  71,  66,  66,  79,  56,  55,  59,  58,  73,  59,  51,
                           84,   64,   74,   79,  93,  115, 101, 130, 149, 189, 209, 310, 477, 720, 1173,
                           1481, 1494, 1054, 582, 382, 206, 144, 98,  77,  57,  48,  37,  36,  24,  23,
                           36,   20,   12,   20,  12,  12,  18,  9,   3,   9,   7,   7,   7,   5,   6}));
}

SAMEBITS_ON_EVERY_BACKEND(RealData);

}  // namespace
}  // namespace samebits::test

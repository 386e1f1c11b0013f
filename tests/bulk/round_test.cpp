#include <cmath>

#include "bulk/backend.hpp"
#include "samebits/exact.hpp"
#include "samebits/fixed.hpp"

namespace samebits::test {
namespace {

class Round : public BackendTest {
 protected:
  template <class Cell>
  buffer place(const std::vector<Cell>& cells) const {
    return buffer::from_host(
        where, {cells.data(), dtype::uint8, {static_cast<std::int64_t>(cells.size() * sizeof(Cell))}});
  }

  template <class Result>
  std::vector<Result> rounded(const cells_view& cells, const round_options& options = {}) const {
    const buffer out(where, dtype_of<Result>, cells.shape());
    round(where, cells, out, options);
    return out.template to_vector<Result>();
  }

  // Cell i holds 2^15 + i - 2^15, which no narrow float could have added up.
  template <class Cell>
  void expect_each_value_and_then_zeros() const {
    std::vector<Cell> cells(2000);
    std::vector<double> expected(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      expected[i] = static_cast<double>(i % 255) - 100;
      ((cells[i] += 32768) += expected[i]) -= 32768;
    }
    const buffer memory = place(cells);
    const cells_view placed(static_cast<Cell*>(memory.data()), {40, 50});
    EXPECT_EQ(rounded<double>(placed), expected);
    EXPECT_EQ(rounded<double>(placed, {.clear = true}), expected);
    EXPECT_EQ(memory.to_vector<std::uint8_t>(), std::vector<std::uint8_t>(memory.size()));
  }
};

TEST_P(Round, GivesEveryKindOfCellsValueAndClearsOnlyIfAsked) {
  expect_each_value_and_then_zeros<exact<float16>>();
  expect_each_value_and_then_zeros<exact<bfloat16>>();
  expect_each_value_and_then_zeros<exact<float>>();
  expect_each_value_and_then_zeros<exact<double>>();
  expect_each_value_and_then_zeros<fixed<float, -32>>();
  expect_each_value_and_then_zeros<fixed<float16, 0>>();
}

TEST_P(Round, RoundsOnceToTheTypeOfOut) {
  std::vector<exact<double>> cells(1);
  ((cells[0] += 1) += 0x1p-24) += 0x1p-80;
  const buffer memory = place(cells);
  EXPECT_EQ(rounded<float>({static_cast<const exact<double>*>(memory.data()), 1}), std::vector{1 + 0x1p-23F});
}

TEST_P(Round, GivesNanForAFixedCellWithNoValueAndWritesOnlyAStridedOut) {
  using cell = fixed<float, -32>;
  std::vector<cell> cells(3);
  cells[0] += INFINITY;
  (cells[1] += 0x1p20) += 0x1p20;
  cells[2] += -0.5;
  const buffer memory = place(cells);
  const buffer out = buffer::from_host(where, std::vector<float>(6, 7));
  round(where, {static_cast<cell*>(memory.data()), 3}, {out.data(), f32, {3}, {8}});
  const std::vector<float> found = out.to_vector<float>();
  EXPECT_TRUE(std::isnan(found[0]) && std::isnan(found[2]));
  EXPECT_EQ((std::vector{found[1], found[3], found[4], found[5]}), (std::vector<float>{7, 7, -0.5, 7}));
}

TEST_P(Round, NamesABadArgument) {
  const buffer memory = place(std::vector<exact<float>>(2));
  auto* const cells = static_cast<exact<float>*>(memory.data());
  const buffer out(where, f32, {2});
  const auto error = [&](const std::function<void()>& call) { return error_of(where, call); };
  EXPECT_TRUE(has_text(error([&] { round(where, {cells, 1}, out); }), "out has shape (2,)"));
  EXPECT_TRUE(has_text(error([&] { round(where, {cells, 2}, {out.data(), i32, {2}}); }), "out is int32"));
  EXPECT_TRUE(has_text(error([&] { round(where, {cells, 2}, {memory.data(), f32, {2}}); }), "overlap"));
  EXPECT_TRUE(has_text(error([&] {
                         round(where, {&std::as_const(*cells), 2}, out, {.clear = true});
                       }),
                       "const"));
  EXPECT_TRUE(has_text(error([&] {
                         round(where, {static_cast<char*>(memory.data()) + 4, f32, 0, {2}}, out);
                       }),
                       "aligned"));
}

SAMEBITS_ON_EVERY_DEVICE(Round);

}  // namespace
}  // namespace samebits::test

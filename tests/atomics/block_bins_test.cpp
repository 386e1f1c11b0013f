// Float sums through block_bins are tested beside the other exact sums.
#include "model.hpp"
#include "places.hpp"
#include "support/dice.hpp"

namespace samebits::test {
namespace {

using enum dtype;

element_bits combined(element_bits total, element_bits value, reduction reduce, dtype type) {
  if (reduce == reduction::count) return total + 1;
  if (reduce == reduction::sum) return total + encode(value_of(value, type), int64);
  return after(total, {reduce == reduction::min ? action::min : action::max, 0, value}, type);
}

class BlockBins : public testing::Test {
 protected:
  void SetUp() override {
    if (!gpu_is_present()) GTEST_SKIP() << "no GPU";
  }

  // Any bits as values, and some keys outside the bins, one of which is a good key in its low 32 bits.
  keyed_trial random_trial(dtype type, int size) {
    keyed_trial trial{type, size, std::vector<element>(5000)};
    for (element& next : trial.elements) {
      const auto bad_key = roll_.one_of<std::int64_t>({-1, size, std::int64_t{1} << 32});
      next = {roll_.chance(0.02) ? bad_key : roll_.up_to(size) - 1, roll_.word() & facts_of(type).all_ones()};
    }
    trial.threads = roll_.one_of({33, 256, 512});
    return trial;
  }

  void expect_serial_totals(reduction reduce, dtype type) {
    const element_bits initial = encode(5, type);
    for (const int size : {1, 256, 20000}) {
      keyed_trial trial = random_trial(type, size);
      binned_outcome expected{bit_list(size, initial), 0};
      for (const element& next : trial.elements) {
        if (next.key < 0 || next.key >= size) {
          ++expected.refused;
        } else {
          element_bits& total = expected.totals[next.key];
          total = with_one_nan(combined(total, next.value, reduce, type), type);
        }
      }
      for (const int bytes : {-1, 0, 1000}) {
        trial.shared_bytes = bytes;
        binned_outcome outcome = run_block_bins(trial, reduce, initial);
        for (element_bits& total : outcome.totals) total = with_one_nan(total, type);
        EXPECT_EQ(outcome.totals, expected.totals) << name_of(type) << ", " << size << " bins, " << bytes;
        EXPECT_EQ(outcome.refused, expected.refused);
      }
    }
  }

  dice roll_{5};
};

TEST_F(BlockBins, Count) {
  for (const dtype type : {uint32, int64}) expect_serial_totals(reduction::count, type);
}

TEST_F(BlockBins, SumIntegers) {
  for (const dtype type : {int8, uint32, int64}) expect_serial_totals(reduction::sum, type);
}

TEST_F(BlockBins, FindMinima) {
  for (const dtype type : {int16, uint64, bfloat16, float32}) expect_serial_totals(reduction::min, type);
}

TEST_F(BlockBins, FindMaxima) {
  for (const dtype type : {uint8, int32, float16, float64}) expect_serial_totals(reduction::max, type);
}

TEST_F(BlockBins, OrderNegativeZeroBelowZero) {
  const element_bits minus_zero = encode(-0.0, float32);
  const keyed_trial trial{float32, 2, {{0, 0}, {0, minus_zero}, {1, 0}}};
  EXPECT_EQ(run_block_bins(trial, reduction::min, encode(1, float32)).totals, (bit_list{minus_zero, 0}));
}

TEST_F(BlockBins, CountPastTheRangeOfASharedWord) {
  EXPECT_EQ(count_in_one_block((1 << 22) + 3), (std::int64_t{1} << 32) + 3072);
}

}  // namespace
}  // namespace samebits::test

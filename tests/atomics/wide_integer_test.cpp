// The 128-bit integers that NVRTC gets, beside the compiler's own.
#include "samebits/detail/wide_integer.hpp"

#include <gtest/gtest.h>

namespace samebits::detail {
namespace {

using word_pair = two_words<false>;

uint128_t native(word_pair value) { return uint128_t{value.high} << 64 | value.low; }

TEST(WideInteger, AgreesWithTheBuiltInOne) {
  const uint64_t words[] = {0, 1, 0x123456789abcdef1, uint64_t{1} << 63, ~uint64_t{0}};
  std::vector<word_pair> values;
  for (const uint64_t low : words) {
    for (const uint64_t high : words) values.emplace_back(low, high);
  }
  for (word_pair a : values) {
    for (const word_pair b : values) {
      EXPECT_TRUE(native(a + b) == native(a) + native(b));
      EXPECT_TRUE(native(a - b) == native(a) - native(b));
      EXPECT_EQ(a == b, native(a) == native(b));
      EXPECT_EQ(two_words<true>(a) < two_words<true>(b),
                static_cast<int128_t>(native(a)) < static_cast<int128_t>(native(b)));
    }
    for (int shift = 0; shift < 128; ++shift) {
      EXPECT_TRUE(native(a << shift) == native(a) << shift) << shift;
      EXPECT_TRUE(native(a >> shift) == native(a) >> shift) << shift;
    }
    const uint128_t before = native(a);
    EXPECT_TRUE(native(--a) == before - 1);
  }
  EXPECT_TRUE(native(word_pair(two_words<true>(-5))) == static_cast<uint128_t>(-5));
  EXPECT_TRUE(native(~uint64_t{0}) == ~uint64_t{0});
}

}  // namespace
}  // namespace samebits::detail

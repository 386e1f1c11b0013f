// The headers as a program on host threads uses them.
#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>
#include <cstring>

#include "host_threads.hpp"
#include "literals.hpp"
#include "samebits/block_bins.hpp"
#include "samebits/fixed.hpp"

namespace samebits::test {
namespace {

static_assert(std::is_trivial_v<exact<float>> && std::is_standard_layout_v<exact<float>>);
static_assert(sizeof(exact<float16>) == 16 && sizeof(exact<bfloat16>) == 40);
static_assert(sizeof(exact<float>) == 40 && sizeof(exact<double>) == 272);
static_assert(std::is_trivial_v<fixed<float, -32>> && sizeof(fixed<float, -32>) == 8 &&
              sizeof(fixed<double, 0>) == 8);

template <class T>
exact<T> doubled(T term, int times) {
  exact<T> cell{};
  cell += term;
  for (int i = 0; i < times; ++i) cell += cell;
  return cell;
}

template <class T>
void expect_room_for_terms(T largest) {
  exact<T> cell = doubled(largest, 40);
  cell += T(3);
  atomic_add(&cell, doubled(T(-largest), 40));
  EXPECT_FALSE(cell.overflowed());
  EXPECT_EQ(cell.value(), T(3));
  for (const T term : {largest, T(-largest)}) {
    EXPECT_TRUE(doubled(term, 100).overflowed());
    EXPECT_TRUE(std::isnan(doubled(term, 100).template value<double>()));
  }
}

TEST(ExactCell, HoldsTwoToTheFortyTermsAndReportsACarryPastItsEnd) {
  expect_room_for_terms(float16(65504));
  expect_room_for_terms(bfloat16::from_bits(0x7f7f));
  expect_room_for_terms(FLT_MAX);
  expect_room_for_terms(DBL_MAX);
}

TEST(ExactCell, IsEmptiedByMemset) {
  exact<float> cell = doubled(NAN, 1);
  std::memset(&cell, 0, sizeof cell);
  atomic_store_add(&cell, 5);
  atomic_store_sub(&cell, 2);
  cell -= 1;
  EXPECT_EQ(cell.value(), 2);
}

TEST(ExactCell, RoundsOnceToAnotherType) {
  exact<double> cell{};
  for (const double term : {1.0, 0x1p-24, 0x1p-80}) cell += term;
  EXPECT_EQ(cell.value<float>(), 1 + 0x1p-23F);
  EXPECT_EQ(doubled(float16(65504), 1).value<float>(), 131008);
}

TEST(FixedCell, SaysWhenItHasNoValueUntilItIsEmptied) {
  fixed<float, -2> cell{};
  atomic_store_add(&cell, 5.3);
  atomic_store_sub(&cell, 2);
  EXPECT_EQ(cell.value(), 3.25);
  cell += 0x1p50;
  EXPECT_EQ(cell.value<double>(), 0x1p50 + 3.25);
  EXPECT_FALSE(cell.overflowed());
  EXPECT_TRUE((cell += 0x1p50).overflowed());
  EXPECT_FALSE((cell -= 0x1p50).overflowed());
  EXPECT_TRUE((cell += NAN).overflowed());
  std::memset(&cell, 0, sizeof cell);
  EXPECT_EQ(cell.value(), 0);
}

TEST(FixedCell, NeverWrapsBackIntoItsRange) {
  fixed<float, -40> cell{};
  for (int term = 0; term < 1 << 24; ++term) atomic_add(&cell, 1);
  EXPECT_TRUE(cell.overflowed());
  EXPECT_TRUE(std::isnan(cell.value()));
}

template <class T>
void expect_literals_to_convert() {
  T variable{};
  update_with_literals(&variable);
  EXPECT_EQ(static_cast<double>(variable), 9);
  if constexpr (!std::is_integral_v<T>) {
    exact<T> total{};
    add_literals(&total);
    EXPECT_EQ(static_cast<double>(total.value()), 2.75);
  }
}

TEST(Operands, ConvertToTheTypeOfTheTarget) {
  expect_literals_to_convert<std::uint8_t>();
  expect_literals_to_convert<long long>();
  expect_literals_to_convert<float16>();
  expect_literals_to_convert<float>();
}

TEST(HostThreads, LoseNoUpdateInALongRace) {
  constexpr int updates = 400000;
  std::uint16_t neighbours[2] = {};
  double plain = 0;
  exact<float> total{};
  share_among_threads(updates, [&](std::size_t i) {
    atomic_inc(&neighbours[i % 2], 59999);
    atomic_add(&plain, 1);
    atomic_add(&total, i % 2 == 0 ? 1000.5F : -1000.0F);
  });
  EXPECT_EQ(neighbours[0], updates / 2 % 60000);
  EXPECT_EQ(neighbours[1], updates / 2 % 60000);
  EXPECT_EQ(plain, updates);
  EXPECT_EQ(total.value(), updates / 4);
}

TEST(HostThreads, UpdateTriesAgainAfterAnotherThreadsWrite) {
  int variable = 1;
  const int old = atomic_update(&variable, [&](int seen) {
    if (seen == 1) std::jthread([&] { atomic_store(&variable, 5); }).join();
    return 10 * seen;
  });
  EXPECT_EQ(old, 5);
  EXPECT_EQ(variable, 50);
}

TEST(HostThreads, AnyTypeThatFitsAWordCanBeSwapped) {
  struct alignas(8) best {
    float score;
    int position;
  };
  best winner{-1, -1};
  bool seen = false;
  const best* latest = nullptr;
  share_among_threads(1000, [&](std::size_t i) {
    const best mine{static_cast<float>(i * 7 % 1000), static_cast<int>(i)};
    atomic_update(&winner, [&](best old) { return mine.score > old.score ? mine : old; });
    atomic_store_or(&seen, i == 500);
    atomic_cas(&latest, nullptr, &winner);
  });
  EXPECT_EQ(winner.position, 857);
  EXPECT_TRUE(seen);
  EXPECT_EQ(latest, &winner);
}

}  // namespace
}  // namespace samebits::test

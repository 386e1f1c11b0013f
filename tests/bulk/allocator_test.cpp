// Scratch from the caller's allocator, and the limit on it.
#include <numeric>

#include "bulk/backend.hpp"
#include "bulk/fenced_allocator.hpp"

namespace samebits::test {
namespace {

class Allocator : public BackendTest {
 protected:
  static constexpr std::int64_t length = 1 << 17;

  void SetUp() override {
    BackendTest::SetUp();
    std::iota(numbers.begin(), numbers.end(), 0);
  }

  // Bin i takes the one value i.
  std::vector<std::int64_t> scatter_numbers(const buffer& out) const {
    const buffer input = buffer::from_host(where, numbers);
    scatter(where, input, input, out);
    return out.to_vector<std::int64_t>();
  }

  std::vector<std::int64_t> numbers = std::vector<std::int64_t>(length);
};

struct failing_allocator : scratch_allocator {
  bool throws = true;

  void* allocate(std::size_t /*bytes*/, int /*device*/, CUstream_st* /*stream*/) override {
    if (throws) throw std::length_error("the pool is empty");
    return nullptr;
  }
  void deallocate(void* /*memory*/, std::size_t /*bytes*/, int /*device*/,
                  CUstream_st* /*stream*/) noexcept override {
    ADD_FAILURE() << "nothing was lent";
  }
};

TEST_P(Allocator, LendsScratchThatIsBackWhenTheCallReturns) {
  const auto lender = std::make_shared<fenced_allocator>(where);
  where.set_allocator(lender);
  EXPECT_EQ(scatter_numbers(buffer(where, i64, {length})), numbers);
  EXPECT_GT(lender->most_lent, 0);

  // Results and totals outlive the call, so they are not lent.
  const groups found = group_by(where, buffer::from_host(where, numbers));
  accumulator totals(where, length, i64);
  totals.add(numbers, numbers);
  EXPECT_TRUE(lender->loans.empty());
  EXPECT_EQ(lender->broken_fences, 0);
  EXPECT_EQ(found.keys.to_vector<std::int64_t>(), numbers);
  EXPECT_EQ(totals.result().to_vector<std::int64_t>(), numbers);
}

TEST_P(Allocator, ItsErrorLeavesTheCallAndNullLeavesItToTheLibrary) {
  const auto lender = std::make_shared<failing_allocator>();
  where.set_allocator(lender);
  const std::vector<std::int64_t> before(length, 7);
  const buffer out = buffer::from_host(where, before);
  EXPECT_THROW(scatter_numbers(out), std::length_error);
  EXPECT_EQ(out.to_vector<std::int64_t>(), before);
  lender->throws = false;
  EXPECT_EQ(scatter_numbers(out), numbers);
}

TEST_P(Allocator, GroupByKeepsToTheScratchLimitOrIsRefused) {
  const buffer keys = buffer::from_host(where, std::vector<std::int8_t>(1 << 22, 3));
  const auto lender = std::make_shared<fenced_allocator>(where);
  where.set_allocator(lender);
  where.set_scratch_limit(1 << 20);
  EXPECT_THROW(group_by(where, keys), memory_error);
  EXPECT_LE(lender->most_lent, 1 << 20);
  where.set_scratch_limit(1 << 27);
  EXPECT_EQ(group_by(where, keys).results.to_vector<std::int64_t>(), std::vector<std::int64_t>{1 << 22});
  EXPECT_LE(lender->most_lent, 1 << 27);
}

SAMEBITS_ON_EVERY_DEVICE(Allocator);

}  // namespace
}  // namespace samebits::test

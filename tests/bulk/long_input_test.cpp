// Inputs past 2^32 elements.
#include <cstdlib>

#include "api/engine.hpp"
#include "bulk/backend.hpp"

namespace samebits::test {
namespace {

constexpr int64_t length = (int64_t{1} << 32) + 3;

class LongInput : public BackendTest {
 protected:
  // All 0 but the last. The host's pages are never written, so they take no memory.
  array_view bytes_ending_in(std::uint8_t last) {
    if (where.is_cuda()) {
      memory_ = where._engine().allocate(length);
      where._engine().zero(memory_.get(), length);
    } else {
      memory_ = {std::calloc(length, 1), std::free};
    }
    auto* const bytes = static_cast<std::uint8_t*>(memory_.get());
    where._engine().copy_from_host(bytes + length - 1, &last, 1);
    where.wait();
    return {bytes, length};
  }

 private:
  std::shared_ptr<void> memory_;
};

TEST_P(LongInput, CountDoesNotWrap) {
  const placed_array out = blank(i64, {2});
  bincount(where, bytes_ending_in(0), out);
  EXPECT_EQ(out.read(), array_of(i64, {length, 0}));
}

TEST_P(LongInput, PositionDoesNotWrap) {
  EXPECT_EQ(reduced(reduction::argmax, bytes_ending_in(9)), array_of(i64, {length - 1}));
}

TEST_P(LongInput, BadIndexIsNamedByItsFullPosition) {
  EXPECT_TRUE(has_text(error_of(where, [&] { bincount(where, bytes_ending_in(9), blank(i64, {2})); }),
                       "index[4294967298] is 9"));
}

TEST_P(LongInput, BroadcastSumIsExact) {
  const placed_array value = put(f32, {0x1.fffffep0});
  EXPECT_EQ(reduced(reduction::sum, {value.view().data(), f32, {length}, {0}}, f64),
            array_of(f64, {0x1.fffffep0L * length}));
}

SAMEBITS_ON_EVERY_DEVICE(LongInput);

}  // namespace
}  // namespace samebits::test

// Errors that only the data or the memory can show. They leave the output as it was, and the context usable.
#include <cmath>

#include "bulk/backend.hpp"

namespace samebits::test {
namespace {

class BadData : public BackendTest {
 protected:
  void expect_error(const std::string& text, const host_array& old,
                    const std::function<void(const mutable_array_view& out)>& attempt) {
    const placed_array out = put(old);
    EXPECT_TRUE(has_text(error_of(where, [&] { attempt(out); }), text));
    EXPECT_EQ(out.read(), old);
    EXPECT_EQ(scattered(put(f32, {1, 2}), {1, 1}, 2), array_of(f32, {0, 3}));
  }
};

host_array cycling(dtype type, int64_t count, int64_t period) {
  std::vector<element_bits> elements(count);
  for (int64_t at = 0; at < count; ++at) elements[at] = at % period;
  host_array array = host_array::blank(type, {count});
  array.assign(elements);
  return array;
}

TEST_P(BadData, IndicesAreCheckedEvenIfTheirSlicesAreEmpty) {
  const placed_array nothing = blank(f64, {2, 0});
  expect_error("index[1] is 99, outside 0..2; use more bins, or set on_bad_index to bad_index::drop",
               host_array::blank(f64, {3, 0}), [&](auto& out) {
                 scatter(where, nothing, put(i64, {0, 99}), out);
               });
  expect_error("gather[1] is 2", host_array::blank(f64, {3, 0}), [&](auto& out) {
    scatter(where, nothing, put(i64, {0, 1}), out, {.gather = put(i32, {0, 2})});
  });
  expect_error("index[0] is -1", host_array::blank(f64, {0, 3}), [&](auto& out) {
    scatter(where, blank(f64, {0, 2}), put(i64, {-1, 0}), out, {.axis = 1});
  });
}

TEST_P(BadData, FirstOfManyBadIndicesIsNamed) {
  for (const int64_t bins : {3, 5000, 200'000}) {
    host_array index = cycling(i64, 100'000, bins);
    std::vector<element_bits> keys = index.elements();
    keys[70'001] = bins;
    keys[70'002] = keys[99'999] = ~element_bits{0};
    index.assign(keys);
    const std::string text = "index_error: index[70001] is " + std::to_string(bins) + ", outside 0..";
    expect_error(text, host_array::blank(f32, {bins}),
                 [&](auto& out) { scatter(where, blank(f32, {100'000}), put(index), out); });
    expect_error(text, host_array::blank(i64, {bins}), [&](auto& out) { bincount(where, put(index), out); });
  }
}

TEST_P(BadData, BadGatherIsNamed) {
  expect_error("index_error: gather[1] is 2, outside 0..1", array_of(f32, {7}), [&](auto& out) {
    scatter(where, put(f32, {1, 2}), put(i32, {0, 0}), out, {.gather = put(i32, {1, 2}).view()});
  });
}

TEST_P(BadData, OverflowInOneBinLeavesEveryBin) {
  expect_error("overflow_error: the result of bin 1 does not fit int8", array_of(dtype::int8, {7, 7, 7}),
               [&](auto& out) {
                 scatter(where, put(i32, {1, 100, 100, 1}), put(i32, {0, 1, 1, 2}), out);
               });
  expect_error("overflow_error", array_of(i64, {7, INT64_MAX}), [&](auto& out) {
    bincount(where, put(i32, {0, 1}), out, {.accumulate = true});
  });
}

TEST_P(BadData, OverflowOfOnePairLeavesEveryPair) {
  expect_error("overflow_error: a[1] + b[1] does not fit int32", array_of(i32, {1, INT32_MAX}),
               [&](auto& out) {
                 add_sum(where, out, put(i32, {1, 1}), blank(i64, {}), {.out = out});
               });
}

TEST_P(BadData, EdgesMustNotFall) {
  for (const long double third : {0.5F, NAN}) {
    for (const std::vector<long double>& x : {std::vector<long double>{}, {0.5, 1.5}}) {
      expect_error("value_error: edges[2]", array_of(i64, {7, 7, 7}), [&](auto& out) {
        histogram(where, put(f64, x), listed_bins{put(f64, {0, 1, third, 3})}, out);
      });
    }
  }
}

TEST_P(BadData, TooLittleScratchIsAnError) {
  expect_error("memory_error", host_array::blank(i32, {100'000}), [&](auto& out) {
    const context limited = GetParam().open();
    limited.set_scratch_limit(1000);
    // A total might not fit int32, so the results need a place to wait.
    scatter(limited, put(cycling(i64, 100'000, 9)), put(cycling(i32, 100'000, 100'000)), out);
  });
}

TEST_P(BadData, ManyBinsFitAScratchLimitBelowTheInputsSize) {
  constexpr int64_t bins = 1 << 17;
  constexpr int64_t count = 8 * bins;
  const placed_array out = blank(f32, {bins});
  host_array ones = host_array::blank(f32, {count});
  ones.assign(std::vector(count, *bits_of(1, f32)));
  where.set_scratch_limit(4 * count);
  scatter(where, put(ones), put(cycling(i32, count, bins)), out);
  EXPECT_EQ(out.read(), array_of(f32, std::vector<long double>(bins, 8)));
}

SAMEBITS_ON_EVERY_BACKEND(BadData);

}  // namespace
}  // namespace samebits::test

// Wrong shapes, types, devices and options are refused by name, before anything is written.
#include <cmath>

#include "bulk/backend.hpp"

namespace samebits::test {
namespace {

class BadArgument : public BackendTest {
 protected:
  using call = std::function<void(const mutable_array_view& out)>;

  void expect_error(const std::string& text, const call& attempt, dtype type = f32, const dims& shape = {3}) {
    const placed_array out = blank(type, shape);
    EXPECT_TRUE(has_text(error_of(where, [&] { attempt(out); }), text));
    EXPECT_EQ(out.read(), host_array::blank(type, shape)) << text;
  }

  void expect_scatter_error(const std::string& text, const scatter_options& options, dtype type = f32) {
    expect_error(
        text, [&](auto& out) { scatter(where, values(), index(), out, options); }, type);
  }

  void expect_histogram_error(const std::string& text, const axis& bins,
                              const histogram_options& options = {}) {
    expect_error(text, [&](auto& out) { histogram(where, values(), bins, out, options); });
  }

  placed_array values() const { return put(f32, {1, 2, 3, 4}); }
  placed_array index() const { return put(i32, {0, 1, 1, 2}); }
};

TEST_P(BadArgument, ShapesMustMatch) {
  expect_error("value_error: index has shape (2,)", [&](auto& out) {
    scatter(where, values(), put(i32, {0, 1}), out);
  });
  expect_error("value_error: out has shape (3,)", [&](auto& out) { sum(where, values(), out); });
  expect_error("value_error: weights has shape (1,)",
               [&](auto& out) { bincount(where, index(), out, {.weights = put(f32, {1}).view()}); });
  expect_error("value_error: b has shape (1,)",
               [&](auto& out) { add_sum(where, values(), put(f32, {1}), out); });
  expect_error("one value or row for each of 4 keys", [&](auto& out) { group_by(where, index(), out); });
  expect_scatter_error("to match gather", {.gather = put(i32, {0}).view()});
  expect_histogram_error("value_error: out has shape (3,)", even_bins{4});
  expect_histogram_error("value_error: weights has shape (1,)", even_bins{3},
                         {.weights = put(f32, {1}).view()});
}

TEST_P(BadArgument, AxesMustExistAndDiffer) {
  expect_scatter_error("value_error: axis 1 is outside", {.axis = 1});
  expect_scatter_error("value_error: axis -2 is outside", {.axis = -2});
  expect_error("named twice", [&](auto& out) {
    sum(where, blank(f32, {2, 3}), out, {.axes = extents{0, -2}});
  });
}

TEST_P(BadArgument, TypesMustSuitTheOperation) {
  expect_error("type_error: index must hold integers",
               [&](auto& out) { scatter(where, values(), values(), out); });
  expect_error("type_error: a is float32 and b is int32",
               [&](auto& out) { add_sum(where, values(), index(), out); });
  expect_scatter_error("type_error: gather must hold integers", {.gather = values().view()});
  expect_scatter_error("type_error: the reduction \"xor\" needs integers", {.reduce = reduction::bit_xor});
  expect_scatter_error("type_error: the sum of float32 cannot be stored as int64", {}, i64);
  expect_scatter_error("type_error: the argmax of float32 cannot", {.reduce = reduction::argmax});
  expect_scatter_error("type_error: the count of float32 cannot", {.reduce = reduction::count},
                       dtype::boolean);
}

TEST_P(BadArgument, OptionsMustAgree) {
  expect_scatter_error("accumulate cannot be combined with fill", {.accumulate = true, .fill = 0});
  expect_scatter_error("accumulate cannot be combined with argmin",
                       {.reduce = reduction::argmin, .accumulate = true}, i64);
  expect_scatter_error("value_error: fill is 0.5", {.reduce = reduction::count, .fill = 0.5}, i64);
  expect_scatter_error("value_error: fill is -1", {.reduce = reduction::count, .fill = -1}, dtype::uint8);
}

TEST_P(BadArgument, BinsMustBeUsable) {
  expect_histogram_error("value_error: the number of bins is 0", even_bins{0});
  expect_histogram_error("is reversed", even_bins{3, 1, 0});
  expect_histogram_error("is not finite", even_bins{3, 0, INFINITY});
  expect_histogram_error("is not finite", even_bins{3, NAN, 1});
  expect_histogram_error("distinct, finite float32 edges", even_bins{3, 1e20, 1e20});
  expect_histogram_error("type_error: edge_type", even_bins{3, 0, 1, i32});
  expect_histogram_error("a bin needs 2", listed_bins{put(f32, {1})});
}

TEST_P(BadArgument, OutMayNotOverlapAnInputOrItself) {
  const placed_array keys = put(i32, {0, 1, 2});
  expect_error("value_error: out overlaps values", [&](auto& out) { scatter(where, out, keys, out); });
  expect_error(
      "value_error: out overlaps index", [&](auto& out) { scatter(where, keys, out, out); }, i32);
  expect_error("value_error: out overlaps x",
               [&](auto& out) { sum(where, out, static_cast<float*>(out.data()) + 2); });
  expect_error("value_error: out overlaps a", [&](auto& out) {
    auto* const first = static_cast<float*>(out.data());
    add_sum(where, {first, 2}, put(f32, {1, 2}), blank(f32, {}), {.out = mutable_array_view{first + 1, 2}});
  });
  expect_error("may share memory", [&](auto& out) {
    scatter(where, values(), index(), {out.data(), f32, {3}, {0}});
  });
}

TEST_P(BadArgument, ColumnsOfOneTableDoNotOverlap) {
  const placed_array table = put(f32, {1, 0, 2, 0, 4, 0});
  auto* const first = static_cast<float*>(table.view().data());
  scatter(where, {first, f32, {3}, {8}}, put(i32, {2, 2, 0}), {first + 1, f32, {3}, {8}});
  EXPECT_EQ(table.read(), array_of(f32, {1, 4, 2, 0, 4, 3}));
}

TEST_P(BadArgument, SizesPastTheLimitsAreRefusedAtOnce) {
  constexpr int64_t too_many = (int64_t{1} << 40) + 1;
  const placed_array x = values();
  expect_error("past the limit of 2^40",
               [&](auto& out) {
                 sum(where, {x.view().data(), f32, {too_many}, {0}}, out);
               },
               f32, {});
  expect_histogram_error("from 1 to 2^40", even_bins{too_many});
  expect_error("must have 1 to 8", [&](auto& out) {
    histogramdd(where, std::vector<array_view>(9, x.view()), std::vector<axis>(9, even_bins{}), out);
  });
  EXPECT_THROW(buffer(where, f32, {too_many}), value_error);
  EXPECT_THROW(extents(dims(max_rank + 1, 1)), value_error);
  EXPECT_THROW(array_view(nullptr, f32, {-1}), value_error);
}

TEST_P(BadArgument, NullPointerIsRefused) {
  expect_error("values is a null pointer", [&](auto& out) {
    scatter(where, {nullptr, f32, {4}}, index(), out);
  });
}

TEST_P(BadArgument, ArrayOnAnotherDeviceIsRefused) {
  if (cuda_device_count() == 0) GTEST_SKIP() << "no GPU";
  const std::vector<float> on_host{1, 2, 3, 4};
  const buffer on_gpu = buffer::from_host(context::cuda(), on_host);
  const array_view elsewhere = where.is_cuda() ? array_view(on_host) : array_view(on_gpu.view());
  expect_error("value_error: values is", [&](auto& out) { scatter(where, elsewhere, index(), out); });
}

SAMEBITS_ON_EVERY_DEVICE(BadArgument);

}  // namespace
}  // namespace samebits::test

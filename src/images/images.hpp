// The backward passes of resizing, pooling, padding and sampling images. Each is the transpose of a map that
// reads a few pixels for each result. A *tap* is one such reading: a pixel and its weight.
#pragma once

#include <optional>
#include <span>

#include "samebits/array.hpp"
#include "samebits/context.hpp"

namespace samebits::detail {

// Along one axis, place p takes position sources[t] with weights[t], for starts[p] <= t < starts[p + 1]. The
// positions are int32, and trusted. Weights are float32, or float64 for float64 values.
struct tap_table {
  array_view starts;
  array_view sources;
  array_view weights;
};

// A weighted scatter between dense arrays, along one axis for each table. Those axes come last, or just
// before the channels if these do. A term's weight is the rounded product of its axes' weights. Its product
// with the value, and the sums, are exact.
void scatter_separably(const context& where, const array_view& values, std::span<const tap_table> tables,
                       const mutable_array_view& out, bool channels_last);

// The *reach* of max pooling along an axis: windows that are further apart than this do not overlap.
std::int64_t adaptive_reach(std::int64_t inputs, std::int64_t windows);
std::int64_t fractional_reach(std::int64_t inputs, std::int64_t windows, std::int64_t width);
std::int64_t sliding_reach(std::int64_t width, std::int64_t stride, std::int64_t dilation);

// Whether add_at_winners is faster than a scatter.
bool suits_winners(std::int64_t windows, const extents& reaches);

// The backward pass of max pooling over the last axes of dense arrays, one axis for each reach. The int64
// `winners` number the pixels within those axes.
void add_at_winners(const context& where, const array_view& values, const array_view& winners,
                    const extents& reaches, const mutable_array_view& out);

// Images x channels x two or three axes, sampled at images x points x coordinates as by PyTorch's
// grid_sample.
struct sampled_images {
  array_view images;
  array_view points;
  // Of the samples: images x channels x points.
  array_view gradients;
  // 1 for the nearest, 2 for linear and 4 for cubic.
  int pixels_per_axis;
  bool aligns_corners;
  bool reflects;
  bool clamps;
};

// For a scatter from rows of points into rows of pixels, which must drop the index -1.
struct point_taps {
  mutable_array_view index;
  mutable_array_view gather;
  mutable_array_view weights;
};

// Each is computed only if it is given.
struct sample_results {
  // The dense gradient of the images, or else the taps from which a scatter makes it.
  std::optional<mutable_array_view> to_images;
  std::optional<point_taps> taps;
  std::optional<mutable_array_view> to_points;
};

// Returns false, with nothing written, if `to_images` is given where taps are faster: with more than a few
// channels, or more than a few points to a pixel.
bool trace_samples(const context& where, const sampled_images& given, const sample_results& wanted);

// The boxes of torchvision's roi_align, or the points of its deform_conv2d as boxes of no size. Pairs have
// the vertical axis first.
struct aligned_boxes {
  // Dense float32 or float64, with a row for each box as box_taps_task has it.
  array_view rows;
  // Images x height x width.
  extents images;
  extents bins;
  extents most_samples;
  // Whether a sample up to a pixel outside the image is moved into it. Otherwise it reads zeros there.
  bool clamps;
};

// The gather numbers the bins of all the boxes.
void trace_boxes(const context& where, const aligned_boxes& given, const point_taps& taps);

}  // namespace samebits::detail

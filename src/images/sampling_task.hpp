// From the points at which images were sampled to the index, gather and weights of the scatter that is its
// transpose, and to the derivative by each point.
#pragma once

#include "images/chained_pixels_task.hpp"
#include "images/product_sum.hpp"
#include "images/sampled_axis.hpp"

namespace samebits::detail {

// An item is one point.
template <class Stored>
struct sampling_task {
  using real = weight_of<Stored>;

  // Dense, with the last axis's coordinate first.
  const Stored* points;
  uint32_t points_per_image;
  int rank;
  int pixels_per_axis;
  sampled_axis<real> axes[3];

  // Null if they are not wanted.
  tap_arrays<real> taps;
  // These may stand in for the index and the gather.
  point_chains chains;

  // Shaped as `points`, or null. Strides count elements: image, channel, then the axes or the point.
  Stored* slopes;
  int64_t channels;
  const Stored* images;
  int64_t image_strides[5];
  const Stored* gradients;
  int64_t gradient_strides[3];

  SAMEBITS_INLINE void operator()(int64_t point) const {
    const auto number = static_cast<uint32_t>(point);
    if (pixels_per_axis == 4) return visit<2, 4>(number);
    if (pixels_per_axis == 2) return rank == 2 ? visit<2, 2>(number) : visit<3, 2>(number);
    return rank == 2 ? visit<2, 1>(number) : visit<3, 1>(number);
  }

 protected:
  template <int Rank, int Count>
  SAMEBITS_INLINE void visit(uint32_t point) const {
    footprint<real, Rank, Count> found;
    for (int axis = 0; axis < Rank; ++axis)
      axes[axis].find(static_cast<real>(points[int64_t{point} * Rank + (Rank - 1 - axis)]),
                      found.pixels[axis]);
    const uint32_t link = chains.heads != nullptr ? chains.enter(point, corner_of(point, found)) : 0;
    if (taps.weights != nullptr) taps.write(point, point, point / points_per_image, axes, found);
    if (slopes != nullptr) write_slopes(point, found);
    if (chains.heads != nullptr) chains.links[point] = link;
  }

  // As point_chains numbers it. Along each axis the point's pixels must be neighbours.
  template <int Rank, int Count>
  SAMEBITS_INLINE int32_t corner_of(uint32_t point, const footprint<real, Rank, Count>& found) const {
    uint32_t corner = point / points_per_image;
    bool reads_any = true;
    for (int axis = 0; axis < Rank; ++axis) {
      int32_t padded = -1;
      for (int at = 0; at < Count; ++at) {
        const int32_t position = found.pixels[axis][at].position;
        if (position >= 0) padded = position + (Count - 1 - at);
      }
      reads_any = reads_any && padded >= 0;
      corner = corner * (axes[axis].length + Count - 1) + padded;
    }
    return reads_any ? static_cast<int32_t>(corner) : -1;
  }

  // One thread adds the channels in order, so this repeats, though it is not exact.
  template <int Rank, int Count>
  SAMEBITS_INLINE void write_slopes(uint32_t point, const footprint<real, Rank, Count>& found) const {
    constexpr int size = footprint<real, Rank, Count>::size;
    const Stored* image = images + point / points_per_image * image_strides[0];
    const Stored* gradient = gradients + point / points_per_image * gradient_strides[0] +
                             point % points_per_image * gradient_strides[2];
    int64_t offsets[Rank][Count];
    for (int axis = 0; axis < Rank; ++axis) {
      for (int at = 0; at < Count; ++at)
        offsets[axis][at] = larger(0, found.pixels[axis][at].position) * image_strides[2 + axis];
    }
    real dots[size] = {};
    for (int64_t channel = 0; Count > 1 && channel < channels; ++channel) {
      const auto factor = static_cast<real>(gradient[channel * gradient_strides[1]]);
      for (int tap = 0; tap < size; ++tap) {
        int64_t offset = channel * image_strides[1];
        for (int axis = Rank - 1, rest = tap; axis >= 0; --axis, rest /= Count)
          offset += offsets[axis][rest % Count];
        dots[tap] += factor * static_cast<real>(image[offset]);
      }
    }
    for (int axis = 0; axis < Rank; ++axis) {
      real slope = 0;
      for (int tap = 0; tap < size; ++tap)
        slope += found.is_inside(tap) ? dots[tap] * found.weight(tap, axis) : 0;
      slopes[int64_t{point} * Rank + (Rank - 1 - axis)] = nearest_float<Stored>(slope);
    }
  }
};

// This case needs so many registers that it would slow the others, if they shared its kernel.
template <class Stored>
struct tricubic_task : sampling_task<Stored> {
  SAMEBITS_INLINE void operator()(int64_t point) const {
    this->template visit<3, 4>(static_cast<uint32_t>(point));
  }
};

}  // namespace samebits::detail

// From boxes to the taps of the scatter that is the transpose of sampling them. A box is cut into bins, and
// each bin is the mean of a grid of bilinear samples.
#pragma once

#include "core/fast_divisor.hpp"
#include "images/sampled_axis.hpp"

namespace samebits::detail {

// An item is one sample: box x two axes of bins x two axes of samples. It has four taps.
template <class Real>
struct box_taps_task {
  // In pixels. Pairs have the vertical axis first.
  struct box {
    Real image;
    Real starts[2];
    Real sizes[2];
    // In each bin. The items past these have no taps.
    Real samples[2];
    // Scales the whole box.
    Real weight;
  };

  const box* boxes;
  fast_divisor bins[2];
  fast_divisor most_samples[2];
  int32_t lengths[2];
  bool clamps;
  int32_t images;
  tap_arrays<Real> taps;

  SAMEBITS_INLINE void operator()(int64_t item) const {
    auto number = static_cast<uint32_t>(item);
    const uint32_t sample_x = most_samples[1].split(number);
    const uint32_t sample_y = most_samples[0].split(number);
    const uint32_t bin = number;
    const uint32_t bin_x = bins[1].split(number);
    const uint32_t bin_y = bins[0].split(number);
    const box& own = boxes[number];
    const bool has_image = own.image >= 0 && own.image < static_cast<Real>(images);
    const sampled_axis<Real> axes[] = {axis_of(0), axis_of(1)};
    footprint<Real, 2, 2> found{{{{-1, 0, 0}, {-1, 0, 0}}, {{-1, 0, 0}, {-1, 0, 0}}}};
    if (has_image) {
      find(own, 0, bin_y, sample_y, found.pixels[0]);
      find(own, 1, bin_x, sample_x, found.pixels[1]);
    }
    taps.write(static_cast<uint32_t>(item), bin, has_image ? static_cast<uint32_t>(own.image) : 0, axes,
               found);
  }

 private:
  SAMEBITS_INLINE sampled_axis<Real> axis_of(int axis) const { return {lengths[axis], false, false, clamps}; }

  // Leaves the pixels alone if the box lacks this sample, or if it lies more than a pixel outside the image.
  SAMEBITS_INLINE void find(const box& own, int axis, uint32_t bin, uint32_t sample,
                            sampled_pixel<Real> (&pixels)[2]) const {
    const Real step = own.sizes[axis] / static_cast<Real>(bins[axis].value());
    const Real count = own.samples[axis];
    const Real at = own.starts[axis] + static_cast<Real>(bin) * step +
                    (static_cast<Real>(sample) + Real{0.5}) * step / count;
    if (!(static_cast<Real>(sample) < count && at >= -1 && at <= static_cast<Real>(lengths[axis]))) return;
    axis_of(axis).find_at(at, 0, pixels);
    for (sampled_pixel<Real>& pixel : pixels)
      pixel.weight = (axis == 0 ? pixel.weight * own.weight : pixel.weight) / count;
  }
};

}  // namespace samebits::detail

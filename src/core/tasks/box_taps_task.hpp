// From the boxes of torchvision's roi_align to the index, gather and weights of the scatter that is its
// transpose. A box is cut into bins, and each bin is the mean of a grid of bilinear samples.
#pragma once

#include <cmath>

#include "core/fast_divisor.hpp"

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
  };

  const box* boxes;
  fast_divisor bins[2];
  fast_divisor most_samples[2];
  int32_t lengths[2];
  int32_t images;
  int32_t* index;
  int32_t* gather;
  Real* weights;

  SAMEBITS_INLINE void operator()(int64_t item) const {
    auto number = static_cast<uint32_t>(item);
    const uint32_t sample_x = most_samples[1].split(number);
    const uint32_t sample_y = most_samples[0].split(number);
    const auto row = static_cast<int32_t>(number);
    const uint32_t bin_x = bins[1].split(number);
    const uint32_t bin_y = bins[0].split(number);
    const box& own = boxes[number];
    const neighbours down = neighbours_of(own, 0, bin_y, sample_y);
    const neighbours across = neighbours_of(own, 1, bin_x, sample_x);
    const int32_t image =
        own.image >= 0 && own.image < static_cast<Real>(images) ? static_cast<int32_t>(own.image) : -1;
    for (int tap = 0; tap < 4; ++tap) {
      const int32_t y = down.pixels[tap / 2];
      const int32_t x = across.pixels[tap % 2];
      index[4 * item + tap] = (image | y | x) < 0 ? -1 : (image * lengths[0] + y) * lengths[1] + x;
      gather[4 * item + tap] = row;
      weights[4 * item + tap] = down.weights[tap / 2] * across.weights[tap % 2];
    }
  }

 private:
  // A pixel of -1 is not read.
  struct neighbours {
    int32_t pixels[2];
    Real weights[2];
  };

  SAMEBITS_INLINE neighbours neighbours_of(const box& own, int axis, uint32_t bin, uint32_t sample) const {
    const Real step = own.sizes[axis] / static_cast<Real>(bins[axis].value());
    const Real count = own.samples[axis];
    const Real at = own.starts[axis] + static_cast<Real>(bin) * step +
                    (static_cast<Real>(sample) + Real{0.5}) * step / count;
    const int32_t last = lengths[axis] - 1;
    if (!(static_cast<Real>(sample) < count && at >= -1 && at <= static_cast<Real>(last + 1)))
      return {{-1, -1}, {0, 0}};
    const Real inside = smaller(larger(at, Real{0}), static_cast<Real>(last));
    const int32_t below = smaller(static_cast<int32_t>(inside), last);
    const Real past = inside - static_cast<Real>(below);
    return {{below, below < last ? below + 1 : -1}, {(1 - past) / count, past / count}};
  }
};

}  // namespace samebits::detail

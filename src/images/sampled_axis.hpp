// Which pixels a sample reads, and with what weights. The steps and their order are those of PyTorch's
// grid_sample, so that they round alike.
#pragma once

#include <cmath>

#include "samebits/dtype.hpp"

namespace samebits::detail {

template <class Real>
struct sampled_pixel {
  // -1 outside the image.
  int32_t position;
  Real weight;
  // The weight's derivative by the coordinate.
  Real slope;
};

// Coordinates run from -1 to 1 across the image.
template <class Real>
struct sampled_axis {
  int32_t length;
  bool aligns_corners;
  // What lies outside the image is reflected into it, then clamped to it. With neither, it is left out.
  bool reflects;
  bool clamps;

  // One pixel is the nearest, two are linear, and four cubic.
  template <int Count>
  SAMEBITS_INLINE void find(Real coordinate, sampled_pixel<Real> (&pixels)[Count]) const {
    const auto whole = static_cast<Real>(length);
    const Real rate = aligns_corners ? (whole - 1) / 2 : whole / 2;
    const Real at = aligns_corners ? (coordinate + 1) / 2 * (whole - 1) : ((coordinate + 1) * whole - 1) / 2;
    find_at(at, rate, pixels);
  }

  // The same for a place that counts pixels, and moves at this rate with the coordinate.
  template <int Count>
  SAMEBITS_INLINE void find_at(Real at, Real rate, sampled_pixel<Real> (&pixels)[Count]) const {
    if (Count < 4) at = brought_inside(at, rate);
    const Real below = std::floor(at);
    if constexpr (Count == 1) {
      pixels[0] = {position_of(std::nearbyint(at)), 1, 0};
    } else if constexpr (Count == 2) {
      pixels[0] = {position_of(below), below + 1 - at, -rate};
      pixels[1] = {position_of(below + 1), at - below, rate};
    } else {
      const Real past = at - below;
      const Real distances[] = {past + 1, past, 1 - past, 2 - past};
      for (int number = 0; number < Count; ++number) {
        Real unused = 0;
        pixels[number] = cubic(distances[number], number == 1 || number == 2);
        pixels[number].position = position_of(brought_inside(below + static_cast<Real>(number - 1), unused));
        pixels[number].slope *= number < 2 ? rate : -rate;
      }
    }
  }

 private:
  SAMEBITS_INLINE int32_t position_of(Real pixel) const {
    if (!(pixel >= 0 && pixel < static_cast<Real>(INT32_MAX))) return -1;
    return static_cast<int32_t>(pixel) < length ? static_cast<int32_t>(pixel) : -1;
  }

  // Clamping takes NaN to the first pixel.
  SAMEBITS_INLINE Real brought_inside(Real at, Real& rate) const {
    if (reflects) at = reflected(at, rate);
    const auto last = static_cast<Real>(length - 1);
    if (!clamps || (at > 0 && at < last)) return at;
    rate = 0;
    return at > 0 ? last : 0;
  }

  SAMEBITS_INLINE Real reflected(Real at, Real& rate) const {
    const Real edge = aligns_corners ? 0 : Real{-0.5};
    const auto span = static_cast<Real>(aligns_corners ? length - 1 : length);
    if (span == 0) return 0;
    const Real distance = std::fabs(at - edge);
    if (distance < span) {
      rate = at < edge ? -rate : rate;
      return distance + edge;
    }
    const Real flips = std::floor(distance / span);
    const bool is_flipped = flips != 2 * std::floor(flips / 2);
    const Real extra = std::fmod(distance, span);
    rate = is_flipped != (at < edge) ? -rate : rate;
    return (is_flipped ? span - extra : extra) + edge;
  }

  // Keys's cubic convolution, and its derivative by the distance.
  static SAMEBITS_INLINE sampled_pixel<Real> cubic(Real x, bool is_near) {
    constexpr Real a = -0.75;
    if (is_near) return {0, ((a + 2) * x - (a + 3)) * x * x + 1, (3 * (a + 2) * x - 2 * (a + 3)) * x};
    return {0, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a, (3 * a * x - 10 * a) * x + 8 * a};
  }
};

// The pixels that one sample reads: `Count` along each axis, and a tap for each combination of those.
template <class Real, int Rank, int Count>
struct footprint {
  static constexpr int size = Rank == 2 ? Count * Count : Count * Count * Count;
  sampled_pixel<Real> pixels[Rank][Count];

  SAMEBITS_INLINE const sampled_pixel<Real>& along(int axis, int tap) const {
    return pixels[axis][tap / (axis == Rank - 1 ? 1 : axis == Rank - 2 ? Count : Count * Count) % Count];
  }

  SAMEBITS_INLINE bool is_inside(int tap) const {
    int32_t any = 0;
    for (int axis = 0; axis < Rank; ++axis) any |= along(axis, tap).position;
    return any >= 0;
  }

  // With an axis, its derivative by that coordinate.
  SAMEBITS_INLINE Real weight(int tap, int derived = -1) const {
    Real product = 1;
    for (int axis = Rank - 1; axis >= 0; --axis)
      product *= axis == derived ? along(axis, tap).slope : along(axis, tap).weight;
    return product;
  }
};

// The index, gather and weights of the scatter that is the transpose of sampling. They are aligned to 16
// bytes.
template <class Real>
struct tap_arrays {
  // These two are null if only the weights are wanted.
  int32_t* index;
  int32_t* gather;
  Real* weights;

  // The sample was read from `image`, and its gradient is number `source`.
  template <int Rank, int Count>
  SAMEBITS_INLINE void write(uint32_t sample, uint32_t source, uint32_t image, const sampled_axis<Real>* axes,
                             const footprint<Real, Rank, Count>& found) const {
    constexpr int taps = footprint<Real, Rank, Count>::size;
    // One store for each array.
    struct alignas(taps < 4 ? sizeof(int32_t) : 16) integers {
      int32_t at[taps];
    } keys, sources;
    struct alignas(taps < 4 ? sizeof(Real) : 16) reals {
      Real at[taps];
    } factors;
    for (int tap = 0; tap < taps; ++tap) {
      uint32_t key = image;
      for (int axis = 0; axis < Rank; ++axis) key = key * axes[axis].length + found.along(axis, tap).position;
      keys.at[tap] = found.is_inside(tap) ? static_cast<int32_t>(key) : -1;
      sources.at[tap] = static_cast<int32_t>(source);
      factors.at[tap] = found.is_inside(tap) ? found.weight(tap) : 0;
    }
    reinterpret_cast<reals*>(weights)[sample] = factors;
    if (index == nullptr) return;
    reinterpret_cast<integers*>(index)[sample] = keys;
    reinterpret_cast<integers*>(gather)[sample] = sources;
  }
};

}  // namespace samebits::detail

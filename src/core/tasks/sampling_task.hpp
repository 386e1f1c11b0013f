// From the points at which images were sampled to the index, gather and weights of the scatter that is its
// transpose, and to the derivative by each point.
#pragma once

#include "core/bounds/product_sum.hpp"
#include "core/keys/sampled_axis.hpp"
#include "core/tasks/chained_pixels_task.hpp"

namespace samebits::detail {

template <class Stored>
struct sampling_task {
  using real = weight_of<Stored>;

  // Dense, with the last axis's coordinate first.
  const Stored* points;
  uint32_t points_per_image;
  int rank;
  int pixels_per_axis;
  sampled_axis<real> axes[3];

  // For each pixel of each point. Null if they are not wanted.
  int32_t* index;
  int32_t* gather;
  real* weights;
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
  struct footprint {
    static constexpr int size = Rank == 2 ? Count * Count : Count * Count * Count;
    sampled_pixel<real> pixels[Rank][Count];

    SAMEBITS_INLINE const sampled_pixel<real>& along(int axis, int tap) const {
      return pixels[axis][tap / (axis == Rank - 1 ? 1 : axis == Rank - 2 ? Count : Count * Count) % Count];
    }

    SAMEBITS_INLINE bool is_inside(int tap) const {
      int32_t any = 0;
      for (int axis = 0; axis < Rank; ++axis) any |= along(axis, tap).position;
      return any >= 0;
    }

    // With an axis, its derivative by that coordinate.
    SAMEBITS_INLINE real weight(int tap, int derived = -1) const {
      real product = 1;
      for (int axis = Rank - 1; axis >= 0; --axis)
        product *= axis == derived ? along(axis, tap).slope : along(axis, tap).weight;
      return product;
    }
  };

  template <int Rank, int Count>
  SAMEBITS_INLINE void visit(uint32_t point) const {
    footprint<Rank, Count> found;
    for (int axis = 0; axis < Rank; ++axis)
      axes[axis].find(static_cast<real>(points[int64_t{point} * Rank + (Rank - 1 - axis)]),
                      found.pixels[axis]);
    const uint32_t link = chains.heads != nullptr ? chains.enter(point, corner_of(point, found)) : 0;
    if (weights != nullptr) write_taps(point, found);
    if (slopes != nullptr) write_slopes(point, found);
    if (chains.heads != nullptr) chains.links[point] = link;
  }

  // As point_chains numbers it. Along each axis the point's pixels must be neighbours.
  template <int Rank, int Count>
  SAMEBITS_INLINE int32_t corner_of(uint32_t point, const footprint<Rank, Count>& found) const {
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

  template <int Rank, int Count>
  SAMEBITS_INLINE void write_taps(uint32_t point, const footprint<Rank, Count>& found) const {
    constexpr int taps = footprint<Rank, Count>::size;
    // One store for each array.
    struct alignas(taps < 4 ? sizeof(int32_t) : 16) integers {
      int32_t at[taps];
    } keys, rows;
    struct alignas(taps < 4 ? sizeof(real) : 16) reals {
      real at[taps];
    } factors;
    for (int tap = 0; tap < taps; ++tap) {
      uint32_t key = point / points_per_image;
      for (int axis = 0; axis < Rank; ++axis) key = key * axes[axis].length + found.along(axis, tap).position;
      keys.at[tap] = found.is_inside(tap) ? static_cast<int32_t>(key) : -1;
      rows.at[tap] = static_cast<int32_t>(point);
      factors.at[tap] = found.is_inside(tap) ? found.weight(tap) : 0;
    }
    reinterpret_cast<reals*>(weights)[point] = factors;
    if (index == nullptr) return;
    reinterpret_cast<integers*>(index)[point] = keys;
    reinterpret_cast<integers*>(gather)[point] = rows;
  }

  // One thread adds the channels in order, so this repeats, though it is not exact.
  template <int Rank, int Count>
  SAMEBITS_INLINE void write_slopes(uint32_t point, const footprint<Rank, Count>& found) const {
    constexpr int taps = footprint<Rank, Count>::size;
    const Stored* image = images + point / points_per_image * image_strides[0];
    const Stored* gradient = gradients + point / points_per_image * gradient_strides[0] +
                             point % points_per_image * gradient_strides[2];
    int64_t offsets[Rank][Count];
    for (int axis = 0; axis < Rank; ++axis) {
      for (int at = 0; at < Count; ++at)
        offsets[axis][at] = larger(0, found.pixels[axis][at].position) * image_strides[2 + axis];
    }
    real dots[taps] = {};
    for (int64_t channel = 0; Count > 1 && channel < channels; ++channel) {
      const auto factor = static_cast<real>(gradient[channel * gradient_strides[1]]);
      for (int tap = 0; tap < taps; ++tap) {
        int64_t offset = channel * image_strides[1];
        for (int axis = Rank - 1, rest = tap; axis >= 0; --axis, rest /= Count)
          offset += offsets[axis][rest % Count];
        dots[tap] += factor * static_cast<real>(image[offset]);
      }
    }
    for (int axis = 0; axis < Rank; ++axis) {
      real slope = 0;
      for (int tap = 0; tap < taps; ++tap)
        slope += found.is_inside(tap) ? dots[tap] * found.weight(tap, axis) : 0;
      slopes[int64_t{point} * Rank + (Rank - 1 - axis)] = nearest_float<Stored>(slope);
    }
  }
};

// Apart from the others, which its registers would slow on a GPU.
template <class Stored>
struct tricubic_task : sampling_task<Stored> {
  SAMEBITS_INLINE void operator()(int64_t point) const {
    this->template visit<3, 4>(static_cast<uint32_t>(point));
  }
};

}  // namespace samebits::detail

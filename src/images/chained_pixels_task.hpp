// The transpose of sampling an image of few channels, with no sort. The points that read the same pixels form
// a linked list, and each pixel walks the lists of the few places from which a point can reach it.
//
// A pixel that very many points read would hold up its thread. It takes a span of limbs instead, and those
// points then add to the span in parallel.
#pragma once

#include "core/fast_divisor.hpp"
#include "images/product_sum.hpp"
#include "samebits/atomic.hpp"

namespace samebits::detail {

// A point's corner is the first pixel that it reads. That may lie before the image, so corners are numbered
// in images that are padded at the start of each axis. A link is a point's number plus 1, or 0 for none.
struct point_chains {
  // For each corner, the link to its first point. They start as zeros.
  uint32_t* heads = nullptr;
  // For each point, the link to the next.
  uint32_t* links = nullptr;
  // For each point, or -1 if it reads no pixel.
  int32_t* corners = nullptr;

  // Returns the point's link. The caller stores it last, so that its other work hides the atomic's latency.
  SAMEBITS_INLINE uint32_t enter(uint32_t point, int32_t corner) const {
    corners[point] = corner;
    return corner >= 0 ? atomic_exch(heads + corner, point + 1) : 0;
  }
};

template <class Stored>
struct chained_pixels_task {
  using real = weight_of<Stored>;
  static constexpr int most_channels = 4;
  static constexpr int most_taps = 16;
  // A pixel with more terms is crowded.
  static constexpr int most_terms = 128;
  // Twice the range of `real`, with room for carries. A word of flags follows.
  static constexpr int limbs = 2 * limb_scale<real>::full_range;
  static constexpr int words_per_span = limbs + 1;

  enum class stage : std::uint8_t {
    walk,          // for each pixel
    add_crowded,   // for each point
    round_crowded  // for each span that may have been taken
  };

  stage now;
  point_chains chains;
  // A tap is one of the pixels that a point reads. Each has a weight, and lies a step away from the corner.
  int taps;
  const real* weights;
  int32_t steps[most_taps];
  // Strides count elements: image, channel, point.
  const Stored* gradients;
  int64_t gradient_strides[3];
  fast_divisor points_per_image;
  int channels;
  // Dense: images x channels x three axes.
  Stored* out;
  fast_divisor lengths[3];
  fast_divisor pixels_per_image;
  int32_t padding[3];

  // Crowded pixels are numbered as they are found. The count, and each padded pixel's number plus 1, start as
  // zeros. Each has a span for each channel.
  uint32_t* crowded_count;
  uint32_t* crowded_numbers;
  uint32_t* crowded_pixels;
  int32_t* spans;

  SAMEBITS_INLINE void operator()(int64_t item) const {
    const auto number = static_cast<uint32_t>(item);
    if (now == stage::walk) return walk(number);
    if (*crowded_count == 0) return;
    return now == stage::add_crowded ? add_crowded(number) : round_crowded(number);
  }

 private:
  SAMEBITS_INLINE int32_t padded_place_of(uint32_t pixel) const {
    uint32_t at[3];
    for (int axis = 2; axis >= 0; --axis) at[axis] = lengths[axis].split(pixel);
    for (int axis = 0; axis < 3; ++axis)
      pixel = pixel * (lengths[axis].value() + padding[axis]) + at[axis] + padding[axis];
    return static_cast<int32_t>(pixel);
  }

  SAMEBITS_INLINE Stored& result_of(uint32_t pixel, int channel) const {
    const int64_t image = pixels_per_image.quotient(pixel);
    return out[pixel + (image * (channels - 1) + channel) * pixels_per_image.value()];
  }

  // Points are numbered through all the images. This is moved back, so that such a number can index it.
  SAMEBITS_INLINE const Stored* gradients_of(int64_t image) const {
    return gradients + image * (gradient_strides[0] - points_per_image.value() * gradient_strides[2]);
  }

  // Calls visit(point, weight), and returns how often. It stops once the pixel is known to be crowded.
  template <class Visit>
  SAMEBITS_INLINE int for_each_term(int32_t place, const Visit& visit) const {
    int terms = 0;
    int tap = -1;
    uint32_t link = 0;
    SAMEBITS_NO_UNROLL
    do {
      SAMEBITS_NO_UNROLL
      while (link == 0 && ++tap < taps) link = chains.heads[place - steps[tap]];
      if (link != 0) {
        const uint32_t point = link - 1;
        link = chains.links[point];
        visit(point, weights[point * taps + tap]);
        ++terms;
      }
    } while (tap < taps && terms <= most_terms);
    return terms;
  }

  // A crowded pixel is rounded too, and its result replaced later. If it left early, a GPU's threads would
  // not come together again after their walks.
  SAMEBITS_INLINE void walk(uint32_t pixel) const {
    const int32_t place = padded_place_of(pixel);
    const Stored* const from = gradients_of(pixels_per_image.quotient(pixel));
    bounded_product_sum<Stored> sums[most_channels];
    const int terms = for_each_term(place, [&](uint32_t point, real weight) {
      const Stored* const own = from + point * gradient_strides[2];
      // All the loads start before any is waited for.
      Stored values[most_channels];
      for (int channel = 0; channel < most_channels; ++channel)
        values[channel] = own[smaller(channel, channels - 1) * gradient_strides[1]];
      for (int channel = 0; channel < most_channels; ++channel) {
        if (channel < channels) sums[channel].add(weight, static_cast<real>(values[channel]));
      }
    });
    for (int channel = 0; channel < most_channels; ++channel) {
      if (channel >= channels) continue;
      Stored result;
      if (!sums[channel].try_round(result)) result = in_limbs(from + channel * gradient_strides[1], place);
      result_of(pixel, channel) = result;
    }
    if (terms > most_terms) take_spans(pixel, place);
  }

  SAMEBITS_NOINLINE Stored in_limbs(const Stored* from, int32_t place) const {
    exact_product_sum sum;
    for_each_term(place, [&](uint32_t point, real weight) {
      sum.add(weight, static_cast<real>(from[point * gradient_strides[2]]));
    });
    return sum.rounded<Stored>();
  }

  SAMEBITS_INLINE int32_t* span_of(uint32_t crowded, int channel) const {
    return spans + (int64_t{crowded} * channels + channel) * words_per_span;
  }

  SAMEBITS_NOINLINE void take_spans(uint32_t pixel, int32_t place) const {
    const uint32_t crowded = atomic_add(crowded_count, 1U);
    crowded_numbers[place] = crowded + 1;
    crowded_pixels[crowded] = pixel;
    SAMEBITS_NO_UNROLL
    for (int word = 0; word < channels * words_per_span; ++word) span_of(crowded, 0)[word] = 0;
  }

  static SAMEBITS_INLINE float_parts parts_of(real number) {
    return take_apart(bit_cast<bits_of<real>>(number), limb_scale<real>::format());
  }

  // A tap past the end of an axis lands in the padding of the next line, where no pixel is crowded.
  SAMEBITS_NOINLINE void add_crowded(uint32_t point) const {
    const int32_t corner = chains.corners[point];
    const Stored* const own = gradients_of(points_per_image.quotient(point)) + point * gradient_strides[2];
    SAMEBITS_NO_UNROLL
    for (int tap = 0; corner >= 0 && tap < taps; ++tap) {
      const uint32_t crowded = crowded_numbers[corner + steps[tap]];
      SAMEBITS_NO_UNROLL
      for (int channel = 0; crowded != 0 && channel < channels; ++channel) {
        auto* const span = reinterpret_cast<uint32_t*>(span_of(crowded - 1, channel));
        const product_element term{parts_of(static_cast<real>(own[channel * gradient_strides[1]])),
                                   parts_of(weights[point * taps + tap])};
        if (const uint32_t flags = special_product(term.value, term.factor)) atomic_or(span + limbs, flags);
        deposit_product(term, 0, [span](int limb, uint32_t digit) {
          return static_cast<int32_t>(atomic_add(span + limb, digit));
        });
      }
    }
  }

  SAMEBITS_NOINLINE void round_crowded(uint32_t span_number) const {
    const uint32_t crowded = span_number / channels;
    const auto channel = static_cast<int>(span_number % channels);
    if (crowded >= *crowded_count) return;
    const int32_t* const span = span_of(crowded, channel);
    const float_format format = format_of(dtype_of<Stored>);
    const int unit = 2 * limb_scale<real>::format().unit_exponent();
    const uint64_t bits = span[limbs] != 0 ? special_result(span[limbs], format)
                                           : round_to(format, leading_bits_of({span, 1, {0, limbs}}, unit));
    result_of(crowded_pixels[crowded], channel) = float_of_bits<Stored>(bits);
  }
};

}  // namespace samebits::detail

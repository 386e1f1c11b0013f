// Finds a float32's place among listed edges with one look-up. Strips are cut from its bits, so they narrow
// towards zero as uneven bins mostly do. It serves only if no strip has two edges.
#pragma once

#include "samebits/detail/bits.hpp"

namespace samebits::detail {

class alignas(16) edge_grid {
 public:
  static constexpr int strip_bits = 12;
  static constexpr int strips = 1 << strip_bits;
  static constexpr int most_edges = 1024;

  edge_grid() = default;

  // It needs at least two edges. If they do not rise, some neighbours will share a strip.
  SAMEBITS_INLINE edge_grid(const float* edges, int count) {
    const int negatives = count_while(count, [&](int at) { return edges[at] < 0; });
    // The two edges nearest to zero.
    float nearest = edges[smaller(negatives, count - 1)];
    int32_t second = INT32_MAX;
    for (int at = larger(negatives - 2, 0); at < smaller(negatives + 2, count); ++at) {
      if (edges[at] == nearest) continue;
      second = smaller(second, larger(magnitude_of(edges[at]), magnitude_of(nearest)));
      if (magnitude_of(edges[at]) < magnitude_of(nearest)) nearest = edges[at];
    }
    // The many octaves around zero get no strips. An edge that lies far inside them divides them, as zero
    // would.
    const bool lies_apart = second - magnitude_of(nearest) >= octave;
    pivot_ = lies_apart ? nearest : 0;
    least_ = larger((lies_apart ? second : magnitude_of(nearest)) - octave, 0);
    first_ = larger(signed_position(edges[0]), INT32_MIN + 1) - 1;
    last_ = signed_position(edges[count - 1]);
    shift_ = larger(bit_width(static_cast<uint32_t>(last_) - static_cast<uint32_t>(first_)) - strip_bits, 0);
  }

  SAMEBITS_INLINE bool separates(float edge, float next) const {
    return edge < next && position(edge) >> shift_ < position(next) >> shift_;
  }

  // A position that is added to its strip's entry carries into the count once it reaches the strip's edge.
  SAMEBITS_INLINE uint32_t entry(uint32_t strip, const float* edges, int count) const {
    const uint32_t start = strip << shift_;
    const int below = count_while(count, [&](int at) { return position(edges[at]) < start; });
    const uint32_t width = 1U << shift_;
    const uint32_t to_edge = below < count ? smaller(position(edges[below]) - start, width) : width;
    return (below + 1) * width - to_edge - start;
  }

  // The edges that `x` reaches. NaN reaches none.
  SAMEBITS_INLINE uint32_t edges_reached(float x, const uint32_t* entries) const {
    const uint32_t own = position(x);
    return (entries[own >> shift_] + own) >> shift_;
  }

 private:
  static constexpr int32_t octave = 1 << 23;

  static SAMEBITS_INLINE int32_t magnitude_of(float x) { return bit_cast<int32_t>(x) & INT32_MAX; }

  // How many of the numbers from zero up pass a test that the later ones fail.
  template <class Test>
  static SAMEBITS_INLINE int count_while(int count, const Test& passes) {
    int passed = 0;
    SAMEBITS_NO_UNROLL
    for (int step = 1 << bit_width(count) >> 1; step > 0; step /= 2)
      passed += passed + step <= count && passes(passed + step - 1) ? step : 0;
    return passed;
  }

  SAMEBITS_INLINE int32_t signed_position(float x) const {
    const int32_t distance = larger(magnitude_of(x) - least_, 0);
    return x >= pivot_ ? distance : ~distance;
  }

  // Rises with `x`, from zero for all that lies below the first edge.
  SAMEBITS_INLINE uint32_t position(float x) const {
    return static_cast<uint32_t>(smaller(larger(signed_position(x), first_), last_)) -
           static_cast<uint32_t>(first_);
  }

  float pivot_;
  int32_t least_;
  int32_t first_;
  int32_t last_;
  int32_t shift_;
};

}  // namespace samebits::detail

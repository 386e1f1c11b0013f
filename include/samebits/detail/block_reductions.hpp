// The kinds of block_bins. Each joins a piece of shared_bins.hpp to its totals in global memory, and has
//   add(bin, value...)         for a bin kept in shared memory,
//   add_direct(bin, value...)  for one that did not fit, and
//   flush(bin)                 to add a kept bin to its total.
#pragma once

#include "samebits/detail/shared_sums.hpp"
#include "samebits/exact.hpp"
#include "samebits/reduction.hpp"

namespace samebits::detail::atomics {

// The 32-bit words that one copy of a bin needs at least, and can use at most.
struct bin_width {
  int least;
  int most;
};

struct bins_shape {
  shared_layout layout;
  int width;

  SAMEBITS_INLINE int words() const { return layout.plane() * width; }
};

// The room goes first to holding every bin, then to a wider range of values, and last to copies of the bins.
SAMEBITS_INLINE constexpr bins_shape shape_within(std::size_t bytes, std::size_t size, bin_width width) {
  constexpr std::size_t beyond_any_gpu = 1 << 20;
  const auto room = static_cast<int>(smaller(bytes, beyond_any_gpu) / sizeof(uint32_t));
  const auto kept = static_cast<int>(smaller(size, static_cast<std::size_t>(room / width.least)));
  if (kept == 0) return {{0, 0}, width.least};
  const int words = smaller(width.most, room / kept);
  int copy_shift = 0;
  while (copy_shift < 5 && (2 * kept * words) << copy_shift <= room) ++copy_shift;
  return {{kept, copy_shift}, words};
}

// Enough for some copies, but not so much that fewer blocks run at once, nor more than any kernel may have.
SAMEBITS_INLINE constexpr std::size_t usual_bytes(std::size_t size, bin_width width) {
  constexpr std::size_t comfortable = 20 << 10;
  constexpr std::size_t launch_limit = 48 << 10;
  const std::size_t least =
      smaller(size, launch_limit) * sizeof(uint32_t) * static_cast<std::size_t>(width.least);
  const bins_shape shape = shape_within(smaller(larger(least, comfortable), launch_limit), size, width);
  return sizeof(uint32_t) *
         static_cast<std::size_t>(larger(1, (shape.layout.bins * shape.width) << shape.layout.copy_shift));
}

template <class T>
class block_counts {
  static_assert(is_integer<T> && sizeof(T) >= 4, "samebits: block_bins counts into 32 or 64-bit integers");

 public:
  using total_type = T;
  static SAMEBITS_INLINE constexpr bin_width width() { return {1, 1}; }

  __device__ __forceinline__ block_counts(uint32_t* words, bins_shape shape, T* totals)
      : counts_{words, shape.layout}, totals_(totals) {}

  __device__ __forceinline__ void add(uint32_t bin) {
    counts_.add(bin);
    if (--adds_left_ == 0) drain();
  }

  __device__ __forceinline__ void add_direct(std::size_t bin) const {
    samebits::atomic_store_add(totals_ + bin, 1);
  }

  __device__ __forceinline__ void flush(int bin) const {
    const uint64_t count = counts_.total(bin);
    if (count != 0) samebits::atomic_add(totals_ + bin, static_cast<T>(count));
  }

 private:
  // If none of a block's 1,024 threads adds more than this without emptying the words, none can wrap.
  static constexpr uint32_t adds_per_drain = (1U << 22) - 1;

  __device__ __forceinline__ void drain() {
    adds_left_ = adds_per_drain;
#pragma unroll 1
    for (int bin = 0; bin < counts_.layout.bins; ++bin) {
      const uint32_t count = atomicExch(counts_.words + counts_.layout.slot(bin), 0U);
      if (count != 0) samebits::atomic_add(totals_ + bin, static_cast<T>(count));
    }
  }

  shared_counts counts_;
  T* totals_;
  uint32_t adds_left_ = adds_per_drain;
};

template <op Op, class T>
class block_extremes {
  static_assert(is_number<T>, "samebits: the min or max of block_bins needs an integer or a float type");
  using word = word_type<T>;

 public:
  using total_type = T;
  static SAMEBITS_INLINE constexpr bin_width width() { return {sizeof(word) / 4, sizeof(word) / 4}; }

  __device__ __forceinline__ block_extremes(uint32_t* words, bins_shape shape, T* totals)
      : ranks_{reinterpret_cast<word*>(words), shape.layout, fold::max}, totals_(totals) {}

  __device__ __forceinline__ void add(uint32_t bin, T value) const {
    ranks_.add(bin, rank_of<Op>(atomics::own_value(value)));
  }

  __device__ __forceinline__ void add_direct(std::size_t bin, T value) const {
    atomics::checked_send<Op>(totals_ + bin, value, {});
  }

  __device__ __forceinline__ void flush(int bin) const {
    const auto rank = static_cast<bits_type<T>>(ranks_.total(bin));
    if (rank != 0) add_direct(bin, from_rank<Op, T>(rank));
  }

 private:
  shared_folds<word> ranks_;
  T* totals_;
};

// Where float limbs go when they leave shared memory. The 16-bit types are added there as float32.
template <class T>
struct exact_totals {
  using total_type = exact<T>;
  using wide = std::conditional_t<is_half<T>, float, T>;
  using scale = limb_scale<wide>;
  exact<T>* totals;

  // The narrowest window holds the values from 2^-62 to 2^34, and the widest holds every finite value.
  static SAMEBITS_INLINE constexpr bin_width width() {
    const int highest_term = (scale::format().special_exponent() - 2) / limb_bits;
    return {scale::limbs_per_term + 2, highest_term + scale::limbs_per_term};
  }

  // The window is centred on values near one.
  static __device__ __forceinline__ limb_window window(int count) {
    const int limb_of_one = (scale::format().special_exponent() / 2 - 1) / limb_bits;
    return {smaller(limb_of_one - (count - scale::limbs_per_term) / 2, width().most - count), count};
  }

  template <class Sums>
  static __device__ __forceinline__ void add_value(const Sums& sums, uint32_t bin, T value) {
    sums.add(bin, static_cast<wide>(atomics::own_value(value)));
  }

  __device__ __forceinline__ void add(uint32_t bin, int limb, int64_t amount) const {
    const int position = limb_bits * limb + scale::format().unit_exponent() - format_of<T>().unit_exponent();
    // Below a 16-bit type's own unit there are only zeros to shift out.
    const auto value = term_at(amount >> smaller(63, larger(0, -position)), larger(0, position));
    deposit_words<words_for(format_of<T>())>(cell_access::contended(totals + bin, {}), value);
  }

  __device__ __forceinline__ void flag(uint32_t bin, uint32_t flags) const {
    raise_header(cell_access::contended(totals + bin, {}), flags, 0);
  }
};

// The same for integers, whose 64-bit totals wrap as a plain atomic_add does.
template <class T>
struct integer_totals {
  using widened = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  // `long long` is a different type from int64_t, and must not need a cast.
  using total_type = std::conditional_t<sizeof(T) == 8, T, widened>;
  total_type* totals;

  static SAMEBITS_INLINE constexpr bin_width width() { return {2, 2}; }
  static __device__ __forceinline__ limb_window window(int count) { return {0, count}; }

  template <class Sums>
  static __device__ __forceinline__ void add_value(const Sums& sums, uint32_t bin, T value) {
    sums.template add_inside<1>(bin, make_term(static_cast<int64_t>(value), 0));
  }

  __device__ __forceinline__ void add(uint32_t bin, int limb, int64_t amount) const {
    if (limb < 2)
      samebits::atomic_add(totals + bin, from_bits<total_type>(bits_of(amount) << (limb_bits * limb)));
  }

  // No integer is NaN or infinite.
  __device__ __forceinline__ void flag(uint32_t /*bin*/, uint32_t /*flags*/) const {}
};

template <class T>
class block_sums {
  static_assert(is_number<T>, "samebits: the sum of block_bins needs an integer or a float type");
  using destination = std::conditional_t<is_float<T>, exact_totals<T>, integer_totals<T>>;

 public:
  using total_type = typename destination::total_type;
  static SAMEBITS_INLINE constexpr bin_width width() { return destination::width(); }

  __device__ __forceinline__ block_sums(uint32_t* words, bins_shape shape, total_type* totals)
      : sums_{reinterpret_cast<int32_t*>(words), shape.layout, destination::window(shape.width), {totals}} {}

  __device__ __forceinline__ void add(uint32_t bin, T value) const {
    destination::add_value(sums_, bin, value);
  }

  __device__ __forceinline__ void add_direct(std::size_t bin, T value) const {
    samebits::atomic_store_add(sums_.overflow.totals + bin, value);
  }

  __device__ __forceinline__ void flush(int bin) const {
#pragma unroll 1
    for (int limb = sums_.window.first; limb < sums_.window.end(); ++limb) {
      const int64_t amount = sums_.total(bin, limb);
      if (amount != 0) sums_.overflow.add(bin, limb, amount);
    }
  }

 private:
  shared_sums<destination> sums_;
};

template <reduction Reduce, class T>
using block_reduction =
    std::conditional_t<Reduce == reduction::count, block_counts<T>,
                       std::conditional_t<Reduce == reduction::sum, block_sums<T>,
                                          block_extremes<Reduce == reduction::min ? op::min : op::max, T>>>;

}  // namespace samebits::detail::atomics

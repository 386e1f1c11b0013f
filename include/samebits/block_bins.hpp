// Private bins in shared memory for one block of your own kernel, so that a hot key never reaches global
// memory:
//
//   using weights = samebits::block_bins<samebits::reduction::sum, float>;
//   __shared__ weights::storage<256> storage;
//   weights bins(storage, totals);  // totals: 256 exact<float> in global memory
//   for (...) if (!bins.add(key[i], weight[i])) __trap();  // the key is not a bin
//   bins.flush();
#pragma once

#include "samebits/exact.hpp"
#include "samebits/reduction.hpp"

#ifdef __CUDACC__

#include "samebits/detail/block_reductions.hpp"

namespace samebits {

// `Reduce` is count, sum, min or max. `T` is the values' type or, for count, the totals'.
template <reduction Reduce, class T = detail::int64_t>
class block_bins {
  static_assert(Reduce == reduction::count || Reduce == reduction::sum || Reduce == reduction::min ||
                    Reduce == reduction::max,
                "samebits: block_bins offers count, sum, min and max");
  using kind = detail::atomics::block_reduction<Reduce, T>;

 public:
  // exact<T> for a float sum, a 64-bit integer for an integer sum, and otherwise T.
  using total_type = typename kind::total_type;

  // A good amount of shared memory for `size` bins, at most 48 KiB. Any amount gives the same results: bins
  // that do not fit go straight to their totals, and spare room becomes copies that lessen contention.
  static SAMEBITS_INLINE constexpr detail::size_t shared_bytes(detail::size_t size) {
    return detail::atomics::usual_bytes(size, kind::width());
  }

  template <detail::size_t Size, detail::size_t Bytes = shared_bytes(Size)>
  struct storage {
    detail::uint64_t words[detail::divide_up(Bytes, sizeof(detail::uint64_t))];
  };

  // Every thread of the block constructs its own object, with the same arguments. `totals` are added to.
  template <detail::size_t Size, detail::size_t Bytes>
  __device__ __forceinline__ block_bins(storage<Size, Bytes>& shared, total_type* totals)
      : block_bins(shared.words, Bytes, totals, Size) {}

  // For a size known only at run time. `shared` is aligned to 8 bytes.
  __device__ __forceinline__ block_bins(void* shared, detail::size_t bytes, total_type* totals,
                                        detail::size_t size)
      : words_(static_cast<detail::uint32_t*>(shared)),
        size_(size),
        shape_(detail::atomics::shape_within(bytes, size, kind::width())),
        bins_(words_, shape_, totals) {
    // The memory may have had another use a moment ago.
    __syncthreads();
    clear();
  }

  // A thread's object keeps a little state, so pass it by reference.
  block_bins(const block_bins&) = delete;
  block_bins& operator=(const block_bins&) = delete;

  // Any thread may add at any time. A bin outside 0..size-1 changes nothing and gives false, and the compiler
  // warns if that answer is ignored.
  template <class Index>
  [[nodiscard]] __device__ __forceinline__ bool add(Index bin) {
    static_assert(sizeof(Index) != 0 && Reduce == reduction::count,
                  "samebits: a sum, min or max takes add(bin, value)");
    return route(bin);
  }

  template <class Index>
  [[nodiscard]] __device__ __forceinline__ bool add(Index bin, detail::operand_of<T> value) {
    static_assert(sizeof(Index) != 0 && Reduce != reduction::count,
                  "samebits: a count takes add(bin), with no value");
    return route<Index, T>(bin, value);
  }

  // Every thread of the block calls this. It adds the bins to the totals and leaves them empty.
  __device__ __forceinline__ void flush() {
    __syncthreads();
    for (int bin = detail::thread_in_block(); bin < shape_.layout.bins; bin += detail::threads_in_block()) {
      bins_.flush(bin);
    }
    __syncthreads();
    clear();
  }

 private:
  __device__ __forceinline__ void clear() const {
    detail::clear_shared(words_, shape_.words());
    __syncthreads();
  }

  template <class Index, class... Value>
  __device__ __forceinline__ bool route(Index index, Value... value) {
    static_assert(detail::atomics::is_index<Index>,
                  "samebits: the bin of block_bins::add must be an integer");
    // Widened with its sign, a negative index is larger than any bin.
    if (static_cast<detail::atomics::word_type<Index>>(index) < static_cast<unsigned>(shape_.layout.bins)) {
      bins_.add(static_cast<detail::uint32_t>(index), value...);
      return true;
    }
    const auto bin = static_cast<detail::size_t>(index);
    if (size_ == static_cast<detail::size_t>(shape_.layout.bins) || bin >= size_) return false;
    bins_.add_direct(bin, value...);
    return true;
  }

  detail::uint32_t* words_;
  detail::size_t size_;
  detail::atomics::bins_shape shape_;
  kind bins_;
};

}  // namespace samebits

#endif

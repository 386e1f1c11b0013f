// Squares by key into many bins. A bin is one long integer, with its sum in the low limbs and the sum of its
// squares above, so a partition fills and merges it as it does any sum.
#include "core/finish/finish_products.hpp"
#include "cuda/partition/fill.cuh"
#include "cuda/totals/block_products.cuh"

namespace samebits::detail::cuda {
namespace {

// With one update of each limb, however many terms reach it.
template <int Count>
__device__ __forceinline__ void add_together(const shared_sums<sum_overflow>& sums, uint32_t bin,
                                             const term<int64_t> (&terms)[Count]) {
  int first = INT32_MAX;
  int last = 0;
#pragma unroll
  for (const term<int64_t>& each : terms) {
    first = smaller(first, each.limb);
    last = larger(last, each.limb + 1);
  }
  int64_t amount = 0;
#pragma unroll 1
  for (int limb = first; limb <= last || amount != 0; ++limb) {
#pragma unroll
    for (const term<int64_t>& each : terms)
      amount += limb == each.limb ? each.low : limb == each.limb + 1 ? each.high : 0;
    const auto digit = static_cast<uint32_t>(amount);
    amount = left_over(amount, digit != 0 ? atomicAdd(sums.limbs + limb * sums.layout.bins + bin, digit) : 0);
  }
}

template <class Real>
class part_of_squares {
 public:
  using total = sum_total<Real>;

  table_layout layout;

  // Positions count from the least value's last bit. Two spare bits are for the sign, as in any part.
  __device__ __forceinline__ part_of_squares(const job& work, const partition_state& state)
      : work_(work), least_(smaller(~state.least_position_inverted, state.greatest_position)) {
    const int highest = state.greatest_position - least_;
    const int headroom = bit_width(work.shape.elements()) + 2;
    factor_limbs_ =
        work.total.products.sums_factors ? divide_up(highest + total::precision + headroom, limb_bits) : 0;
    const int product_limbs = larger(divide_up(2 * (highest + total::precision) + headroom, limb_bits),
                                     (2 * highest + (pieces - 1) * piece_bits) / limb_bits + 3);
    layout = {{0, factor_limbs_ + product_limbs}, false, true};
  }

  __device__ __forceinline__ void add_four(const block_totals<total>& totals, const uint32_t* bins,
                                           const Real* values) const {
    const shared_sums<sum_overflow>& sums = totals.sums();
    const auto limit = static_cast<uint32_t>(sums.layout.bins);
    float_parts parts[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      parts[i] = total::parts_of(values[i]);
      parts[i].position = parts[i].mantissa != 0 ? parts[i].position - least_ : 0;
      if (bins[i] >= limit) continue;
      totals.add_count(bins[i], 1);
      if (parts[i].special != 0) sums.overflow.flag(bins[i], parts[i].special);
    }
    // Sorted and equal keys would have a whole warp queue for each word.
    if (((bins[0] ^ bins[1]) | (bins[0] ^ bins[2]) | (bins[0] ^ bins[3])) == 0) {
      if (bins[0] < limit) add_run(sums, bins[0], parts);
      return;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (bins[i] >= limit) continue;
      if (factor_limbs_ != 0) {
        sums.add_inside<limb_scale<Real>::limbs_per_term>(
            bins[i], make_term<typename limb_scale<Real>::mantissa>(parts[i]));
      }
#pragma unroll
      for (int piece = 0; piece < pieces; ++piece) sums.add_inside<3>(bins[i], square_of(parts[i], piece));
    }
  }

  __device__ __forceinline__ void finish(const block_totals<total>& totals, int64_t first_bin) const {
    const shared_sums<sum_overflow>& sums = totals.sums();
#pragma unroll 1
    for (int bin = threadIdx.x; bin < sums.layout.bins; bin += blockDim.x) {
      finish_bin(first_bin + bin, sums.span(bin),
                 sums.overflow.flags != nullptr ? sums.overflow.flags[bin] : 0, totals.count_of(bin));
    }
  }

  __device__ __forceinline__ void finish_from(const bin_table& table, int64_t at, int64_t bin) const {
    finish_bin(bin, table.span(at), table.flags[at], table.counts[at]);
  }

 private:
  // The square of a float64 is added in two halves.
  static constexpr int pieces = sizeof(Real) / 4;

  __device__ __forceinline__ term<int64_t> square_of(const float_parts& number, int piece) const {
    return piece_of(uint128_t{number.mantissa} * number.mantissa, false,
                    limb_bits * factor_limbs_ + 2 * number.position, piece);
  }

  __device__ __forceinline__ void add_run(const shared_sums<sum_overflow>& sums, uint32_t bin,
                                          const float_parts (&parts)[4]) const {
#pragma unroll 1
    for (int piece = factor_limbs_ != 0 ? -1 : 0; piece < pieces; ++piece) {
      term<int64_t> terms[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        terms[i] = piece < 0 ? make_term<int64_t>(parts[i]) : square_of(parts[i], piece);
      add_together(sums, bin, terms);
    }
  }

  __device__ __forceinline__ void finish_bin(int64_t bin, const_limb_span span, uint32_t flags,
                                             uint64_t count) const {
    const int unit = total::unit_exponent + least_;
    const uint32_t square_flags = (flags & saw_nan) != 0 ? saw_nan : flags != 0 ? saw_plus_infinity : 0;
    finish_products(work_.finish, work_.total.products, bin,
                    {count,
                     {span.limbs, span.stride, {0, factor_limbs_}},
                     {&span[factor_limbs_], span.stride, {0, span.window.count - factor_limbs_}},
                     unit,
                     2 * unit,
                     factor_limbs_ != 0 ? flags : 0,
                     square_flags});
  }

  const job& work_;
  int least_;
  int factor_limbs_;
};

}  // namespace

void partition_squares(const pass& current) {
  // The split moves the values as it does for their sum.
  job summing = current.work;
  summing.total = summing.moved_total();
  summing.total.products = current.work.total.products;
  const pass moving{current.on, summing, current.plan, current.scratch, current.first_bin, current.bins};
  summing.total.kind == total_kind::float64_sum ? split_and_fill<part_of_squares<double>>(moving)
                                                : split_and_fill<part_of_squares<float>>(moving);
}

}  // namespace samebits::detail::cuda

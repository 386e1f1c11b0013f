// Private bins for sums of products.
#include "cuda/private_bins/fill.cuh"
#include "cuda/totals/block_products.cuh"

namespace samebits::detail::cuda {
namespace {

struct private_products {
  using total = product_total;

  struct shape : slicing {
    limb_window factors;
    limb_window products;
  };

  static __device__ __forceinline__ bool samples(const private_plan& /*plan*/) { return true; }

  static __device__ __noinline__ shape fit(const job& work, private_plan plan, int /*bins*/,
                                           product_bits sample) {
    // More than any product's position needs.
    constexpr int starts = 128;
    const product_format& format = work.total.products;
    const auto [value, factor] = element_of(format, sample);
    const auto window_for = [&](bool is_zero, int position, int unit_exponent, int limbs) {
      const limb_window needed =
          limbs_of_sample<starts>(is_zero ? -1 : position, -unit_exponent, limbs - 1, limbs);
      return centred_on(needed, limbs, INT32_MAX);
    };
    return {{plan.slices, plan.slice_bins},
            window_for(factor.mantissa == 0, factor.position, format.factor_unit(), plan.factor_limbs),
            window_for(value.mantissa == 0 || factor.mantissa == 0, value.position + factor.position,
                       format.product_unit(), plan.window_limbs - plan.factor_limbs)};
  }

  const job& work;
  product_tables tables;
  int first_bin;
  block_products bins;

  __device__ __forceinline__ private_products(const job& work, shared_layout layout, const shape& kept,
                                              const bin_table& table, int first_bin)
      : work(work),
        tables(work.total.products.split(table)),
        first_bin(first_bin),
        bins(dynamic_shared_memory(), layout, kept.factors, kept.products, tables, first_bin) {}

  template <class Value>
  __device__ __forceinline__ void add_four(const uint32_t* keys, const Value* values) const {
    bins.add_four(work, keys, values);
  }

  __device__ __forceinline__ void merge() const { bins.merge_into(tables, first_bin); }
};

// Squares of float32 and float64 in a line are loaded as for their sum.
template <class Real, class Visit>
bool with_squares_loader(const job& work, Visit&& visit) {
  const auto with_keys = [&]<class Keys>(Keys) {
    visit(line_loader<sum_total<Real>, Keys, float_values<Real>>{});
    return true;
  };
  if (work.has_weights() || work.terms.values.type != dtype_of<Real> || !has_plain_values(work)) return false;
  return work.keys.kind == key_kind::none ? with_keys(no_keys{}) : with_index_keys(work, with_keys);
}

}  // namespace

void fill_private_products(const pass& current, const bin_table& table) {
  const auto start = [&]<class Loader>(Loader) { launch_fill<private_products, Loader>(current, table); };
  if (!with_squares_loader<float>(current.work, start) && !with_squares_loader<double>(current.work, start))
    start(general_loader<product_total>{});
}

}  // namespace samebits::detail::cuda

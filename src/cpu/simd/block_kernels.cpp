// The kernels whose totals stay in registers, compiled for each instruction set.
#include "core/finish/product_formulas.hpp"
#include "cpu/simd/enclosed_kernels.hpp"
#include "cpu/simd/integer_kernels.hpp"
#include "cpu/simd/targets.hpp"

// Highway includes this file again for each target, inside that target's namespace.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/block_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/simd/enclosed_products-inl.hpp"
#include "cpu/simd/enclosed_rounding-inl.hpp"
#include "cpu/simd/extremes-inl.hpp"
#include "cpu/simd/lines-inl.hpp"

namespace samebits::detail::cpu::HWY_NAMESPACE {

const enclosed_kernels* enclosed_kernel_set() {
  static constexpr enclosed_kernels table{
      add_float_rows,   add_float_lines,   add_to_entries,          add_each,         add_limbs,
      add_product_rows, add_product_lines, add_products_to_entries, enclose_results,  sum_batch,
      merge_enclosed,   enclose_entries,   round_enclosed,          drop_nans_of_row, drop_nans_of_line};
  return &table;
}

const integer_kernels* integer_kernel_set() {
  static constexpr integer_kernels table{add_integer_rows, add_integer_lines, fold_rows,
                                         fold_lines,       decode_ranks,      fold_batch};
  return &table;
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace samebits::detail::cpu {

HWY_EXPORT(enclosed_kernel_set);
HWY_EXPORT(integer_kernel_set);

const enclosed_kernels& enclosed_simd() { return *HWY_DYNAMIC_DISPATCH(enclosed_kernel_set)(); }
const integer_kernels& integer_simd() { return *HWY_DYNAMIC_DISPATCH(integer_kernel_set)(); }

}  // namespace samebits::detail::cpu
#endif

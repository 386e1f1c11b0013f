#include "cpu/simd/enclosed_kernels.hpp"

#include "cpu/simd/targets.hpp"

// Highway includes this file again for each target, inside that target's namespace.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/enclosed_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/simd/enclosed_blocks-inl.hpp"
#include "cpu/simd/enclosed_lines-inl.hpp"
#include "cpu/simd/enclosed_rounding-inl.hpp"

namespace samebits::detail::cpu::HWY_NAMESPACE {

const enclosed_kernels* enclosed_kernel_set() {
  static constexpr enclosed_kernels table{add_float_rows, add_float_lines,  add_to_entries,
                                          add_each,       merge_enclosed,   enclose_entries,
                                          round_enclosed, drop_nans_of_row, drop_nans_of_line};
  return &table;
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace samebits::detail::cpu {

HWY_EXPORT(enclosed_kernel_set);

const enclosed_kernels& enclosed_simd() { return *HWY_DYNAMIC_DISPATCH(enclosed_kernel_set)(); }

}  // namespace samebits::detail::cpu
#endif

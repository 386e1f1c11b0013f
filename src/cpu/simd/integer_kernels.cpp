#include "cpu/simd/integer_kernels.hpp"

#include "cpu/simd/targets.hpp"

// Highway includes this file again for each target, inside that target's namespace.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/integer_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/simd/extremes-inl.hpp"
#include "cpu/simd/integer_sums-inl.hpp"

namespace samebits::detail::cpu::HWY_NAMESPACE {

const integer_kernels* integer_kernel_set() {
  static constexpr integer_kernels table{add_integer_rows, add_integer_lines, fold_rows, fold_lines,
                                         decode_ranks};
  return &table;
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace samebits::detail::cpu {

HWY_EXPORT(integer_kernel_set);

const integer_kernels& integer_simd() { return *HWY_DYNAMIC_DISPATCH(integer_kernel_set)(); }

}  // namespace samebits::detail::cpu
#endif

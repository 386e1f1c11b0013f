#include "cpu/simd/kernels.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/simd/targets.hpp"

// Highway includes this file again for each target, inside that target's namespace.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/simd/entries-inl.hpp"
#include "cpu/simd/keys-inl.hpp"
#include "cpu/simd/widen-inl.hpp"

namespace samebits::detail::cpu::HWY_NAMESPACE {

const kernels* kernel_set() {
  static constexpr kernels table{
      HWY_TARGET == HWY_AVX2     ? "AVX2"
      : HWY_TARGET <= HWY_AVX3   ? "AVX-512"
      : HWY_TARGET >= HWY_EMU128 ? "scalar"
      : HWY_ARCH_ARM             ? "NEON"
                                 : "SIMD",
      widen_to_int64,
      widen_to_float,
      widen_to_double,
      encode_words,
      add_pairs,
      limb_bits_of,
      has_nan<false>,
      has_nan<true>,
      keys_from_index,
      guess_slots,
      append_slots,
      clip_keys,
      differing_bits,
      update_entries,
      count_keys,
      add_floats,
      add_wide_integers,
      merge_words,
      magnitude_bits,
  };
  return &table;
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace samebits::detail::cpu {

HWY_EXPORT(kernel_set);

const kernels& simd() { return *HWY_DYNAMIC_DISPATCH(kernel_set)(); }

}  // namespace samebits::detail::cpu
#endif

// A caller's floating-point settings, for as long as a scope lasts.
#pragma once

#include <cfenv>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace samebits::test {

class float_mode {
 public:
  // A program built with -ffast-math flushes subnormal results and inputs to zero.
  float_mode(int rounding, [[maybe_unused]] bool flushes) {
    std::fesetround(rounding);
#ifdef __x86_64__
    constexpr unsigned flush_results_and_inputs = 0x8040;
    if (flushes) _mm_setcsr(_mm_getcsr() | flush_results_and_inputs);
#endif
  }
  ~float_mode() { std::fesetenv(FE_DFL_ENV); }
};

}  // namespace samebits::test

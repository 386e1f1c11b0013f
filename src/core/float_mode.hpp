// Host arithmetic must not depend on the caller's rounding mode or flush-to-zero setting.
#pragma once

#include <cfenv>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace samebits::detail {

// Sets this thread's default floating-point environment, and puts the caller's back, exception flags
// included.
class default_float_mode {
 public:
  default_float_mode(const default_float_mode&) = delete;
  default_float_mode& operator=(const default_float_mode&) = delete;

#ifdef __x86_64__
  // The x87 unit is never used, and saving its state would take a tenth of a small call's time.
  default_float_mode() { enter(_MM_MASK_MASK); }
  ~default_float_mode() { enter(callers_); }

 private:
  // Unlike the intrinsic, this keeps loads and stores, and the arithmetic between them, on their own side.
  static void enter(unsigned mode) { asm volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }

  unsigned callers_ = _mm_getcsr();
#else
  default_float_mode() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~default_float_mode() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
#endif
};

}  // namespace samebits::detail

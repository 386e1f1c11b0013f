// Host arithmetic must not depend on the caller's rounding mode or flush-to-zero setting.
#pragma once

#include <cfenv>

namespace samebits::detail {

// Sets this thread's default floating-point environment, and puts the caller's back, exception flags
// included.
class default_float_mode {
 public:
  default_float_mode() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~default_float_mode() { std::fesetenv(&callers_); }
  default_float_mode(const default_float_mode&) = delete;
  default_float_mode& operator=(const default_float_mode&) = delete;

 private:
  std::fenv_t callers_{};
};

}  // namespace samebits::detail

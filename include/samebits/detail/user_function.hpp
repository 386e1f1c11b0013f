// Calls the function that a user gave to atomic_update.
//
// nvcc compiles a __host__ __device__ template for both sides, whichever calls it. So it cannot tell a host
// function in host code from one in a kernel, where it makes the call a null one and then deletes the code
// around it. Its check is therefore off here, and is made in the caller instead.
#pragma once

#include "samebits/detail/intrinsics.hpp"
#include "samebits/detail/scalar_traits.hpp"

namespace samebits::detail::atomics {

// The default argument of atomic_update, which a compiler checks as part of the caller. It calls nothing.
#define SAMEBITS_CHECK_CALL_IN_CALLER(T, Function)                                                        \
  (detail::atomics::none<T>() != nullptr &&                                                               \
   (static_cast<void>(static_cast<T>((*detail::atomics::none<Function>())(*detail::atomics::none<T>()))), \
    true))

// Always true, but the compiler cannot see that.
SAMEBITS_INLINE bool opaque_true() {
#ifdef __CUDA_ARCH__
  return opaque_one() != 0;
#else
  return true;
#endif
}

#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class T, class Function>
SAMEBITS_INLINE whole_type<T> result_of(Function& function, whole_type<T> old) {
  T seen = bit_cast<T>(old);
  if (opaque_true()) return atomics::whole_value(static_cast<T>(function(seen)));
#ifdef __CUDA_ARCH__
  // A caller that is itself __host__ __device__ gets only a warning. This is what then remains of the call.
  __trap();
#endif
  return old;
}

}  // namespace samebits::detail::atomics

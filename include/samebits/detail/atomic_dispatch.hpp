// Checks an operation's type, changes it to our own, and hands it to the host's or the device's atomics.
#pragma once

#ifdef __CUDA_ARCH__
#include "samebits/detail/atomic_device.hpp"
#else
#include "samebits/detail/atomic_host.hpp"
#endif
#include "samebits/detail/atomic_double_word.hpp"
#include "samebits/detail/user_function.hpp"
#include "samebits/detail/warp_combine.hpp"

namespace samebits::detail::atomics {

// These return what they assert, so that a caller can stop before it causes further, obscurer errors.
template <class T>
SAMEBITS_INLINE constexpr bool check_plain() {
  constexpr bool plain = !std::is_const_v<T> && !std::is_volatile_v<T>;
  static_assert(plain, "samebits: the target of an atomic operation may not be const or volatile");
  return plain;
}

template <class T>
SAMEBITS_INLINE constexpr bool check_word() {
  static_assert(!check_plain<T>() || fits_word<T>,
                "samebits: this operation needs a trivially copyable type of 1, 2, 4, 8 or 16 bytes, "
                "aligned to its size");
  return check_plain<T>() && fits_word<T>;
}

template <op Op, class T>
SAMEBITS_INLINE constexpr bool check_operation() {
  if constexpr (!check_plain<T>()) {
    return false;
  } else if constexpr (Op == op::add ? has_float_parts<T> : (Op == op::mul || is_extreme<Op>)&&is_vector<T>) {
    return true;
  } else {
    constexpr bool bitwise = !is_bitwise<Op> || is_integer<T> || std::is_same_v<T, bool>;
    constexpr bool counter = !is_counter<Op> || is_integer<T>;
    constexpr bool arithmetic = is_bitwise<Op> || is_counter<Op> || is_number<T>;
    static_assert(bitwise, "samebits: atomic_and, atomic_or and atomic_xor need an integer or a bool");
    static_assert(counter, "samebits: atomic_inc and atomic_dec need an integer");
    static_assert(
        arithmetic,
        "samebits: atomic arithmetic, min and max need an integer of 8 to 64 bits, float16, "
        "bfloat16, float, double or a vector of those floats; a cell or a complex number can only be added "
        "to and subtracted from");
    if constexpr (bitwise && counter && arithmetic) {
      return check_word<T>();
    } else {
      return false;
    }
  }
}

template <class T>
SAMEBITS_INLINE T checked_load(const T* target, atomic_options options) {
  if constexpr (check_word<T>()) {
    return bit_cast<T>(load(atomics::whole_place(target), options));
  } else {
    return {};
  }
}

template <class T>
SAMEBITS_INLINE void checked_store(T* target, undeduced<T> value, atomic_options options) {
  if constexpr (check_word<T>()) store(atomics::whole_place(target), atomics::whole_value(value), options);
}

template <class T>
SAMEBITS_INLINE T checked_swap(T* target, undeduced<T> expected, undeduced<T> desired,
                               atomic_options options) {
  if constexpr (check_word<T>()) {
    return bit_cast<T>(compare_and_swap(atomics::whole_place(target), atomics::whole_value(expected),
                                        atomics::whole_value(desired), options));
  } else {
    return expected;
  }
}

template <class T, class Function>
SAMEBITS_INLINE T checked_update(T* target, Function& function, atomic_options options) {
  if constexpr (check_word<T>()) {
    const auto apply = [&](whole_type<T> old) { return atomics::result_of<T>(function, old); };
    return bit_cast<T>(update(atomics::whole_place(target), apply, options));
  } else {
    return {};
  }
}

template <class T>
SAMEBITS_INLINE T checked_exchange(T* target, undeduced<T> value, atomic_options options) {
  if constexpr (check_word<T>()) {
    return bit_cast<T>(fetch<op::exch>(atomics::whole_place(target), atomics::whole_value(value), options));
  } else {
    return value;
  }
}

template <op Op, class T>
SAMEBITS_INLINE T checked_fetch(T* target, undeduced<T> operand, atomic_options options) {
  if constexpr (check_operation<Op, T>()) {
    return bit_cast<T>(fetch<Op>(atomics::own_place(target), atomics::own_value(operand), options));
  } else {
    return operand;
  }
}

template <op Op, class T>
SAMEBITS_INLINE void send_relaxed(T* target, T operand, thread_scope scope) {
#ifdef __CUDA_ARCH__
  // In shared memory, looking and merging would slow an uncontended built-in function by a sixth.
  constexpr bool built_in =
      Op == op::add ? sizeof(T) >= 4 || is_half<T> : Op != op::mul && sizeof(T) >= 4 && is_integer<T>;
  if (built_in && __isShared(target)) {
    relaxed_fetch<Op>(target, operand, scope);
    return;
  }
#endif
  if constexpr (settles<Op> && fits_word<T> && sizeof(T) <= 8) {
    const T seen = load(target, {scope});
    if (bits_of(applied<Op>(seen, operand)) == bits_of(seen)) return;
  }
  const auto merge = [](T a, T b) { return applied<Op>(a, b); };
  const auto send = [&](T value) {
#ifdef __CUDA_ARCH__
    if constexpr (is_wide_float_extreme<Op, T>) {
      extreme_after_look<Op>(target, value, scope);
    } else {
      relaxed_fetch<Op>(target, value, scope);
    }
#else
    fetch<Op>(target, value, {scope});
#endif
  };
  send_combined(true, target, target, operand, merge, send);
}

// An update whose old value nobody wants. One that orders other accesses has to happen, in its own thread.
template <op Op, class T>
SAMEBITS_INLINE void checked_send(T* target, undeduced<T> operand, atomic_options options) {
  if constexpr (check_operation<Op, T>()) {
    if (is_relaxed(options.order)) {
      send_relaxed<Op>(atomics::own_place(target), atomics::own_value(operand), options.scope);
    } else {
      fetch<Op>(atomics::own_place(target), atomics::own_value(operand), options);
    }
  }
}

template <class T>
SAMEBITS_INLINE T checked_negation(T value) {
  if constexpr (is_number<T> || has_float_parts<T>) {
    return bit_cast<T>(negated(atomics::own_value(value)));
  } else {
    return value;
  }
}

}  // namespace samebits::detail::atomics

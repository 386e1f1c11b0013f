// The library calls behind the trials. Host threads and kernels run this same code.
#pragma once

#include <stdexcept>

#include "samebits/exact.hpp"
#include "samebits/fixed.hpp"
#include "trials.hpp"

namespace samebits::test {

template <class T>
SAMEBITS_INLINE T unpack(std::uint64_t bits) {
  return detail::atomics::from_bits<T>(bits);
}

template <class T>
SAMEBITS_INLINE std::uint64_t pack(T value) {
  return detail::atomics::bits_of(value);
}

template <class T>
std::vector<T> unpack_all(const bit_list& bits) {
  std::vector<T> values;
  for (const std::uint64_t word : bits) values.push_back(unpack<T>(word));
  return values;
}

template <class T>
bit_list pack_all(const std::vector<T>& values) {
  bit_list bits;
  for (const T& value : values) {
    if constexpr (requires { value.value(); }) {
      bits.push_back(pack(value.value()));
    } else {
      bits.push_back(pack(value));
    }
  }
  return bits;
}

// Calls visit(T{}) for whichever of the listed types `type` names.
template <class T, class... Others, class Visit>
auto with_one_of(dtype type, Visit&& visit) {
  if (type == dtype_of<T>) return visit(T{});
  if constexpr (sizeof...(Others) != 0) {
    return with_one_of<Others...>(type, visit);
  } else {
    throw std::invalid_argument("this trial is not compiled for that type");
  }
}

template <class Visit>
auto with_float_type(dtype type, Visit&& visit) {
  return with_one_of<float16, bfloat16, float, double>(type, visit);
}

template <class Cell, class... Others, class Visit>
auto with_fixed_cell(const keyed_trial& trial, Visit&& visit) {
  if (trial.type == dtype_of<typename Cell::value_type> && trial.exponent == Cell::exponent)
    return visit(Cell{});
  if constexpr (sizeof...(Others) != 0) {
    return with_fixed_cell<Others...>(trial, visit);
  } else {
    throw std::invalid_argument("this trial is not compiled for that unit");
  }
}

// Calls visit(Cell{}) for the trial's kind of cell.
template <class Visit>
auto with_cell_type(const keyed_trial& trial, Visit&& visit) {
  if (!trial.exponent) return with_float_type(trial.type, [&]<class T>(T) { return visit(exact<T>{}); });
  return with_fixed_cell<fixed<float16, -20>, fixed<bfloat16, 3>, fixed<float, -32>, fixed<float, -148>,
                         fixed<double, -32>, fixed<double, -1074>>(trial, visit);
}

template <class Visit>
auto with_number_type(dtype type, Visit&& visit) {
  return with_one_of<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                     std::int64_t, std::uint64_t, float16, bfloat16, float, double>(type, visit);
}

#define SAMEBITS_EITHER_FORM(what, name)                                   \
  case action::what:                                                       \
    if (!store_form) return pack(atomic_##name(variable, value, options)); \
    atomic_store_##name(variable, value, options);                         \
    return 0

template <class T>
SAMEBITS_HOST_DEVICE std::uint64_t perform(T* variables, const step& next, bool store_form,
                                           atomic_options options) {
  T* const variable = variables + next.variable;
  const T value = unpack<T>(next.operand);
  if constexpr (std::is_integral_v<T>) {
    switch (next.what) {
      SAMEBITS_EITHER_FORM(inc, inc);
      SAMEBITS_EITHER_FORM(dec, dec);
      SAMEBITS_EITHER_FORM(bit_and, and);
      SAMEBITS_EITHER_FORM(bit_or, or);
      SAMEBITS_EITHER_FORM(bit_xor, xor);
      default:
        break;
    }
  }
  const auto scramble = [&](T old) { return unpack<T>(5 * pack(old) + next.operand); };
  switch (next.what) {
    SAMEBITS_EITHER_FORM(add, add);
    SAMEBITS_EITHER_FORM(sub, sub);
    SAMEBITS_EITHER_FORM(mul, mul);
    SAMEBITS_EITHER_FORM(min, min);
    SAMEBITS_EITHER_FORM(max, max);
    case action::exch:
      if (!store_form) return pack(atomic_exch(variable, value, options));
      atomic_store(variable, value, options);
      return 0;
    case action::cas:
      return pack(atomic_cas(variable, unpack<T>(next.expected), value, options));
    case action::update:
      return pack(atomic_update(variable, scramble, options));
    default:
      return pack(atomic_load(variable, options));
  }
}

#undef SAMEBITS_EITHER_FORM

// Elements with a negative key are left out, so that warps also arrive in parts.
template <class Cell>
SAMEBITS_INLINE void add_to_cell(Cell* cells, const element& next, route how) {
  using T = typename Cell::value_type;
  if (next.key < 0) return;
  if (how == route::add) {
    atomic_add(cells + next.key, unpack<T>(next.value));
  } else if (how == route::subtract_negated) {
    const T negated = unpack<T>(next.value ^ std::uint64_t{1} << (8 * sizeof(T) - 1));
    atomic_sub(cells + next.key, negated, {.order = std::memory_order_release});
  } else {
    Cell own{};
    own += unpack<T>(next.value);
    atomic_add(cells + next.key, own);
  }
}

struct locked_counter {
  std::uint8_t held;
  int count;

  SAMEBITS_HOST_DEVICE void raise(thread_scope scope) {
    while (atomic_load(&held, {scope}) != 0 ||
           atomic_cas(&held, 0, 1, {scope, std::memory_order_acquire}) != 0) {
    }
    ++count;
    atomic_store(&held, 0, {scope, std::memory_order_release});
  }
};

}  // namespace samebits::test

// Calls as people write them: operands that are not of the variable's type. Both g++ and nvcc compile this.
#pragma once

#include "samebits/exact.hpp"

namespace samebits::test {

// Leaves 9 in a variable of any number type.
template <class T>
SAMEBITS_HOST_DEVICE void update_with_literals(T* variable) {
  atomic_store(variable, 1);
  atomic_add(variable, 2U);
  atomic_mul(variable, 2.0);
  atomic_store_sub(variable, 1.0F);
  atomic_min(variable, 4L);
  atomic_cas(variable, 4, 6);
  atomic_store_max(variable, atomic_exch(variable, 0));
  atomic_update(variable, [](T old) { return static_cast<float>(old) + 3; });
}

// Adds 2.75.
template <class T>
SAMEBITS_HOST_DEVICE void add_literals(exact<T>* cell) {
  exact<T> own{};
  own += 1;
  own -= 0.5;
  atomic_add(cell, own);
  atomic_add(cell, 2);
  atomic_store_add(cell, 0.5);
  atomic_sub(cell, 0.25F);
}

}  // namespace samebits::test

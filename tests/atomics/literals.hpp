// Calls as people write them: operands that are not of the cell's type. Both g++ and nvcc compile this.
#pragma once

#include "samebits/exact.hpp"

namespace samebits::test {

// Leaves 9 in a cell of any number type.
template <class T>
SAMEBITS_HOST_DEVICE void update_with_literals(T* cell) {
  atomic_store(cell, 1);
  atomic_add(cell, 2U);
  atomic_mul(cell, 2.0);
  atomic_store_sub(cell, 1.0F);
  atomic_min(cell, 4L);
  atomic_cas(cell, 4, 6);
  atomic_store_max(cell, atomic_exch(cell, 0));
  atomic_update(cell, [](T old) { return static_cast<float>(old) + 3; });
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

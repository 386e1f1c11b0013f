// Each macro turns on one call that must be refused with a readable message. Without any, this compiles.
#include <complex>

#include "samebits/block_bins.hpp"
#include "samebits/fixed.hpp"

struct point {
  float x, y;
};

struct triple {
  int parts[3];
};

void misuse(float* real, const int* constant, triple* wide, samebits::exact<float>* cell,
            samebits::fixed<float, -32>* small_cell, point* position) {
  samebits::atomic_add(real, 1);
  samebits::atomic_add(cell, static_cast<float>(samebits::atomic_load(constant) + wide->parts[0]));
  samebits::atomic_sub(small_cell, samebits::atomic_add(position, {cell->value(), small_cell->value()}).x);
#if defined(BITWISE_ON_FLOAT)
  samebits::atomic_xor(real, 1);
#elif defined(COUNTER_ON_FLOAT)
  samebits::atomic_inc(real, 1);
#elif defined(CONST_TARGET)
  samebits::atomic_add(constant, 1);
#elif defined(TOO_WIDE)
  samebits::atomic_exch(wide, {});
#elif defined(MAX_OF_EXACT)
  samebits::atomic_max(cell, {});
#elif defined(CELLS_OF_TWO_KINDS)
  *cell += *small_cell;
#elif defined(EXACT_INTEGER)
  samebits::exact<int> total{};
#elif defined(MAX_OF_COMPLEX)
  std::complex<float> number;
  samebits::atomic_max(&number, {});
#elif defined(FIXED_UNIT_TOO_SMALL)
  samebits::fixed<float, -179> total{};
#endif
}

// As misuse.cpp, for the calls on whole arrays.
#include <vector>

#include "samebits/complex.hpp"
#include "samebits/exact.hpp"
#include "samebits/samebits.hpp"

void misuse(const samebits::context& where, std::vector<float>& x, std::vector<std::complex<float>>& waves,
            std::vector<samebits::exact<float>>& cells) {
  float total = 0;
  std::complex<float> wave;
  samebits::sum(where, {x.data(), x.size()}, &total);
  samebits::sum(where, {waves.data(), waves.size()}, &wave);
  samebits::round(where, {cells.data(), 1}, &total);
#if defined(POINTER_TO_VALUES)
  samebits::sum(where, x.data(), &total);
#elif defined(POINTER_TO_WEIGHTS)
  samebits::sum(where, x, &total, {.weights = x.data()});
#elif defined(POINTER_TO_COMPLEX)
  samebits::sum(where, waves.data(), &wave);
#elif defined(POINTER_TO_CELLS)
  samebits::round(where, cells.data(), x.data());
#endif
}

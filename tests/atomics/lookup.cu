// Only compiled, as C++17. The global namespace, which is also that of __half, gets a rival for every
// function in the headers. A rival stops the build if argument-dependent lookup so much as considers it.
#include "samebits/block_bins.hpp"
#include "samebits/fixed.hpp"
#include "samebits/round_and_clear.hpp"

template <class... Arguments>
struct considered {
  static_assert(sizeof...(Arguments) > 99, "a call in the headers needs its namespace, or own_value()");
};

#define RIVAL(name)                                                           \
  template <class... Arguments, int = sizeof(considered<Arguments...>)>       \
  void name(Arguments&&...);                                                  \
  template <auto, class... Arguments, int = sizeof(considered<Arguments...>)> \
  void name(Arguments&&...);
#include "rivals.inc"

#include "every_call.cuh"

// Only compiled. The global namespace, which is also that of __half, gets a rival for every function in the
// headers. A rival stops the build if argument-dependent lookup so much as considers it.
#include "samebits/block_bins.hpp"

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

struct alignas(8) pair {
  int first;
  int second;
};

struct unchanged {
  template <class T>
  SAMEBITS_HOST_DEVICE T operator()(T old) const {
    return old;
  }
};

template <class T>
SAMEBITS_HOST_DEVICE void use_word(T* target, samebits::atomic_options options) {
  samebits::atomic_store(target, samebits::atomic_load(target, options), options);
  samebits::atomic_cas(target, samebits::atomic_exch(target, *target), *target);
  samebits::atomic_update(target, unchanged{});
}

template <class T>
SAMEBITS_HOST_DEVICE void use_number(T* target, samebits::exact<T>* cell) {
  samebits::atomic_sub(target, samebits::atomic_mul(target, samebits::atomic_max(target, *target)));
  samebits::atomic_store_sub(target, *target);
  samebits::atomic_store_min(target, *target);
  samebits::atomic_store_sub(cell, cell->value());
  samebits::atomic_add(cell, *cell -= *target);
}

template <samebits::reduction Reduce, class T, class Total>
__device__ void use_bins(Total* totals, T value) {
  samebits::block_bins<Reduce, T> bins(nullptr, 0, totals, 1);
  bins.add(0, value);
  bins.flush();
}

__host__ __device__ void use_all(pair* both, pair** pointer, __half* half, samebits::exact<__half>* cell) {
  use_word(both, {});
  use_word(pointer, {});
  use_word(half, {});
  use_number(half, cell);
}

__global__ void use_all_bins(__half* half, samebits::exact<__half>* cell) {
  use_bins<samebits::reduction::sum>(cell, *half);
  use_bins<samebits::reduction::max>(half, *half);
}

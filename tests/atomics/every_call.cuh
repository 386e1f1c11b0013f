// Only compiled: each kind of call on each kind of type, in C++17 that needs no header but ours.
#include "samebits/block_bins.hpp"
#include "samebits/fixed.hpp"
#include "samebits/round_and_clear.hpp"

#if __has_include(<cuda_fp16.h>)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
using narrow = __half;
using brain = __nv_bfloat16;
using narrow_pair = __half2;
using brain_pair = __nv_bfloat162;
#else
using narrow = samebits::float16;
using brain = samebits::bfloat16;
struct alignas(4) narrow_pair {
  narrow x, y;
};
struct alignas(4) brain_pair {
  brain x, y;
};
#endif

struct alignas(8) pair {
  int first;
  int second;
};

struct unchanged {
  template <class T>
  __host__ __device__ T operator()(T old) const {
    return old;
  }
};

template <class T>
__host__ __device__ void use_word(T* target) {
  const samebits::atomic_options ordered{samebits::thread_scope::block, samebits::memory_order_seq_cst};
  samebits::atomic_store(target, samebits::atomic_load(target, ordered), ordered);
  samebits::atomic_cas(target, samebits::atomic_exch(target, *target), *target);
  samebits::atomic_update(target, unchanged{});
}

template <class T>
__host__ __device__ void use_sum(T* target) {
  samebits::atomic_store_sub(target, samebits::atomic_add(target, *target));
}

template <class T>
__host__ __device__ void use_number(T* target) {
  use_word(target);
  use_sum(target);
  samebits::atomic_store_min(target, samebits::atomic_mul(target, samebits::atomic_max(target, *target)));
}

template <class T>
__host__ __device__ void use_integer(T* target) {
  use_number(target);
  samebits::atomic_store_or(target, samebits::atomic_dec(target, samebits::atomic_inc(target, 5)));
}

template <class Cell>
__host__ __device__ void use_cell(Cell* cell) {
  if (!cell->overflowed()) samebits::atomic_store_sub(cell, cell->value());
  samebits::atomic_add(cell, cell[1] -= 1.0F);
  samebits::atomic_add(cell, narrow_pair{});
  if (cell[0] + cell[1] != 2.0F - cell[1]) samebits::atomic_add(cell, cell->value_plus(narrow{}));
}

template <samebits::reduction Reduce, class T, class Total, class... Value>
__device__ void use_bins(Total* totals, Value... value) {
  using private_bins = samebits::block_bins<Reduce, T>;
  __shared__ typename private_bins::template storage<16> storage;
  private_bins bins(storage, totals);
  if (!bins.add(threadIdx.x, value...)) __trap();
  bins.flush();
}

struct targets {
  pair both;
  pair* pointer;
  signed char byte;
  unsigned word;
  narrow half;
  brain brain_float;
  double real;
  float2 two;
  float4 four;
  narrow_pair halves;
  brain_pair brain_floats;
  samebits::exact<narrow> exact_halves[16];
  samebits::exact<double> exact_reals[16];
  samebits::fixed<narrow, -10> fixed_halves[2];
  long long counts[16];
};

__host__ __device__ void use_all(targets& all) {
  use_word(&all.both);
  use_word(&all.pointer);
  use_integer(&all.byte);
  use_integer(&all.word);
  use_number(&all.half);
  use_number(&all.brain_float);
  use_number(&all.real);
  use_word(&all.two);
  use_sum(&all.two);
  use_sum(&all.four);
  use_number(&all.halves);
  use_number(&all.brain_floats);
  use_cell(all.exact_halves);
  use_cell(all.exact_reals);
  use_cell(all.fixed_halves);
}

__device__ void use_everything(targets* all) {
  use_all(*all);
  use_bins<samebits::reduction::count, long long>(all->counts);
  use_bins<samebits::reduction::sum, long long>(all->counts, 1);
  use_bins<samebits::reduction::sum, narrow>(all->exact_halves, all->half);
  use_bins<samebits::reduction::sum, double>(all->exact_reals, all->real);
  use_bins<samebits::reduction::max, narrow>(&all->half, all->half);
}

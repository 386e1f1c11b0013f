#include "on_gpu.cuh"
#include "perform.hpp"

namespace samebits::test {
namespace {

constexpr int most_variables = 32;

template <class T>
__global__ void perform_steps(T* variables, int variable_count, bool in_shared, const step* steps,
                              int step_count, bool store_form, atomic_options options,
                              std::uint64_t* returned) {
  __shared__ alignas(8) T local[most_variables];
  const bool copies = in_shared && threadIdx.x < variable_count;
  if (copies) local[threadIdx.x] = variables[threadIdx.x];
  __syncthreads();
  for_each_in_grid(step_count, [&](int i) {
    returned[i] = perform(in_shared ? local : variables, steps[i], store_form, options);
  });
  __syncthreads();
  if (copies) variables[threadIdx.x] = local[threadIdx.x];
}

__global__ void take_turns(locked_counter* counter, bool in_shared, int turns) {
  __shared__ locked_counter local;
  if (threadIdx.x == 0) local = {};
  __syncthreads();
  for_each_in_grid(turns, [&](int) {
    if (in_shared) {
      local.raise(thread_scope::block);
    } else {
      counter->raise(thread_scope::device);
    }
  });
  __syncthreads();
  if (in_shared && threadIdx.x == 0) *counter = local;
}

}  // namespace

operation_outcome run_on_gpu(const operation_trial& trial, place where) {
  if (trial.variables.size() > most_variables)
    throw std::invalid_argument("too many variables for this kernel");
  const bool in_shared = where == place::shared;
  const int blocks = in_shared || trial.options.scope == thread_scope::block ? 1 : 8;
  const on_gpu steps(trial.steps);
  const on_gpu returned{bit_list(trial.steps.size())};
  return with_number_type(trial.type, [&]<class T>(T) {
    const on_gpu<T> variables(unpack_all<T>(trial.variables));
    perform_steps<<<blocks, 256>>>(variables.data(), variables.size(), in_shared, steps.data(), steps.size(),
                                   trial.store_form, trial.options, returned.data());
    return operation_outcome{pack_all(variables.read()), returned.read()};
  });
}

int count_under_lock_on_gpu(int turns, place where) {
  const on_gpu counter{std::vector<locked_counter>(1)};
  take_turns<<<where == place::shared ? 1 : 8, 64>>>(counter.data(), where == place::shared, turns);
  return counter.read()[0].count;
}

}  // namespace samebits::test

#include "host_threads.hpp"
#include "perform.hpp"

namespace samebits::test {

operation_outcome run_on_host(const operation_trial& trial) {
  return with_number_type(trial.type, [&]<class T>(T) {
    std::vector<T> variables = unpack_all<T>(trial.variables);
    bit_list returned(trial.steps.size());
    share_among_threads(trial.steps.size(), [&](std::size_t i) {
      returned[i] = perform(variables.data(), trial.steps[i], trial.store_form, trial.options);
    });
    return operation_outcome{pack_all(variables), returned};
  });
}

int count_under_lock_on_host(int turns) {
  locked_counter counter{};
  share_among_threads(turns, [&](std::size_t) { counter.raise(thread_scope::device); });
  return counter.count;
}

}  // namespace samebits::test

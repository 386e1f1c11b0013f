#include "host_threads.hpp"
#include "perform.hpp"

namespace samebits::test {

bit_list exact_sums_on_host(const keyed_trial& trial) {
  return with_float_type(trial.type, [&]<class T>(T) {
    std::vector<exact<T>> cells(trial.size);
    share_among_threads(trial.elements.size(),
                        [&](std::size_t i) { add_exactly(cells.data(), trial.elements[i], trial.how); });
    return pack_all(cells);
  });
}

}  // namespace samebits::test

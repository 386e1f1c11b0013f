#include "host_threads.hpp"
#include "perform.hpp"

namespace samebits::test {

bit_list cell_sums_on_host(const keyed_trial& trial) {
  return with_cell_type(trial, [&]<class Cell>(Cell) {
    std::vector<Cell> cells(trial.size);
    share_among_threads(trial.elements.size(),
                        [&](std::size_t i) { add_to_cell(cells.data(), trial.elements[i], trial.how); });
    return pack_all(cells);
  });
}

}  // namespace samebits::test

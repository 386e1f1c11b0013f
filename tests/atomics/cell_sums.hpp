// What the suites of exact and fixed cells share.
#pragma once

#include <cfenv>

#include "model.hpp"
#include "places.hpp"

namespace samebits::test {

inline constexpr route routes[] = {route::add, route::subtract_negated, route::merge_private_cells};

class CellSums : public InEachPlace {
 protected:
  // The library runs in the program's floating-point mode, which may flush subnormals. The oracle may not.
  CellSums() {
    std::fegetenv(&program_mode_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~CellSums() override { std::fesetenv(&program_mode_); }

  bit_list sums(const keyed_trial& trial) const {
    std::fesetenv(&program_mode_);
    bit_list totals = on_host() ? cell_sums_on_host(trial) : cell_sums_on_gpu(trial, GetParam());
    std::fesetenv(FE_DFL_ENV);
    return totals;
  }

  // The terms go to the middle one of three cells, and the others must stay empty.
  void expect_total(keyed_trial trial, const std::vector<long double>& terms, long double total) const {
    trial.size = 3;
    for (const long double term : terms) trial.elements.push_back({1, encode(term, trial.type)});
    for (const route how : routes) {
      trial.how = how;
      EXPECT_EQ(sums(trial), (bit_list{0, encode(total, trial.type), 0}))
          << name_of(trial.type) << " sum " << total << " of " << terms[0] << " and others";
    }
  }

 private:
  std::fenv_t program_mode_{};
};

}  // namespace samebits::test

// The contract for a reduction into bins, applied one bin at a time.
#pragma once

#include <optional>
#include <vector>

#include "samebits/reduction.hpp"
#include "support/outcome.hpp"

namespace samebits::test {

struct bin_rule {
  reduction reduce = reduction::sum;
  bool accumulate = false;
  bool skip_nan = false;
  std::optional<double> fill;
  // The type of the weights, if there are any.
  std::optional<dtype> weights;
  int64_t ddof = 0;
};

struct binned_element {
  // The number of an element of the output, in row-major order.
  int64_t bin;
  // What argmin and argmax give. It rises among the elements of one bin.
  int64_t position;
  element_bits bits;
  element_bits weight = 0;
};

// What becomes of `out`.
outcome reduce_by_oracle(const std::vector<binned_element>& elements, dtype type, const bin_rule& rule,
                         const host_array& out);

}  // namespace samebits::test

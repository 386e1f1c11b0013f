// Python's Groups.
#pragma once

#include "library.hpp"
#include "samebits/grouping.hpp"

namespace samebits::python {

struct groups_object {
  grouping groups;
  // Results are of its kind if no other array says otherwise.
  library made_from;
};

}  // namespace samebits::python

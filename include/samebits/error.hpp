// What the library throws. A call that throws leaves its outputs as they were.
#pragma once

#include <stdexcept>

namespace samebits {

// An index that is negative or too large.
class index_error : public std::out_of_range {
 public:
  using std::out_of_range::out_of_range;
};

// An integer total that does not fit the result type.
class overflow_error : public std::overflow_error {
 public:
  using std::overflow_error::overflow_error;
};

// An element type that the call cannot take or give.
class type_error : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// A bad shape, option or file, an array on the wrong device, or a size past a stated limit.
class value_error : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// Too little memory, or too low a scratch limit. The context stays usable.
class memory_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// No GPU, a build without CUDA, or a failure that CUDA reports.
class device_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace samebits

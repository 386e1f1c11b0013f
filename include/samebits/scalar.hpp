// One number of any element type.
#pragma once

#include <cstring>

#include "samebits/dtype.hpp"

namespace samebits {

class scalar {
 public:
  template <detail::element T>
  scalar(T value) : type_(dtype_of<T>) {
    std::memcpy(&bits_, &value, sizeof(T));
  }

  dtype type() const { return type_; }
  std::uint64_t bits() const { return bits_; }

 private:
  dtype type_;
  std::uint64_t bits_ = 0;
};

}  // namespace samebits

// Arrays of any type and layout that a test owns, and their copies in a context's memory.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "samebits/buffer.hpp"
#include "support/oracle.hpp"

namespace samebits::test {

using std::int64_t;
using dims = std::vector<int64_t>;

int64_t product(const dims& shape);
dims row_major_steps(const dims& shape, int64_t last_step = 1);
// For each element in row-major order, the sum of its coordinates times the steps.
std::vector<int64_t> weighted_coordinates(const dims& shape, const dims& steps);

struct host_array {
  dtype type = dtype::float64;
  dims shape;
  // In bytes.
  dims strides;
  int64_t origin = 0;
  // Those that belong to no element hold a pattern, so a stray write shows.
  std::vector<std::uint8_t> bytes;

  // Dense, with the pattern in every element.
  static host_array blank(dtype type, const dims& shape);
  // With `margin` bytes before the lowest element and after the highest.
  static host_array blank(dtype type, const dims& shape, const dims& strides, int64_t margin);

  int64_t size() const { return product(shape); }
  // Both in row-major order.
  std::vector<element_bits> elements() const;
  void assign(const std::vector<element_bits>& elements);

  // The type and the layout.
  std::string description() const;
  bool operator==(const host_array&) const = default;
};

// The nearest values of the type, dense. By default 1-D.
host_array array_of(dtype type, const std::vector<long double>& values, const dims& shape = {});

std::ostream& operator<<(std::ostream& stream, const host_array& array);

// Empty if every byte is the same.
std::string difference(const host_array& actual, const host_array& expected);

class placed_array {
 public:
  placed_array(const context& where, const host_array& source);

  const mutable_array_view& view() const { return view_; }
  operator mutable_array_view() const { return view_; }
  operator array_view() const { return view_; }

  // Waits for the context, and so throws its pending error.
  host_array read() const;

 private:
  buffer memory_;
  mutable_array_view view_;
};

host_array read(const buffer& source);

}  // namespace samebits::test

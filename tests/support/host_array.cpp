#include "support/host_array.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <iomanip>
#include <numeric>
#include <sstream>

namespace samebits::test {
namespace {

constexpr std::uint8_t pattern = 0x5b;

std::string text_of(const dims& numbers) {
  std::string text;
  for (const int64_t number : numbers) text += (text.empty() ? "" : ", ") + std::to_string(number);
  return "(" + text + ")";
}

std::string text_of(element_bits bits, dtype type) {
  std::ostringstream text;
  text << std::setprecision(20) << value_of(bits, type) << " (0x" << std::hex << bits << ")";
  return text.str();
}

}  // namespace

int64_t product(const dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

dims row_major_steps(const dims& shape, int64_t last_step) {
  dims steps(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), steps.rbegin(), last_step, std::multiplies<>());
  return steps;
}

std::vector<int64_t> weighted_coordinates(const dims& shape, const dims& steps) {
  std::vector<int64_t> sums(product(shape));
  if (sums.empty()) return sums;
  int64_t done = 1;
  for (auto axis = shape.size(); axis-- > 0; done *= shape[axis]) {
    for (int64_t at = done; at < done * shape[axis]; ++at) sums[at] = sums[at - done] + steps[axis];
  }
  return sums;
}

host_array host_array::blank(dtype type, const dims& shape) {
  return blank(type, shape, row_major_steps(shape, facts_of(type).bytes), 0);
}

host_array host_array::blank(dtype type, const dims& shape, const dims& strides, int64_t margin) {
  if (product(shape) == 0) return {type, shape, strides, margin, std::vector(2 * margin, pattern)};
  int64_t before = margin;
  int64_t after = margin + facts_of(type).bytes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    (strides[axis] < 0 ? before : after) += std::abs(strides[axis]) * (shape[axis] - 1);
  return {type, shape, strides, before, std::vector(before + after, pattern)};
}

std::vector<element_bits> host_array::elements() const {
  const std::vector<int64_t> offsets = weighted_coordinates(shape, strides);
  std::vector<element_bits> found(offsets.size());
  const int width = facts_of(type).bytes;
  for (std::size_t at = 0; at < offsets.size(); ++at)
    std::memcpy(&found[at], &bytes[origin + offsets[at]], width);
  return found;
}

void host_array::assign(const std::vector<element_bits>& elements) {
  const std::vector<int64_t> offsets = weighted_coordinates(shape, strides);
  const int width = facts_of(type).bytes;
  for (std::size_t at = 0; at < offsets.size(); ++at)
    std::memcpy(&bytes[origin + offsets[at]], &elements.at(at), width);
}

std::string host_array::description() const {
  return std::string(name_of(type)) + text_of(shape) + ", strides " + text_of(strides) + ", from byte " +
         std::to_string(origin);
}

host_array array_of(dtype type, const std::vector<long double>& values, const dims& shape) {
  std::vector<element_bits> elements;
  elements.reserve(values.size());
  for (const long double value : values) elements.push_back(bits_of(value, type).value());
  host_array array = host_array::blank(type, shape.empty() ? dims{std::ssize(values)} : shape);
  array.assign(elements);
  return array;
}

std::ostream& operator<<(std::ostream& stream, const host_array& array) {
  std::vector<element_bits> shown = array.elements();
  shown.resize(std::min<std::size_t>(shown.size(), 16));
  stream << array.description() << ":";
  for (const element_bits bits : shown) stream << " " << text_of(bits, array.type);
  return stream;
}

std::string difference(const host_array& actual, const host_array& expected) {
  if (actual == expected) return "";
  if (actual.description() != expected.description())
    return "the result is " + actual.description() + ", not " + expected.description();
  const std::vector<element_bits> found = actual.elements();
  const std::vector<element_bits> wanted = expected.elements();
  const auto [first, right] = std::ranges::mismatch(found, wanted);
  if (first == found.end()) return "bytes between or around the elements were written";
  const int wrong =
      std::inner_product(found.begin(), found.end(), wanted.begin(), 0, std::plus<>(), std::not_equal_to<>());
  return std::to_string(wrong) + " of " + std::to_string(found.size()) + " elements differ; number " +
         std::to_string(first - found.begin()) + " is " + text_of(*first, actual.type) + ", not " +
         text_of(*right, actual.type);
}

placed_array::placed_array(const context& where, const host_array& source)
    : memory_(buffer::from_host(where, source.bytes)),
      view_(static_cast<std::byte*>(memory_.data()) + source.origin, source.type, {source.shape},
            {source.strides}) {}

host_array placed_array::read() const {
  return {view_.type(), dims(view_.shape().begin(), view_.shape().end()),
          dims(view_.strides().begin(), view_.strides().end()),
          static_cast<std::byte*>(view_.data()) - static_cast<std::byte*>(memory_.data()),
          memory_.to_vector<std::uint8_t>()};
}

host_array read(const buffer& source) {
  host_array copy = host_array::blank(source.type(), dims(source.shape().begin(), source.shape().end()));
  source.to_host({copy.bytes.data(), source.type(), source.shape()});
  return copy;
}

}  // namespace samebits::test

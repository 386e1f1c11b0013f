#include "cpu/loaders/element_box.hpp"

#include <cstring>

#include "cpu/runtime/memory.hpp"

namespace samebits::detail::cpu {
namespace {

bool lies_dense(const column& from, const element_box& box) {
  const int64_t bytes = size_of(from.type);
  const job_shape& shape = box.shape;
  return from.simple && from.aligned && box.slices == nullptr &&
         (shape.inner == 1 || from.steps[2] == bytes) &&
         (shape.length == 1 || from.steps[1] == bytes * shape.inner) &&
         (shape.outer == 1 || from.steps[0] == bytes * shape.inner * shape.length);
}

template <int64_t Bytes>
void copy_run(const std::byte* from, int64_t step, int64_t count, std::byte* to) {
  if (step == Bytes && count >= 8) {
    std::memcpy(to, from, count * Bytes);
    return;
  }
  for (int64_t at = 0; at < count; ++at) std::memcpy(to + at * Bytes, from + at * step, Bytes);
}

template <int64_t Bytes>
void copy_box(const column& from, const element_box& box, std::byte* to) {
  const job_shape shape = box.shape;
  if (!from.simple) {
    box.for_each([&](int64_t number, const element_place& place) {
      std::memset(to + number * Bytes, 0, Bytes);
      if (place.along >= 0) std::memcpy(to + number * Bytes, from.address(place), Bytes);
    });
    return;
  }
  for (int64_t outer = 0; outer < shape.outer; ++outer) {
    const std::byte* const first = from.simple_address({box.corner.outer + outer, 0, box.corner.inner});
    if (shape.inner == 1 && box.slices == nullptr) {
      copy_run<Bytes>(first + box.corner.along * from.steps[1], from.steps[1], shape.length, to);
      to += shape.length * Bytes;
      continue;
    }
    for (int64_t along = 0; along < shape.length; ++along, to += shape.inner * Bytes) {
      if (const int64_t slice = box.slice(along); slice >= 0) {
        copy_run<Bytes>(first + slice * from.steps[1], from.steps[2], shape.inner, to);
      } else {
        std::memset(to, 0, shape.inner * Bytes);
      }
    }
  }
}

}  // namespace

const void* fetch(const column& from, const element_box& box, raw_buffer& copy, lookahead& ahead) {
  const int bytes = size_of(from.type);
  if (lies_dense(from, box)) {
    const std::byte* const first = from.simple_address(box.corner);
    ahead.note(first + int64_t{bytes} * box.count(), bytes);
    return first;
  }
  with_word_of_size(bytes, [&]<class Word>(Word) { copy_box<sizeof(Word)>(from, box, copy.data()); });
  return copy.data();
}

void prefetch_slices(const column& from, const element_box& box) {
  const int64_t bytes = size_of(from.type);
  if (!from.simple || box.slices == nullptr || (box.shape.inner > 1 && from.steps[2] != bytes)) return;
  const int64_t row_bytes = bytes * box.shape.inner;
  const std::byte* const first = from.simple_address({box.corner.outer, 0, box.corner.inner});
  for (int64_t along = 0; along < box.shape.length; ++along) {
    const std::byte* const row = first + box.slices[along] * from.steps[1];
    for (int64_t at = 0; at < row_bytes; at += cache_line) prefetch(row, at);
    prefetch(row, row_bytes - 1);
  }
}

}  // namespace samebits::detail::cpu

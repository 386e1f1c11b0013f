#include "cpu/loaders/element_box.hpp"

#include <algorithm>
#include <cstring>
#include <span>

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
  } else if (step == -Bytes) {
    for (int64_t at = 0; at < count; ++at) std::memcpy(to + at * Bytes, from - at * Bytes, Bytes);
  } else {
#pragma GCC unroll 8
    for (int64_t at = 0; at < count; ++at) std::memcpy(to + at * Bytes, from + at * step, Bytes);
  }
}

// Calls visit(address, stride, length) for the evenly spaced runs of `count` elements from `place` on, along
// the length (group 1) or inner (group 2). Only a step past the last two axes needs a division.
template <class Visit>
void for_each_run(const column& from, element_place place, int group, int64_t count, const Visit& visit) {
  const int last = from.ends[group] - 1;
  const int axes = from.ends[group] - from.ends[group - 1];
  if (axes <= 1) return visit(from.address(place), from.steps[group], count);
  int64_t& number = group == 1 ? place.along : place.inner;
  while (count > 0) {
    const std::byte* const start = from.address(place);
    auto [run, within] = divide(number, from.extents[last]);
    const int64_t runs = from.extents[last - 1] - divide(run, from.extents[last - 1]).remainder;
    const int64_t before = within * from.strides[last];
    for (run = 0; run < runs && count > 0; ++run, within = 0) {
      const int64_t length = smaller(count, from.extents[last] - within);
      visit(run == 0 ? start : start + (run * from.strides[last - 1] - before), from.strides[last], length);
      number += length;
      count -= length;
    }
  }
}

template <int64_t Bytes>
void copy_box(const column& from, const element_box& box, std::byte* to) {
  const job_shape shape = box.shape;
  const auto append = [&](const std::byte* first, int64_t step, int64_t count) {
    copy_run<Bytes>(first, step, count, to);
    to += count * Bytes;
  };
  for (int64_t outer = box.corner.outer; outer < box.corner.outer + shape.outer; ++outer) {
    if (shape.inner == 1 && box.slices == nullptr) {
      for_each_run(from, {outer, box.corner.along, box.corner.inner}, 1, shape.length, append);
      continue;
    }
    const std::byte* const first = from.simple ? from.simple_address({outer, 0, box.corner.inner}) : nullptr;
    if (shape.inner == 1 && from.simple) {
      static constexpr std::byte zeros[Bytes] = {};
      const int64_t step = from.steps[1];
      for (const int64_t slice : std::span(box.slices, shape.length)) {
        std::memcpy(to, slice < 0 ? zeros : first + slice * step, Bytes);
        to += Bytes;
      }
      continue;
    }
    for (int64_t along = 0; along < shape.length; ++along) {
      if (const int64_t slice = box.slice(along); slice < 0) {
        to = std::fill_n(to, shape.inner * Bytes, std::byte{});
      } else if (from.simple) {
        append(first + slice * from.steps[1], from.steps[2], shape.inner);
      } else {
        for_each_run(from, {outer, slice, box.corner.inner}, 2, shape.inner, append);
      }
    }
  }
}

}  // namespace

const void* fetch(const column& from, const element_box& box, raw_buffer& copy, lookahead* ahead) {
  const int bytes = size_of(from.type);
  if (lies_dense(from, box)) {
    const std::byte* const first = from.simple_address(box.corner);
    if (ahead != nullptr) ahead->note(first + int64_t{bytes} * box.count(), bytes);
    return first;
  }
  with_word_of_size(bytes, [&]<class Word>(Word) { copy_box<sizeof(Word)>(from, box, copy.data()); });
  // The next batch of a cropped line lies about where a dense one's would.
  if (ahead != nullptr && !from.simple && box.shape.is_line() && box.slices == nullptr &&
      from.steps[1] == bytes)
    ahead->note(from.address({box.corner.outer, box.corner.along + box.count() - 1, box.corner.inner}),
                bytes);
  return copy.data();
}

void copy_strided(const std::byte* from, int64_t stride, int count, int bytes, std::byte* to) {
  with_word_of_size(bytes, [&]<class Word>(Word) { copy_run<sizeof(Word)>(from, stride, count, to); });
}

void copy_line(const column& from, const column& to, int64_t first, int64_t end) {
  with_word_of_size(size_of(to.type), [&]<class Word>(Word) {
    constexpr int64_t bytes = sizeof(Word);
    for_each_run(to, {0, first, 0}, 1, end - first, [&](const std::byte* run, int64_t step, int64_t count) {
      auto* target = const_cast<std::byte*>(run);
      int64_t written = 0;
      for_each_run(from, {0, first, 0}, 1, count,
                   [&](const std::byte* source, int64_t source_step, int64_t length) {
                     if (step == bytes) {
                       copy_run<bytes>(source, source_step, length, target + written * bytes);
                     } else {
                       for (int64_t at = 0; at < length; ++at)
                         std::memcpy(target + (written + at) * step, source + at * source_step, bytes);
                     }
                     written += length;
                   });
      first += count;
    });
  });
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

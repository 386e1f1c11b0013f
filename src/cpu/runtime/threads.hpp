// The threads that help a call. They start when first needed, and serve all callers.
#pragma once

#include <algorithm>
#include <cstdint>

namespace samebits::detail::cpu {

// 0 restores the default, and reads SAMEBITS_NUM_THREADS again.
void set_thread_count(int count);

// How many threads a call may use, and no more than `wanted`.
int thread_count(std::int64_t wanted = INT32_MAX);

// One of several nearly equal parts of some work.
struct work_part {
  std::int64_t number = 0;
  std::int64_t parts = 1;

  std::int64_t first_of(std::int64_t items) const { return share_before(number, items); }
  std::int64_t end_of(std::int64_t items) const { return share_before(number + 1, items); }

 private:
  std::int64_t share_before(std::int64_t part, std::int64_t items) const {
    return parts == 1 ? part * items : part * (items / parts) + std::min(part, items % parts);
  }
};

using piece_function = void (*)(const void* closure, int worker, std::int64_t piece);
void share_pieces(int threads, std::int64_t pieces, piece_function function, const void* closure);

// Calls visit(worker, piece) for each piece, on up to `threads` threads, each with its own worker number
// below that. The caller is worker 0 and never waits for a helper to become free, so any worker may get no
// piece. Helpers run in the default floating-point mode. Rethrows the first exception.
template <class Visit>
void for_each_piece(int threads, std::int64_t pieces, const Visit& visit) {
  if (threads <= 1 || pieces <= 1) {
    for (std::int64_t piece = 0; piece < pieces; ++piece) visit(0, piece);
    return;
  }
  const piece_function function = [](const void* closure, int worker, std::int64_t piece) {
    (*static_cast<const Visit*>(closure))(worker, piece);
  };
  share_pieces(threads, pieces, function, &visit);
}

// Calls visit(worker, first, end) for consecutive spans of `step` items that cover 0 to `count`.
template <class Visit>
void for_each_span(int threads, std::int64_t count, std::int64_t step, const Visit& visit) {
  for_each_piece(threads, (count + step - 1) / step, [&](int worker, std::int64_t piece) {
    const std::int64_t first = piece * step;
    visit(worker, first, count - first < step ? count : first + step);
  });
}

}  // namespace samebits::detail::cpu

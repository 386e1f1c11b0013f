// Steps that bring keys of any kind to integers that can be ranked, and back.
#pragma once

#include "core/tasks/array_tasks.hpp"
#include "core/terms/fold_code.hpp"

namespace samebits::detail {

// Between floats and unsigned words in the same order, in which -0 is 0 and every NaN is the greatest word.
struct float_keys_task {
  column from;
  column to;
  fold_code code;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    const uint64_t bits = load_at(from, {0, number, 0});
    store_at(to, number, is_float(to.type) ? code.decode(bits) : code.encode(bits == code.sign ? 0 : bits));
  }
};

// One key that orders as two ranks do, the first before the second.
struct join_ranks_task {
  column first;
  column second;
  int64_t second_count;
  uint64_t* joined;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    joined[number] = load_at(first, {0, number, 0}) * second_count + load_at(second, {0, number, 0});
  }
};

}  // namespace samebits::detail

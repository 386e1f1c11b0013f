// Sparse keys become dense: by hashing if few are distinct, and otherwise by sorting.
#pragma once

#include <algorithm>
#include <optional>

#include "core/column.hpp"
#include "cuda/runtime/runtime.hpp"

namespace samebits::detail::cuda {

// An unsigned word that sorts as the key does.
SAMEBITS_INLINE uint64_t key_word(uint64_t bits, dtype type) {
  return type == dtype::boolean ? (bits != 0 ? 1 : 0) : bits ^ sign_bit_of(type);
}

// Nothing if too many keys are distinct. The keys are aligned.
std::optional<ranked_keys> rank_by_hashing(const queue& on, const column& keys, int64_t length,
                                           int64_t scratch_limit);

}  // namespace samebits::detail::cuda

// Many distinct keys: sort them, and number the places where they change.
#include "core/scratch_limit.hpp"
#include "cuda/backend.hpp"
#include "cuda/ranking/ranking.hpp"
#include "cuda/ranking/sort.hpp"
#include "cuda/runtime/launch.cuh"
#include "samebits/detail/shared_bins.hpp"
#include "samebits/error.hpp"

namespace samebits::detail::cuda {
namespace {

// A thread turns one key at a time into a word that sorts as it does. It also finds the bits in which any
// keys differ, since the sort may ignore those above them.
__global__ void encode_keys(const __grid_constant__ column keys, int64_t length, uint64_t* words,
                            uint32_t* order, uint64_t* differing) {
  const auto word_at = [&](int64_t at) { return key_word(load_at(keys, {0, at, 0}), keys.type); };
  const uint64_t first = word_at(0);
  uint64_t differences = 0;
  for_each_item(length, [&](int64_t at) {
    differences |= (words[at] = word_at(at)) ^ first;
    order[at] = static_cast<uint32_t>(at);
  });
  differences = or_in_warp(differences);
  if (threadIdx.x % 32 == 0) atomic_fold(fold::bit_or, differing, differences);
}

// A thread marks one sorted word, if it differs from its neighbour. A scan of the marks then gives the ranks.
__global__ void mark_changes(const uint64_t* words, int64_t length, uint32_t* changes) {
  for_each_item(length, [&](int64_t at) { changes[at] = at > 0 && words[at] != words[at - 1] ? 1 : 0; });
}

// A thread sends one rank back to its key's own place, and writes each distinct key once.
__global__ void write_ranks(const uint64_t* words, const uint32_t* order, const uint32_t* sorted_ranks,
                            int64_t length, dtype type, std::byte* distinct, uint32_t* ranks) {
  for_each_item(length, [&](int64_t at) {
    const uint32_t rank = sorted_ranks[at];
    ranks[order[at]] = rank;
    if (at == 0 || rank != sorted_ranks[at - 1])
      store_bits(distinct + int64_t{rank} * size_of(type), type, words[at] ^ sign_bit_of(type));
  });
}

}  // namespace

ranked_keys rank_keys(const queue& on, const column& keys, int64_t length, int64_t scratch_limit) {
  if (length > INT32_MAX) {
    throw value_error("group_by on a GPU takes at most 2^31 - 1 keys, not " + std::to_string(length) +
                      "; use the CPU");
  }
  if (keys.aligned) {
    if (std::optional<ranked_keys> few = rank_by_hashing(on, keys, length, scratch_limit)) return *few;
  }
  // Two words and two places for each key, and CUB's own space.
  spend_scratch(scratch_limit, 25 * length + 65536);
  const std::shared_ptr<void> words[] = {on.scratch(8 * length), on.scratch(8 * length)};
  const std::shared_ptr<void> order[] = {on.scratch(4 * length), on.scratch(4 * length)};
  const sort_buffers buffers{
      {static_cast<uint64_t*>(words[0].get()), static_cast<uint64_t*>(words[1].get())},
      {static_cast<uint32_t*>(order[0].get()), static_cast<uint32_t*>(order[1].get())}};
  const launch_shape shape = over_items(divide_up<int64_t>(length, 8));

  uint64_t differing = 0;
  on.zero(buffers.keys[1], sizeof(differing));
  launch(on, encode_keys, shape, keys, length, buffers.keys[0], buffers.order[0], buffers.keys[1]);
  on.copy_to_host(&differing, buffers.keys[1], sizeof(differing));
  const int sorted = sort_pairs(on, buffers, length, larger(1, bit_width(differing)));

  // The two arrays that the sort has done with take the ranks, in sorted and in the caller's order.
  auto* const sorted_ranks = reinterpret_cast<uint32_t*>(buffers.keys[1 - sorted]);
  launch(on, mark_changes, shape, buffers.keys[sorted], length, sorted_ranks);
  running_sums(on, sorted_ranks, length);
  uint32_t last_rank = 0;
  on.copy_to_host(&last_rank, sorted_ranks + length - 1, sizeof(last_rank));

  const int64_t count = int64_t{last_rank} + 1;
  ranked_keys ranked{count, on.scratch(count * size_of(keys.type)), order[1 - sorted], dtype::int32};
  launch(on, write_ranks, shape, buffers.keys[sorted], buffers.order[sorted], sorted_ranks, length, keys.type,
         static_cast<std::byte*>(ranked.distinct.get()), buffers.order[1 - sorted]);
  return ranked;
}

}  // namespace samebits::detail::cuda

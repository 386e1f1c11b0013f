// Few distinct keys, in one reading. Each takes a slot of a hash set in global memory, of which every block
// keeps a copy in shared memory. Only the distinct keys are then put in order.
#include "core/scratch_limit.hpp"
#include "cuda/loaders/load_each.cuh"
#include "cuda/loaders/pack.cuh"
#include "cuda/ranking/ranking.hpp"
#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {
namespace {

// More would leave the L1 cache no room for loads in flight.
constexpr int most_slots = 24 << 10;
constexpr int keys_per_turn = 8;
constexpr int searches_together = 4;
constexpr int words_per_warp = 4;
constexpr int ranking_threads = 128;
using slot_number = std::uint16_t;

struct key_set {
  // Zero marks a free slot, so the word that is zero has one more slot to itself, which then holds 1.
  uint64_t* slots;
  uint32_t slot_count;
  uint32_t capacity;
  // Past the capacity, the set has given up.
  uint32_t* count;
  uint64_t* words;
  slot_number* slots_of_words;

  __device__ __forceinline__ bool has_given_up() const {
    return *static_cast<volatile uint32_t*>(count) > capacity;
  }
};

// Returns what the slot holds in the end.
__device__ __noinline__ uint64_t claim(const key_set& set, uint32_t slot, uint64_t mark) {
  uint64_t found = *static_cast<volatile uint64_t*>(set.slots + slot);
  if (found == 0) found = atomicCAS(reinterpret_cast<unsigned long long*>(set.slots + slot), 0, mark);
  if (found != 0) return found;
  if (const uint32_t number = atomicAdd(set.count, 1); number < set.capacity) {
    set.words[number] = slot < set.slot_count ? mark : 0;
    set.slots_of_words[number] = static_cast<slot_number>(slot);
  }
  return mark;
}

// By a whole warp, which stays together until its longest search ends. Each probe is hashed afresh, since
// neighbouring ones would make that search long. False in every lane if the set has given up.
__device__ __forceinline__ bool try_find(const key_set& set, dtype type, const uint64_t* keys,
                                         uint32_t (&slots)[searches_together]) {
  auto* const copy = reinterpret_cast<volatile uint64_t*>(dynamic_shared_memory());
  uint64_t marks[searches_together];
  uint64_t found[searches_together];
  uint32_t hashes[searches_together];
#pragma unroll
  for (int i = 0; i < searches_together; ++i) {
    const uint64_t word = key_word(keys[i], type);
    marks[i] = word != 0 ? word : 1;
    hashes[i] = static_cast<uint32_t>((word ^ word >> 29) * 0x9e3779b97f4a7c15ULL >> 32);
    found[i] = copy[slots[i] = word != 0 ? __umulhi(hashes[i], set.slot_count) : set.slot_count];
  }
#pragma unroll 1
  for (uint32_t probe = 1;; ++probe) {
    bool is_open = false;
    bool meets_free_slot = false;
#pragma unroll
    for (int i = 0; i < searches_together; ++i) is_open |= found[i] != marks[i];
    if (!__any_sync(whole_warp, is_open)) return true;
#pragma unroll
    for (const uint64_t held : found) meets_free_slot |= held == 0;
    if (__builtin_expect(meets_free_slot, false)) {
#pragma unroll
      for (int i = 0; i < searches_together; ++i) {
        if (found[i] == 0) copy[slots[i]] = found[i] = claim(set, slots[i], marks[i]);
      }
    }
#pragma unroll
    for (int i = 0; i < searches_together; ++i) {
      if (found[i] == marks[i]) continue;
      // This sequence passes through every 32-bit number.
      hashes[i] = hashes[i] * 0x915f77f5U + 1;
      found[i] = copy[slots[i] = __umulhi(hashes[i], set.slot_count)];
    }
    if (probe % 32 == 0 && __any_sync(whole_warp, set.has_given_up())) return false;
  }
}

// A slot never changes once it is taken, so this needs no barrier.
__device__ __forceinline__ void catch_up(const key_set& set) {
  // A block has met so few keys itself by now.
  constexpr uint32_t few_keys = 2048;
  if (__ldcg(set.count) < few_keys) return;
  auto* const copy = reinterpret_cast<volatile uint64_t*>(dynamic_shared_memory());
#pragma unroll 8
  for (uint32_t slot = threadIdx.x; slot <= set.slot_count; slot += max_block_threads) {
    if (const uint64_t mark = __ldcg(set.slots + slot); mark != 0) copy[slot] = mark;
  }
}

// Blocks take turns at tiles of the keys, and each keeps a copy of the set in shared memory. A thread looks
// up eight keys, and its warp probes in step.
__global__ void __launch_bounds__(max_block_threads)
    find_slots(const __grid_constant__ column keys, uint32_t length, const __grid_constant__ key_set set,
               slot_number* slots_of_keys) {
  auto* const copy = reinterpret_cast<uint64_t*>(dynamic_shared_memory());
  for (uint32_t slot = threadIdx.x; slot <= set.slot_count; slot += blockDim.x) copy[slot] = 0;
  __syncthreads();
  constexpr uint32_t tile = keys_per_turn * max_block_threads;
  const uint32_t step = gridDim.x * tile;
#pragma unroll 1
  for (uint32_t start = blockIdx.x * tile; start < length; start += step) {
    const uint32_t first = start + threadIdx.x;
    uint32_t places[keys_per_turn];
#pragma unroll
    for (int i = 0; i < keys_per_turn; ++i) places[i] = smaller(first + i * max_block_threads, length - 1);
    uint64_t bits[keys_per_turn];
    load_each(keys.data, keys, places, bits);
    if (const uint32_t later = start + step + threadIdx.x * keys_per_turn; later < length)
      prefetch_to_l2(keys.data + later * keys.steps[1]);
    // By its second turn, the blocks between them have met most keys.
    if (start == blockIdx.x * tile + step) catch_up(set);
#pragma unroll
    for (int done = 0; done < keys_per_turn; done += searches_together) {
      uint32_t slots[searches_together];
      if (!try_find(set, keys.type, bits + done, slots)) return;
#pragma unroll
      for (int i = 0; i < searches_together; ++i) {
        if (const uint32_t at = first + (done + i) * max_block_threads; at < round_up(length, 4U))
          slots_of_keys[at] = static_cast<slot_number>(slots[i]);
      }
    }
  }
}

// A warp ranks four of the distinct words: its lanes share all the others, and count the smaller ones. The
// launch bounds leave registers for eight loads in flight.
__global__ void __launch_bounds__(ranking_threads, 5)
    rank_words(const __grid_constant__ key_set set, uint32_t count, dtype type, std::byte* distinct,
               slot_number* ranks_of_slots) {
  let_next_kernel_start();
  const uint32_t first = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * words_per_warp;
  if (first >= count) return;
  uint64_t words[words_per_warp];
  uint32_t ranks[words_per_warp] = {};
#pragma unroll
  for (int i = 0; i < words_per_warp; ++i) words[i] = set.words[smaller(first + i, count - 1)];
  constexpr int in_flight = 8;
#pragma unroll 1
  for (uint32_t other = threadIdx.x % 32; other < count; other += 32 * in_flight) {
    uint64_t others[in_flight];
#pragma unroll
    for (int at = 0; at < in_flight; ++at)
      others[at] = other + 32 * at < count ? set.words[other + 32 * at] : UINT64_MAX;
#pragma unroll
    for (const uint64_t word : others) {
#pragma unroll
      for (int i = 0; i < words_per_warp; ++i) ranks[i] += word < words[i] ? 1 : 0;
    }
  }
#pragma unroll
  for (int i = 0; i < words_per_warp; ++i) {
    uint32_t rank = ranks[i];
    for (int distance = 16; distance > 0; distance /= 2) rank += __shfl_xor_sync(whole_warp, rank, distance);
    if (threadIdx.x % 32 != i || first + i >= count) continue;
    ranks_of_slots[set.slots_of_words[first + i]] = static_cast<slot_number>(rank);
    store_bits(distinct + int64_t{rank} * size_of(type), type, words[i] ^ sign_bit_of(type));
  }
}

// Each block copies the slots' ranks to shared memory, and a thread then looks up four neighbouring keys at a
// time. Both arrays are padded to a multiple of four.
__global__ void __launch_bounds__(max_block_threads)
    look_up_ranks(const __grid_constant__ key_set set, const slot_number* slots_of_keys,
                  const slot_number* ranks_of_slots, uint32_t length, uint32_t* ranks) {
  follow_earlier_kernels();
  auto* const copy = reinterpret_cast<slot_number*>(dynamic_shared_memory());
  for (uint32_t slot = threadIdx.x; slot <= set.slot_count; slot += blockDim.x)
    copy[slot] = ranks_of_slots[slot];
  __syncthreads();
#pragma unroll 4
  for (uint32_t four = blockIdx.x * blockDim.x + threadIdx.x; four < divide_up(length, 4U);
       four += gridDim.x * blockDim.x) {
    const auto slots = reinterpret_cast<const vector<slot_number, 4>*>(slots_of_keys)[four];
    vector<uint32_t, 4> found;
#pragma unroll
    for (int i = 0; i < 4; ++i) found.at[i] = copy[smaller<uint32_t>(slots.at[i], set.slot_count)];
    reinterpret_cast<vector<uint32_t, 4>*>(ranks)[four] = found;
  }
}

}  // namespace

std::optional<ranked_keys> rank_by_hashing(const queue& on, const column& keys, int64_t length,
                                           int64_t scratch_limit) {
  const gpu_facts& facts = on.device->facts;
  const int64_t fitting = (facts.shared_bytes - static_shared_bytes) / int64_t{sizeof(uint64_t)} - 1;
  const int64_t slots = std::min<int64_t>({most_slots, fitting, 2 * length});
  // Fuller than this, the longest search in a warp costs more than sorting would.
  const int64_t capacity = divide_up<int64_t>(2 * slots, 3);
  const int64_t padded = round_up<int64_t>(length, 4);
  scratch_layout layout;
  const int64_t slots_at = layout.take((slots + 1) * int64_t{sizeof(uint64_t)});
  const int64_t ranks_of_slots_at = layout.take((slots + 1) * int64_t{sizeof(slot_number)});
  const int64_t words_at = layout.take(capacity * int64_t{sizeof(uint64_t)});
  const int64_t slots_of_words_at = layout.take(capacity * int64_t{sizeof(slot_number)});
  const int64_t slots_of_keys_at = layout.take(padded * int64_t{sizeof(slot_number)});
  const int64_t distinct_bytes = capacity * size_of(keys.type);
  const int64_t ranks_bytes = padded * int64_t{sizeof(uint32_t)};
  spend_scratch(scratch_limit, layout.bytes + distinct_bytes + ranks_bytes);

  const std::shared_ptr<void> memory = on.scratch(layout.bytes);
  const auto at = [&]<class T>(T, int64_t offset) {
    return reinterpret_cast<T*>(static_cast<std::byte*>(memory.get()) + offset);
  };
  const key_set set{at(uint64_t{}, slots_at),        static_cast<uint32_t>(slots),
                    static_cast<uint32_t>(capacity), at(uint32_t{}, 0),
                    at(uint64_t{}, words_at),        at(slot_number{}, slots_of_words_at)};
  ranked_keys ranked{0, on.scratch(distinct_bytes), on.scratch(ranks_bytes), dtype::int32};
  const int64_t blocks =
      std::min<int64_t>(divide_up<int64_t>(length, keys_per_turn * max_block_threads), facts.multiprocessors);
  on.zero(memory.get(), words_at);
  launch(on, find_slots, {blocks, max_block_threads, static_cast<int>((slots + 1) * sizeof(uint64_t))}, keys,
         static_cast<uint32_t>(length), set, at(slot_number{}, slots_of_keys_at));
  // The wait comes here, so that the host prepares the next job while the ranks are looked up.
  uint32_t count = 0;
  on.copy_to_host(&count, set.count, sizeof(count));
  if (count > capacity) return std::nullopt;
  ranked.count = count;
  launch(on, rank_words, over_items(warp_lanes * divide_up<int64_t>(count, words_per_warp), ranking_threads),
         set, count, keys.type, static_cast<std::byte*>(ranked.distinct.get()),
         at(slot_number{}, ranks_of_slots_at));
  launch_next(on, look_up_ranks,
              {2 * blocks, max_block_threads, static_cast<int>((slots + 1) * sizeof(slot_number))}, set,
              at(slot_number{}, slots_of_keys_at), at(slot_number{}, ranks_of_slots_at),
              static_cast<uint32_t>(length), static_cast<uint32_t*>(ranked.ranks.get()));
  return ranked;
}

}  // namespace samebits::detail::cuda

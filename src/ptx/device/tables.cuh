// The two hash tables of a shadow, which any number of threads search and fill at once.
#pragma once

#include "ptx/device/hardware.cuh"

namespace samebits::ptx {

// Loads and stores that every multiprocessor sees in the same order.
template <class T>
__device__ __forceinline__ T load_coherent(const T* place) {
  return *static_cast<const volatile T*>(place);
}

template <class T>
__device__ __forceinline__ void store_coherent(T* place, T value) {
  *static_cast<volatile T*>(place) = value;
}

__device__ __forceinline__ unsigned long long* as_atomic(void* word) {
  return static_cast<unsigned long long*>(word);
}

struct page {
  uint64_t number;
  format type;

  static __device__ __forceinline__ page of(uint64_t address, format type) {
    return {address >> (log2_size(type) + page_bits), type};
  }
  __device__ __forceinline__ uint64_t address_of(uint32_t target) const {
    return (number << page_bits | target) << log2_size(type);
  }

  // An entry of the page table has the page's key in its high bits, and its newest plane in the low ones.
  __device__ __forceinline__ uint64_t key() const {
    return number * format_count + static_cast<uint32_t>(type);
  }
  static __device__ __forceinline__ page in_entry(uint64_t entry) {
    const uint64_t key = entry >> plane_number_bits;
    return {key / format_count, static_cast<format>(key % format_count)};
  }
};

__device__ __forceinline__ uint32_t target_in_page(uint64_t address, format type) {
  return static_cast<uint32_t>(address) >> log2_size(type) & (page_targets - 1);
}

// The plane table is set-associative, like a cache. An entry has a tag in its high half, and in its low half
// the plane's place: its offset in the shadow, in words. The tag leaves out the low bits of the page's
// number, since the entry's set implies them.
struct plane_key {
  static constexpr int set_bits = 15;
  // An entry with no tag is empty, or is being filled.
  static constexpr uint64_t being_filled = 1;

  uint32_t tag;
  uint32_t first_slot;

  __device__ __forceinline__ plane_key(page where, int digit, uint32_t slot_mask) {
    const uint32_t code = 1 + static_cast<uint32_t>(where.type) * digit_count(format::f32) + digit;
    const auto run = static_cast<uint32_t>(where.number >> set_bits);
    tag = run * 256 + code;
    // An array's pages take neighbouring slots, so they share cache lines and never collide. Fibonacci
    // hashing keeps its digits far apart. Adding `run` separates pages whose numbers have the same low bits.
    first_slot =
        (static_cast<uint32_t>(where.number) + run + code * __umulhi(slot_mask, 0x61C88647U)) & slot_mask;
  }
  __device__ __forceinline__ uint32_t step() const { return (tag * 0x9E3779B1U >> 16 | 1) << set_bits; }
  __device__ __forceinline__ bool is_in(uint64_t entry) const {
    return static_cast<uint32_t>(entry >> 32) == tag;
  }
};

class shadow {
 public:
  // For the usual path of an add, which reads no header.
  __device__ __forceinline__ shadow(uint64_t address, uint32_t slot_mask)
      : address_(address), layout_{0, slot_mask} {}

  __device__ __forceinline__ explicit shadow(uint64_t address)
      : address_(address), layout_{header()->capacity, header()->slot_mask} {}

  __device__ __forceinline__ uint64_t address() const { return address_; }
  __device__ __forceinline__ uint32_t capacity() const { return layout_.capacity; }
  __device__ __forceinline__ uint32_t slot_mask() const { return layout_.slot_mask; }
  __device__ __forceinline__ shadow_header* header() const { return global_pointer<shadow_header>(address_); }

  __device__ __forceinline__ std::uint8_t* mark(uint64_t target) const {
    return at<std::uint8_t>(shadow_layout::marks) + (static_cast<uint32_t>(target) >> mark_bits) % mark_count;
  }
  __device__ __forceinline__ uint64_t* plane_entry(uint32_t slot) const {
    return at<uint64_t>(shadow_layout::plane_table) + slot;
  }
  __device__ __forceinline__ uint64_t* page_entry(uint32_t slot) const {
    return at<uint64_t>(layout_.page_table()) + slot;
  }
  __device__ __forceinline__ plane_link* link(uint32_t plane) const {
    return at<plane_link>(layout_.links()) + (plane - 1);
  }
  __device__ __forceinline__ uint32_t place_of(uint32_t plane) const {
    return static_cast<uint32_t>(layout_.planes() / sizeof(int64_t)) + (plane - 1) * page_targets;
  }
  __device__ __forceinline__ int64_t* word(uint32_t place, uint32_t target) const {
    return at<int64_t>(0) + (place | target);
  }

  __device__ __forceinline__ void note(uint32_t trouble) const {
    if ((load_coherent(&header()->troubles) & trouble) == 0) atomicOr(&header()->troubles, trouble);
  }

  // The newest plane of a page, or 0.
  __device__ __forceinline__ uint32_t newest_plane(page where) const {
    uint32_t slot = first_page_slot(where);
    return static_cast<uint32_t>(find_page(where, slot)) & most_planes;
  }

  // The place of the plane for a page and a digit, which is taken now if there is none. 0 if the shadow is
  // full.
  __device__ __forceinline__ uint32_t place_for(page where, int digit, bool is_guarded) const {
    const plane_key key(where, digit, slot_mask());
    uint32_t slot = key.first_slot;
    SAMEBITS_NO_UNROLL
    do {
      // An entry with a tag cannot change during a launch, so only one without can be stale.
      uint64_t entry = load_cached(plane_entry(slot));
      if (entry <= plane_key::being_filled) entry = filled_entry(slot, key, where, digit, is_guarded);
      if (entry == 0 || key.is_in(entry)) return static_cast<uint32_t>(entry);
      slot = (slot + key.step()) & slot_mask();
    } while (slot != key.first_slot);
    return 0;
  }

 private:
  template <class T>
  __device__ __forceinline__ T* at(uint64_t offset) const {
    return global_pointer<T>(address_ + offset);
  }

  __device__ __forceinline__ uint32_t first_page_slot(page where) const {
    return static_cast<uint32_t>(where.key() * 0x9E3779B97F4A7C15ULL >> 32) & layout_.page_slot_mask();
  }

  // Moves `slot` on to the page's entry or to an empty one. The table is never more than half full.
  __device__ __forceinline__ uint64_t find_page(page where, uint32_t& slot) const {
    SAMEBITS_NO_UNROLL
    for (;; slot = (slot + 1) & layout_.page_slot_mask()) {
      const uint64_t entry = load_coherent(page_entry(slot));
      if (entry == 0 || entry >> plane_number_bits == where.key()) return entry;
    }
  }

  // Fills the slot if it is empty, or waits for the thread that is doing so. That thread is running and waits
  // for nobody, so the wait is short.
  __device__ __forceinline__ uint64_t filled_entry(uint32_t slot, plane_key key, page where, int digit,
                                                   bool is_guarded) const {
    SAMEBITS_NO_UNROLL
    for (;;) {
      uint64_t entry = load_coherent(plane_entry(slot));
      if (entry > plane_key::being_filled) {
        // This refreshes the multiprocessor's cache, for the adds to come.
        store_cached(plane_entry(slot), entry);
        return entry;
      }
      if (entry == 0 && atomicCAS(as_atomic(plane_entry(slot)), 0, plane_key::being_filled) == 0) {
        const uint32_t plane = atomicAdd(&header()->planes_taken, 1) + 1;
        if (plane > capacity()) {
          // Any number of threads may fail here, and the count must not wrap.
          atomicSub(&header()->planes_taken, 1);
          store_coherent(plane_entry(slot), entry);
          return 0;
        }
        // A guard walks the page's list, so the plane must be on it before anything is added. Without guards,
        // other threads need not wait for that.
        entry = uint64_t{key.tag} << 32 | place_of(plane);
        if (!is_guarded) store_coherent(plane_entry(slot), entry);
        add_to_list(plane, where, digit, slot, is_guarded);
        if (is_guarded) store_coherent(plane_entry(slot), entry);
        return entry;
      }
      if (entry != 0 && (load_coherent(&header()->troubles) & shadow_was_full) != 0) return 0;
    }
  }

  __device__ __forceinline__ void add_to_list(uint32_t plane, page where, int digit, uint32_t slot,
                                              bool is_guarded) const {
    uint32_t page_slot = first_page_slot(where);
    uint64_t entry;
    SAMEBITS_NO_UNROLL
    do {
      entry = find_page(where, page_slot);
      *link(plane) = {static_cast<uint32_t>(entry) & most_planes, static_cast<uint32_t>(digit), slot,
                      page_slot};
      if (is_guarded) __threadfence();
    } while (atomicCAS(as_atomic(page_entry(page_slot)), entry, where.key() << plane_number_bits | plane) !=
             entry);
  }

  uint64_t address_;
  shadow_layout layout_;
};

}  // namespace samebits::ptx

// Seeded inputs, made on the GPU.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "samebits/samebits.hpp"

namespace bench {

enum class key_shape : std::uint8_t { uniform, skewed, equal, sorted, mild, distinct };
inline constexpr std::array key_shapes{key_shape::uniform, key_shape::skewed, key_shape::equal,
                                       key_shape::sorted};

inline constexpr std::array<std::string_view, 6> key_shape_names{"uniform", "skewed", "equal",
                                                                 "sorted",  "mild",   "distinct"};

inline std::string_view name_of(key_shape shape) { return key_shape_names.at(static_cast<int>(shape)); }

inline key_shape key_shape_named(std::string_view name) {
  return static_cast<key_shape>(std::ranges::find(key_shape_names, name) - key_shape_names.begin());
}

// For uint8 or int32. Skewed keys follow Zipf's law with exponent 1, and the hot ones are scattered.
void fill_keys(const samebits::buffer& keys, std::int64_t bins, key_shape shape, int seed = 0);

// The same as int64, but sorted keys are uniform ones in order, so that their runs differ in length.
void fill_index(const samebits::buffer& keys, std::int64_t bins, key_shape shape);

// float32 coordinates in [-5, 5) that fall into `bins` even bins as such keys would.
void fill_coordinates(const samebits::buffer& coordinates, std::int64_t bins, key_shape shape, int seed = 0);

// Standard normal floats of any type, each scaled by 2^e with e uniform in [-spread, spread].
void fill_values(const samebits::buffer& values, int spread = 0, int seed = 0);

bool same_bytes(const samebits::buffer& a, const samebits::buffer& b);

// Whether int64 counts equal a peer's uint32 ones.
bool same_counts(const samebits::buffer& ours, const samebits::buffer& peers);

}  // namespace bench

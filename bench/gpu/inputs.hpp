// Seeded inputs, made on the GPU.
#pragma once

#include <array>
#include <string_view>

#include "samebits/samebits.hpp"

namespace bench {

enum class key_shape : std::uint8_t { uniform, skewed, equal, sorted };
inline constexpr std::array key_shapes{key_shape::uniform, key_shape::skewed, key_shape::equal,
                                       key_shape::sorted};

inline std::string_view name_of(key_shape shape) {
  return std::array{"uniform", "skewed", "equal", "sorted"}[static_cast<int>(shape)];
}

// For uint8 or int32. Skewed keys follow Zipf's law with exponent 1, and the hot ones are scattered.
void fill_keys(const samebits::buffer& keys, std::int64_t bins, key_shape shape, int seed = 0);

// float32 coordinates in [-5, 5) that fall into `bins` even bins as such keys would.
void fill_coordinates(const samebits::buffer& coordinates, std::int64_t bins, key_shape shape, int seed = 0);

// Standard normal float32 or float64, each scaled by 2^e with e uniform in [-spread, spread].
void fill_values(const samebits::buffer& values, int spread = 0, int seed = 0);

bool same_bytes(const samebits::buffer& a, const samebits::buffer& b);

// Whether int64 counts equal a peer's uint32 ones.
bool same_counts(const samebits::buffer& ours, const samebits::buffer& peers);

}  // namespace bench

// What a program hands the driver: PTX text, a cubin, or a fat binary with several of each. NVIDIA does not
// document the last, so whatever looks wrong throws `malformed`, and the kernel runs as it was.
#pragma once

#include <string>
#include <vector>

#include "driver/byte_reader.hpp"

namespace samebits::driver {

// The CUDA runtime passes a small struct that points at the fat binary, in the file of a program or a
// library.
bool is_wrapper(const void* image);

// The bytes of an image, or of the one that it wraps.
std::string_view bytes_of_image(const void* image);

struct image_part {
  bool is_ptx = false;
  // sm_90 is 90. It is 0 for an image that is not a fat binary.
  int architecture = 0;
  // Built for a target such as sm_90a, whose source may differ from that for sm_90.
  bool is_specific = false;
  enum class packing : std::uint8_t { none, lz4, zstd } packed = packing::none;
  std::string_view stored;
  std::uint64_t unpacked_bytes = 0;

  std::string unpacked() const;
};

std::vector<image_part> parts_of(std::string_view image);

// The parts that may hold the very PTX from which the driver's code was compiled, best first. PTX for another
// architecture will not do, since __CUDA_ARCH__ may have picked other source.
std::vector<const image_part*> sources_among(const std::vector<image_part>& parts, int ptx_architecture,
                                             int binary_architecture);

}  // namespace samebits::driver

#include "driver/fat_binary.hpp"

#include "driver/cubin.hpp"
#include "driver/shared_library.hpp"

namespace samebits::driver {
namespace {

constexpr std::uint32_t wrapper_magic = 0x466243B1;
constexpr std::uint32_t fat_magic = 0xBA55ED50;
// Far above any real module, and low enough that a damaged length cannot take all memory.
constexpr std::uint64_t most_unpacked_bytes = (std::uint64_t{1} << 31) - 1;

struct wrapper {
  std::uint32_t magic;
  std::uint32_t version;
  const char* image;
};

struct fat_header {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t bytes;
};

struct part_header {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t padded_bytes;
  std::uint32_t packed_bytes;
  std::uint32_t unused[2];
  std::uint32_t architecture;
  std::uint64_t name;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t unpacked_bytes;
};

constexpr std::uint16_t ptx_kind = 1;
constexpr std::uint16_t cubin_kind = 2;
constexpr std::uint64_t lz4_flag = 0x2000;
constexpr std::uint64_t zstd_flag = 0x8000;
constexpr std::uint64_t specific_flags = 0x300000;

template <class T>
T read_at(const void* start) {
  T value;
  std::memcpy(&value, start, sizeof value);
  return value;
}

// Text may end within its first four bytes.
bool starts_with_magic(const void* image, std::uint32_t magic) {
  return std::strncmp(static_cast<const char*>(image), reinterpret_cast<const char*>(&magic), sizeof magic) ==
         0;
}

}  // namespace

bool is_wrapper(const void* image) { return starts_with_magic(image, wrapper_magic); }

std::string_view bytes_of_image(const void* image) {
  const char* const start =
      is_wrapper(image) ? read_at<wrapper>(image).image : static_cast<const char*>(image);
  if (starts_with_magic(start, fat_magic))
    return {start, read_at<fat_header>(start).header_bytes + read_at<fat_header>(start).bytes};
  return std::strncmp(start, ELFMAG, SELFMAG) == 0 ? std::string_view(start, cubin::length_at(start)) : start;
}

std::vector<image_part> parts_of(std::string_view image) {
  if (image.size() < sizeof(fat_header) || !starts_with_magic(image.data(), fat_magic)) {
    return {{.is_ptx = !image.starts_with(ELFMAG), .stored = image}};
  }
  const auto file = byte_reader(image).read<fat_header>();
  const std::string_view all = byte_reader(image, file.header_bytes).take(file.bytes);
  std::vector<image_part> parts;
  for (byte_reader bytes(all); !bytes.at_end();) {
    const auto header = byte_reader(all, bytes.position()).read<part_header>();
    if (header.header_bytes < sizeof header) throw malformed("a part's header is too short");
    bytes.take(header.header_bytes);
    image_part part{header.kind == ptx_kind, static_cast<int>(header.architecture),
                    (header.flags & specific_flags) != 0};
    part.stored = bytes.take(header.padded_bytes);
    if ((header.flags & (lz4_flag | zstd_flag)) != 0) {
      part.packed = (header.flags & lz4_flag) != 0 ? image_part::packing::lz4 : image_part::packing::zstd;
      part.stored = byte_reader(part.stored).take(header.packed_bytes);
      part.unpacked_bytes = header.unpacked_bytes;
    }
    if (header.kind == ptx_kind || header.kind == cubin_kind) parts.push_back(part);
  }
  return parts;
}

std::string image_part::unpacked() const {
  if (packed == packing::none) return std::string(stored);
  if (std::max<std::uint64_t>(unpacked_bytes, stored.size()) > most_unpacked_bytes)
    throw malformed("a part is too long");
  std::string bytes(unpacked_bytes, '\0');
  const std::size_t length =
      packed == packing::zstd
          ? function_in<std::size_t(void*, std::size_t, const void*, std::size_t)>(
                {"libzstd.so.1"}, "ZSTD_decompress")(bytes.data(), bytes.size(), stored.data(), stored.size())
          : function_in<int(const char*, char*, int, int)>({"liblz4.so.1"}, "LZ4_decompress_safe")(
                stored.data(), bytes.data(), static_cast<int>(stored.size()), static_cast<int>(bytes.size()));
  if (length != bytes.size()) throw malformed("a part does not unpack to its length");
  return bytes;
}

std::vector<const image_part*> sources_among(const std::vector<image_part>& parts, int ptx_architecture,
                                             int binary_architecture) {
  const auto fits = [&](const image_part& part) {
    return part.architecture == 0 ||
           part.architecture == (part.is_ptx ? ptx_architecture : binary_architecture);
  };
  // The driver takes a cubin before PTX, and the most specific of either.
  const bool has_cubin =
      std::ranges::any_of(parts, [&](const image_part& part) { return !part.is_ptx && fits(part); });
  const bool is_specific = std::ranges::any_of(parts, [&](const image_part& part) {
    return part.is_ptx != has_cubin && fits(part) && part.is_specific;
  });
  std::vector<const image_part*> found;
  for (const image_part& part : parts) {
    if (fits(part) && part.is_specific == is_specific)
      found.insert(part.is_ptx ? found.begin() : found.end(), &part);
  }
  return found;
}

}  // namespace samebits::driver

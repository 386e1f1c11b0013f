// Reads little-endian fields from bytes that nobody has vouched for.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>

namespace samebits::driver {

class malformed : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

class byte_reader {
 public:
  explicit byte_reader(std::string_view bytes, std::uint64_t start = 0) : bytes_(bytes) { take(start); }

  bool at_end() const { return at_ == bytes_.size(); }
  std::size_t position() const { return at_; }

  std::string_view take(std::uint64_t count) {
    if (count > bytes_.size() - at_) throw malformed("a field lies past the end");
    at_ += count;
    return bytes_.substr(at_ - count, count);
  }

  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  // Up to a zero byte, which is taken too.
  std::string_view read_string() {
    const std::size_t length = bytes_.substr(at_).find('\0');
    const std::string_view text = take(length);
    take(1);
    return text;
  }

  // DWARF's LEB128. A signed number comes back in two's complement.
  std::uint64_t read_varying(bool is_signed = false) {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = read<std::uint8_t>();
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80)
        return is_signed && byte >= 0x40 && shift < 57 ? value | ~std::uint64_t{0} << (shift + 7) : value;
    }
    throw malformed("a number is too long");
  }

 private:
  std::string_view bytes_;
  std::size_t at_ = 0;
};

}  // namespace samebits::driver

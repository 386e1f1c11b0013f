#include "accumulator/files.hpp"

#include <unistd.h>

#include "accumulator/file_format.hpp"
#include "api/files.hpp"

namespace samebits::detail {
std::vector<std::byte> read_saved_file(const std::filesystem::path& path) {
  const char* const action = "cannot load";
  require_regular(std::filesystem::status(path), action, path);
  const open_file file(std::fopen(path.c_str(), "rbe"), std::fclose);
  check_system(file != nullptr, action, path);
  // The length of the file that is open: a save may have put another at `path` since.
  const off_t size = lseek(fileno(file.get()), 0, SEEK_END);
  check_system(size >= 0, action, path);

  const auto read_first = [&](std::size_t count) {
    std::vector<std::byte> bytes(count);
    check_system(std::fseek(file.get(), 0, SEEK_SET) == 0, action, path);
    bytes.resize(std::fread(bytes.data(), 1, count, file.get()));
    check_system(std::ferror(file.get()) == 0, action, path);
    return bytes;
  };
  check_preamble(read_first(preamble_bytes), size, path.string());
  return read_first(size);
}

}  // namespace samebits::detail

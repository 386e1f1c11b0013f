#include "accumulator/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>

#include "accumulator/file_format.hpp"

namespace samebits::detail {
namespace {

namespace fs = std::filesystem;
using open_file = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

void check_system(bool succeeded, const char* action, const fs::path& path) {
  if (!succeeded) throw fs::filesystem_error(action, path, {errno, std::generic_category()});
}

// A rename would put a plain file in the place of a device or a pipe, and neither has a length to check.
void require_regular(const fs::file_status& status, const char* action, const fs::path& path) {
  if (fs::is_directory(status))
    throw fs::filesystem_error(action, path, std::make_error_code(std::errc::is_a_directory));
  if (fs::exists(status) && !fs::is_regular_file(status))
    throw value_error(path.string() + " is not a regular file");
}

}  // namespace

void replace_file(const fs::path& path, std::span<const std::byte> bytes) {
  const char* const action = "cannot save";
  const fs::file_status old = fs::status(path);
  require_regular(old, action, path);
  // A link keeps pointing at the file.
  const fs::path target = fs::exists(old) ? fs::canonical(path) : path;
  std::random_device random;
  const fs::path temporary =
      target.parent_path() / (".samebits-" + std::to_string(uint64_t{random()} << 32 | random()) + ".tmp");

  open_file file(std::fopen(temporary.c_str(), "wbxe"), std::fclose);
  check_system(file != nullptr, action, path);
  try {
    if (fs::exists(old)) fs::permissions(temporary, old.permissions());
    check_system(std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
                     std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 &&
                     std::fclose(file.release()) == 0 && std::rename(temporary.c_str(), target.c_str()) == 0,
                 action, path);
  } catch (...) {
    std::remove(temporary.c_str());
    throw;
  }
}

std::vector<std::byte> read_saved_file(const fs::path& path) {
  const char* const action = "cannot load";
  require_regular(fs::status(path), action, path);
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

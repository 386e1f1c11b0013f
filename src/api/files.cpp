#include "api/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "api/front_end.hpp"

namespace samebits::detail {
namespace {

namespace fs = std::filesystem;

// Until its folder is on the disk, a loss of power can undo a rename. A folder that cannot be read cannot be
// synced, and some file systems sync none.
void sync_folder_of(const fs::path& file, const char* action) {
  const int folder =
      open(file.has_parent_path() ? file.parent_path().c_str() : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  const int error = fsync(folder) == 0 ? 0 : errno;
  close(folder);
  errno = error;
  check_system(error == 0 || error == EINVAL, action, file);
}

}  // namespace

void check_system(bool succeeded, const char* action, const fs::path& path) {
  if (!succeeded) throw fs::filesystem_error(action, path, {errno, std::generic_category()});
}

void require_regular(const fs::file_status& status, const char* action, const fs::path& path) {
  if (fs::is_directory(status))
    throw fs::filesystem_error(action, path, std::make_error_code(std::errc::is_a_directory));
  if (fs::exists(status) && !fs::is_regular_file(status))
    throw value_error(path.string() + " is not a regular file");
}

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
  sync_folder_of(target, action);
}

}  // namespace samebits::detail

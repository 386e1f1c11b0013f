#include "driver/cache.hpp"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "driver/byte_reader.hpp"

namespace samebits::driver {
namespace {

// One list of fields serves both directions. A structured binding must name them all, so none can be
// forgotten.
template <class Archive, class T>
void transfer(Archive& archive, T& value) {
  const auto each = [&](auto&... fields) { (transfer(archive, fields), ...); };
  if constexpr (std::is_trivially_copyable_v<T> && std::has_unique_object_representations_v<T>) {
    archive.bytes(&value, sizeof value);
  } else if constexpr (requires { value.resize(0); }) {
    std::uint64_t length = value.size();
    each(length);
    value.resize(length);
    for (auto& item : value) each(item);
  } else if constexpr (std::is_same_v<T, std::optional<ptx::finding>>) {
    bool is_set = value.has_value();
    each(is_set);
    if (is_set) each(value ? *value : value.emplace());
  } else if constexpr (std::is_same_v<T, ptx::finding> || std::is_same_v<T, ptx::target>) {
    auto& [a, b] = value;
    each(a, b);
  } else if constexpr (std::is_same_v<T, ptx::memory_use>) {
    auto& [a, b, c] = value;
    each(a, b, c);
  } else if constexpr (std::is_same_v<T, ptx::place> || std::is_same_v<T, ptx::bystander>) {
    auto& [a, b, c, d, e] = value;
    each(a, b, c, d, e);
  } else {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = value;
    each(a, b, c, d, e, f, g, h, i, j, k, l, m, n);
  }
}

struct writer {
  std::string written;
  void bytes(const void* from, std::size_t count) { written.append(static_cast<const char*>(from), count); }
};

struct reader {
  byte_reader from;
  void bytes(void* to, std::size_t count) { std::memcpy(to, from.take(count).data(), count); }
};

std::uint64_t checksum(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

// Another build of this library may rewrite in another way.
std::string with_build(const std::string& key) {
  static const auto* const build = [] {
    Dl_info self{};
    struct stat file {};
    dladdr(reinterpret_cast<const void*>(&read_file), &self);
    stat(self.dli_fname, &file);
    return new std::string(
        ptx::joined(file.st_size, " ", file.st_mtim.tv_sec, " ", file.st_mtim.tv_nsec, " "));
  }();
  return *build + key + '\n';
}

std::string path_for(const std::string& folder, const std::string& whole_key) {
  return ptx::joined(folder, "/", checksum(whole_key), ".kernel");
}

}  // namespace

std::string read_file(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), &std::fclose);
  std::string bytes;
  char piece[1 << 14];
  for (std::size_t count; file && (count = std::fread(piece, 1, sizeof piece, file.get())) != 0;)
    bytes.append(piece, count);
  return bytes;
}

std::optional<ptx::examined_kernel> load_cached(const std::string& folder, const std::string& key) {
  const std::string whole_key = with_build(key);
  const std::string bytes = folder.empty() ? "" : read_file(path_for(folder, whole_key));
  if (bytes.size() < sizeof(std::uint64_t)) return std::nullopt;
  const std::string_view contents = std::string_view(bytes).substr(sizeof(std::uint64_t));
  if (byte_reader(bytes).read<std::uint64_t>() != checksum(contents) || !contents.starts_with(whole_key))
    return std::nullopt;
  reader archive{byte_reader(contents, whole_key.size())};
  ptx::examined_kernel kernel;
  transfer(archive, kernel);
  return kernel;
}

void store_cached(const std::string& folder, const std::string& key, ptx::examined_kernel kernel) {
  writer archive{with_build(key)};
  const std::string path = path_for(folder, archive.written);
  transfer(archive, kernel);
  const std::uint64_t sum = checksum(archive.written);
  archive.written.insert(0, reinterpret_cast<const char*>(&sum), sizeof sum);

  std::string draft = path + ".XXXXXX";
  const int file = folder.empty() ? -1 : mkstemp(draft.data());
  if (file < 0) return;
  const bool is_whole =
      write(file, archive.written.data(), archive.written.size()) == std::ssize(archive.written);
  if (close(file) != 0 || !is_whole || std::rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
}

}  // namespace samebits::driver

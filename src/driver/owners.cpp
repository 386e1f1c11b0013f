#include "driver/owners.hpp"

#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>

namespace samebits::driver {
namespace {

// dladdr would search the file's symbols too, which takes a millisecond in a large library.
std::string_view file_holding(const void* address) {
  struct search {
    std::uintptr_t address;
    std::string_view file;
  } wanted{reinterpret_cast<std::uintptr_t>(address), {}};
  dl_iterate_phdr(
      [](dl_phdr_info* file, std::size_t, void* data) {
        auto& found = *static_cast<search*>(data);
        for (const ElfW(Phdr) & segment : std::span(file->dlpi_phdr, file->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD ||
              found.address - (file->dlpi_addr + segment.p_vaddr) >= segment.p_memsz)
            continue;
          found.file = *file->dlpi_name != '\0' ? file->dlpi_name : program_invocation_name;
          return 1;
        }
        return 0;
      },
      &wanted);
  return wanted.file;
}

std::string_view without_folder(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

std::string_view calling_file() {
  std::array<void*, 24> frames{};
  const std::string_view ours = file_holding(reinterpret_cast<const void*>(&calling_file));
  for (void* frame : std::span(frames.data(), backtrace(frames.data(), frames.size()))) {
    const std::string_view file = file_holding(frame);
    if (!file.empty() && file != ours &&
        !starts_with_any(without_folder(file), {"libcudart", "libasan", "libtsan"}))
      return file;
  }
  return "an unknown library";
}

}  // namespace

owner owner_of(const void* image) {
  std::string_view path = file_holding(image);
  if (path.empty()) path = calling_file();
  owner found{owner::kind::other, std::string(without_folder(path))};
  if (starts_with_any(found.file,
                      {"libcublas", "libcudnn", "libcudss", "libcufft", "libcufile", "libcupti", "libcurand",
                       "libcusolver", "libcusparse", "libcutensor", "libnccl", "libnpp", "libnvidia",
                       "libnvinfer", "libnvjpeg", "libnvoptix", "libnvshmem"})) {
    found.is = owner::kind::nvidia;
  } else if (path.find("/samebits/_core.") != std::string_view::npos) {
    found.is = owner::kind::samebits;
  } else if (starts_with_any(found.file, {"libtorch_cuda", "libc10_cuda", "libtorch_nvshmem"})) {
    found.is = owner::kind::pytorch;
  } else if (const std::size_t package = path.rfind("/torchvision/"); package != std::string_view::npos) {
    found = {owner::kind::pytorch, std::string(path.substr(package + 1))};
  }
  return found;
}

}  // namespace samebits::driver

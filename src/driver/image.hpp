// A module's image, kept so that a kernel's PTX can be found when the kernel is first launched.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "driver/fat_binary.hpp"
#include "driver/owners.hpp"
#include "driver/registry.hpp"
#include "ptx/examine.hpp"

namespace samebits::driver {

// A kernel as the driver has loaded it.
struct loaded_kernel {
  std::string name;
  int ptx_architecture = 0;
  int binary_architecture = 0;
};

class image {
 public:
  // The program may free what it passed as soon as the driver has loaded it, so this takes a copy where
  // needed.
  image(owner from, const void* start);
  image(owner from, std::string bytes) : owner_(std::move(from)), copy_(std::move(bytes)) {}

  const owner& from() const { return owner_; }

  // Nothing if the image has no PTX for the kernel. Throws if it cannot be read.
  std::optional<ptx::examined_kernel> examine(const loaded_kernel& kernel, ptx::purpose use, ptx::gpu device,
                                              const std::string& cache_folder);

 private:
  struct opened_part {
    std::size_t hash = 0;
    bool is_read = false;
    std::string cubin_bytes;
    std::list<ptx::module> modules;
  };

  void read(const image_part& part, opened_part& opened);

  owner owner_;
  const void* wrapper_ = nullptr;
  std::string copy_;
  std::optional<std::vector<image_part>> parts_;
  std::map<const image_part*, opened_part> opened_;
};

// Which image each of the driver's modules and libraries was loaded from.
using loaded_images = registry<const void*, std::shared_ptr<image>>;

}  // namespace samebits::driver

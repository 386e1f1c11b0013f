#include "driver/counters.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>

#include "driver/real.hpp"
#include "driver/settings.hpp"

namespace samebits::driver {
namespace {

// 64 KiB, which is a whole number of pages everywhere.
constexpr std::size_t cells_in_file = 1 << 13;

// As a string of JSON. A terminal obeys nothing in it.
std::string quoted(const std::string& text) {
  if (text.empty()) return "null";
  std::string written = "\"";
  for (const char letter : text) {
    char escape[8];
    std::snprintf(escape, sizeof escape, "\\u%04x", letter);
    written += (letter >= 0 && letter < ' ') || letter == '"' || letter == '\\' ? std::string(escape)
                                                                                : std::string(1, letter);
  }
  return written + '"';
}

// If this fails, the command has ended and taken its folder with it.
void append(const std::string& path, const std::string& text) {
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return;
  if (write(file, text.data(), text.size()) != std::ssize(text))
    std::perror("samebits: the report is incomplete");
  close(file);
}

}  // namespace

cell* counters::take(std::size_t count) {
  const std::lock_guard lock(lock_);
  if (files_.empty() || files_.back().length - files_.back().taken < count) {
    const std::size_t bytes = detail::round_up(count, cells_in_file) * sizeof(cell);
    std::string path = the_settings().counts_folder + "/counts-XXXXXX";
    const int opened = the_settings().counts_folder.empty() ? -1 : mkostemp(path.data(), O_CLOEXEC);
    // Without a file the kernels are still made exact, and only the counts are lost.
    const bool has_file = opened >= 0 && posix_fallocate(opened, 0, static_cast<off_t>(bytes)) == 0;
    if (opened >= 0 && !has_file)
      std::fputs("samebits: the report is incomplete, since its folder is full\n", stderr);
    void* const cells = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                             has_file ? MAP_SHARED : MAP_SHARED | MAP_ANONYMOUS, has_file ? opened : -1, 0);
    if (opened >= 0) close(opened);
    if (cells == MAP_FAILED) throw std::bad_alloc();
    files_.push_back({has_file ? path : "", static_cast<cell*>(cells), bytes / sizeof(cell)});
  }
  file& last = files_.back();
  last.taken += count;
  return last.cells + last.taken - count;
}

counters::file& counters::file_of(const cell* counter) {
  return *std::ranges::find_if(
      files_, [&](const file& one) { return counter >= one.cells && counter < one.cells + one.length; });
}

void counters::explain(const cell* counter, const meaning& what) {
  const std::lock_guard lock(lock_);
  const file& holder = file_of(counter);
  if (holder.path.empty()) return;
  append(holder.path + ".meanings",
         ptx::joined("{\"cell\": ", counter - holder.cells, ", \"name\": ", quoted(what.name),
                     ", \"result\": ", quoted(what.result ? what.result : ""),
                     ", \"line\": ", quoted(what.line), ", \"reason\": ", quoted(what.reason),
                     ", \"calls\": ", what.calls, ", \"lost\": ", what.lost, "}\n"));
}

cell* counters::take_for(const meaning& what) {
  cell* const counter = take(1);
  explain(counter, what);
  return counter;
}

CUdeviceptr counters::address_on_gpu(const cell* counter) {
  const std::lock_guard lock(lock_);
  file& holder = file_of(counter);
  if (holder.on_gpu == 0) {
    require(SAMEBITS_REAL(cuMemHostRegister)(holder.cells, holder.length * sizeof(cell),
                                             CU_MEMHOSTREGISTER_DEVICEMAP));
    require(SAMEBITS_REAL(cuMemHostGetDevicePointer)(&holder.on_gpu, holder.cells, 0));
  }
  return holder.on_gpu + (counter - holder.cells) * sizeof(cell);
}

void report_refusal(const meaning& what) {
  if (!the_settings().counts_folder.empty()) append(the_settings().counts_folder + "/refused", "");
  const std::string where = what.line.empty() ? "" : " at " + quoted(what.line);
  std::fprintf(stderr, "samebits: --strict does not allow %s%s. %s\n", quoted(what.name).c_str(),
               where.c_str(), what.reason.c_str());
}

}  // namespace samebits::driver

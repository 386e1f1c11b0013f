#include "harness.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <iostream>
#include <regex>
#include <utility>

#include "api/engine.hpp"

namespace bench {
namespace {

double device_milliseconds(const work& timed) {
  static const auto events = [] {
    std::array<cudaEvent_t, 2> made{};
    for (cudaEvent_t& event : made) check(cudaEventCreate(&event));
    return made;
  }();
  check(cudaEventRecord(events[0]));
  timed();
  check(cudaEventRecord(events[1]));
  check(cudaEventSynchronize(events[1]));
  float elapsed = 0;
  check(cudaEventElapsedTime(&elapsed, events[0], events[1]));
  return elapsed;
}

double loop_milliseconds(const work& timed, int calls, bool waits) {
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) timed();
  if (waits) check(cudaStreamSynchronize(nullptr));
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / calls;
}

}  // namespace

void check(cudaError_t status) {
  if (status != cudaSuccess) throw samebits::device_error(cudaGetErrorString(status));
}

bool session::wants(const bench_case& what) const {
  return std::regex_search(what.label + " " + std::string(what.keys ? name_of(*what.keys) : ""),
                           std::regex(only));
}

double session::milliseconds(const work& timed) const {
  int calls = 1;
  const auto time_once = [&](const work& call) {
    return to_result || in_loop ? loop_milliseconds(call, calls, true) : device_milliseconds(call);
  };
  const double warm_up = time_once(timed);
  check(cudaGetLastError());
  if (once) return warm_up;
  if (in_loop) calls = static_cast<int>(std::clamp(4 / time_once(timed), 2.0, 200.0));
  // Contended atomics take a tenth of a second and barely vary, so slow work is repeated less.
  std::vector<double> times{time_once(timed)};
  const auto repeats = static_cast<std::size_t>(std::clamp(20 / (calls * times[0]), 1.0, 201.0)) | 1;
  while (times.size() < repeats) times.push_back(time_once(timed));
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double session::milliseconds_to_queue(const work& timed) const {
  const double queued = loop_milliseconds(timed, once ? 1 : 50, false);
  gpu.wait();
  return queued;
}

samebits::context session::forcing(strategy method) const {
  samebits::context forced = samebits::context::cuda();
  forced._engine().request.forced = method;
  return forced;
}

measurement session::measure(const bench_case& what, const our_call& ours, const samebits::buffer& out,
                             strategy other, const std::map<std::string, work>& peers) const {
  measurement measured{what};
  for (const auto& [name, peer] : peers) {
    if (peer) measured.peers_ms[name] = milliseconds(peer);
  }
  check(cudaMemsetAsync(out.data(), 0xab, out.size() * size_of(out.type())));
  measured.ours_ms = milliseconds([&] { ours(gpu, out); });
  gpu.wait();
  const samebits::buffer expected = array(out.type(), out.shape());
  const samebits::context second = forcing(other);
  ours(second, expected);
  second.wait();
  measured.correct = same_bytes(out, expected);
  return measured;
}

void report(const measurement& measured, const std::string& bar, std::optional<double> limit_ms) {
  const bench_case& what = measured.what;
  std::cout << R"({"row":")" << what.row << R"(","case":")" << what.label << R"(","keys":")"
            << (what.keys ? name_of(*what.keys) : "") << R"(","bins":)" << what.bins << R"(,"elements":)"
            << what.elements << R"(,"ours_ms":)" << measured.ours_ms << R"(,"peers_ms":{)";
  const char* separator = "";
  for (const auto& [name, time] : measured.peers_ms)
    std::cout << std::exchange(separator, ",") << '"' << name << "\":" << time;
  std::cout << '}';
  if (measured.host_ms) std::cout << R"(,"host_ms":)" << *measured.host_ms;
  if (measured.launches) std::cout << R"(,"launches":)" << *measured.launches;
  std::cout << R"(,"limit_ms":)" << (limit_ms ? std::to_string(*limit_ms) : "null") << R"(,"bar":")" << bar
            << R"(","correct":)" << std::boolalpha << measured.correct << "}\n"
            << std::flush;
}

std::string count_text(std::int64_t count) {
  const auto number = static_cast<std::uint64_t>(count);
  return count >= 65536 && std::has_single_bit(number) ? "2^" + std::to_string(std::countr_zero(number))
                                                       : std::to_string(count);
}

}  // namespace bench

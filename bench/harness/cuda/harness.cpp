#include "harness.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <iostream>
#include <regex>
#include <sstream>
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

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

void check(cudaError_t status) {
  if (status != cudaSuccess) throw samebits::device_error(cudaGetErrorString(status));
}

bar measurement::within(double factor, std::initializer_list<const char*> peers, double plus_us) const {
  bar tightest;
  for (const char* name : peers) {
    if (!peers_ms.contains(name)) continue;
    std::ostringstream words;
    words.precision(3);
    words << factor << " x " << name;
    if (plus_us != 0) words << " + " << plus_us << " us";
    const double limit_ms = factor * peers_ms.at(name) + plus_us / 1000;
    if (std::isnan(tightest.limit_ms) || limit_ms < tightest.limit_ms) tightest = {limit_ms, words.str()};
  }
  return tightest;
}

bar measurement::within_or_read(double factor, std::initializer_list<const char*> peers) const {
  return std::ranges::max(within(factor, peers), within(1.05, {"read"}), {}, &bar::limit_ms);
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
  return median(times);
}

double session::milliseconds_to_queue(const work& timed) const {
  const double queued = loop_milliseconds(timed, once ? 1 : 50, false);
  gpu.wait();
  return queued;
}

context session::forcing(strategy method) const {
  context forced = context::cuda();
  forced._engine().request.forced = method;
  return forced;
}

measurement session::measure(const bench_case& what, const our_call& ours, const buffer& out, strategy other,
                             const std::map<std::string, work>& peers) const {
  measurement measured{what};
  for (const auto& [name, peer] : peers) {
    if (peer && !alone) measured.peers_ms[name] = milliseconds(peer);
  }
  check(cudaMemsetAsync(out.data(), 0xab, out.size() * size_of(out.type())));
  measured.ours_ms = milliseconds([&] { ours(gpu, out); });
  gpu.wait();
  const buffer expected = array(out.type(), out.shape());
  const context second = forcing(other);
  ours(second, expected);
  second.wait();
  measured.correct = same_bytes(out, expected);
  return measured;
}

measurement session::in_turns(const bench_case& what, const work& ours, const char* name,
                              const work& peer) const {
  const bool is_slow = device_milliseconds(ours) + device_milliseconds(peer) > 10;
  std::vector<double> ours_ms, peer_ms;
  for (int round = 0; round < (once ? 1 : is_slow ? 3 : 21); ++round) {
    ours_ms.push_back(device_milliseconds(ours));
    peer_ms.push_back(device_milliseconds(peer));
  }
  check(cudaGetLastError());
  return {what, median(ours_ms), {{name, median(peer_ms)}}};
}

void session::report(const measurement& measured, const bar& held_to) const {
  const bench_case& what = measured.what;
  std::cout << R"({"benchmark":")" << benchmark << R"(","case":")" << what.label << R"(","keys":")"
            << (what.keys ? name_of(*what.keys) : "") << R"(","bins":)" << what.bins << R"(,"elements":)"
            << what.elements << R"(,"ours_ms":)" << measured.ours_ms << R"(,"peers_ms":{)";
  const char* separator = "";
  for (const auto& [name, time] : measured.peers_ms)
    std::cout << std::exchange(separator, ",") << '"' << name << "\":" << time;
  std::cout << '}';
  if (measured.host_ms) std::cout << R"(,"host_ms":)" << *measured.host_ms;
  if (measured.launches) std::cout << R"(,"launches":)" << *measured.launches;
  if (!std::isnan(held_to.limit_ms))
    std::cout << R"(,"limit_ms":)" << held_to.limit_ms << R"(,"bar":")" << held_to.words << '"';
  std::cout << R"(,"correct":)" << std::boolalpha << measured.correct << "}\n" << std::flush;
}

std::string count_text(std::int64_t count) {
  const auto number = static_cast<std::uint64_t>(count);
  return count >= 65536 && std::has_single_bit(number) ? "2^" + std::to_string(std::countr_zero(number))
                                                       : std::to_string(count);
}

std::map<std::string, void (*)(session)>& benchmarks() {
  static std::map<std::string, void (*)(session)> all;
  return all;
}

}  // namespace bench

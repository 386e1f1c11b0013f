#include "cpu/runtime/threads.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/float_mode.hpp"
#include "core/plans/cpu_tuning.hpp"
#include "cpu/runtime/cpu_limit.hpp"
#include "cpu/runtime/memory.hpp"
#include "samebits/error.hpp"

namespace samebits::detail::cpu {
namespace {

using std::int64_t;

constexpr int most_threads = 1024;

// The cores that the calling thread may run on. None, where the system does not say.
class affinity {
 public:
#ifdef __linux__
  affinity() { sched_getaffinity(0, sizeof(cores_), &cores_); }
  int count() const { return CPU_COUNT(&cores_); }
  void follow(const affinity& other) {
    if (CPU_EQUAL(&cores_, &other.cores_)) return;
    cores_ = other.cores_;
    sched_setaffinity(0, sizeof(cores_), &cores_);
  }

 private:
  cpu_set_t cores_{};
#else
  int count() const { return 0; }
  void follow(const affinity& /*other*/) {}
#endif
};

template <class Condition>
void wait_briefly_for(const Condition& holds) {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::microseconds(cpu_tuned.waiting_microseconds);
  while (!holds() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

// Consecutive pieces, which one worker starts on. Workers that keep apart do not fault in the same pages.
struct alignas(cache_line) share {
  std::atomic<int64_t> next = 0;
  int64_t end = 0;
};

struct shared_work {
  piece_function function;
  const void* closure;
  int threads;
  std::vector<share> shares;
  affinity cores{};
  std::atomic<bool> failed = false;
  std::exception_ptr failure = nullptr;
  // These two change under the pool's lock.
  int joined = 1;
  std::atomic<int> helping = 0;

  void take_pieces(int worker) {
    try {
      for (std::size_t turn = 0; turn < shares.size(); ++turn) {
        share& from = shares[(worker + turn) % shares.size()];
        for (int64_t piece = from.next++; piece < from.end && !failed; piece = from.next++)
          function(closure, worker, piece);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
};

class pool {
 public:
  void run(shared_work& work) {
    offer(work);
    work.take_pieces(0);
    withdraw(work);
    const auto is_done = [&] { return work.helping == 0; };
    wait_briefly_for(is_done);
    std::unique_lock lock(mutex_);
    helper_left_.wait(lock, is_done);
  }

 private:
  void offer(shared_work& work) {
    {
      const std::lock_guard lock(mutex_);
      try {
        for (; helpers_ < work.threads - 1; ++helpers_) std::thread([this] { help(); }).detach();
      } catch (const std::system_error&) {
        // The system allows no more threads, so those that exist share the work.
        work.threads = helpers_ + 1;
      }
      if (work.threads == 1) return;
      open_.push_back(&work);
      has_open_ = true;
    }
    for (int helper = 1; helper < work.threads; ++helper) work_offered_.notify_one();
  }

  void withdraw(shared_work& work) {
    const std::lock_guard lock(mutex_);
    close(work);
  }

  void close(shared_work& work) {
    std::erase(open_, &work);
    has_open_ = !open_.empty();
  }

  [[noreturn]] void help() {
    const default_float_mode mode;
    affinity cores;
    while (true) {
      wait_briefly_for([&] { return has_open_.load(); });
      std::unique_lock lock(mutex_);
      work_offered_.wait(lock, [&] { return !open_.empty(); });
      shared_work& work = *open_.front();
      const int worker = work.joined++;
      ++work.helping;
      if (work.joined >= work.threads) close(work);
      lock.unlock();

      cores.follow(work.cores);
      work.take_pieces(worker);

      lock.lock();
      if (--work.helping == 0) helper_left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable work_offered_;
  std::condition_variable helper_left_;
  std::vector<shared_work*> open_;
  std::atomic<bool> has_open_ = false;
  int helpers_ = 0;
};

// Never destroyed: its threads outlive main. A forked child has none of them, and the lock may be held for
// ever there, so it starts a pool of its own.
std::atomic<pool*> current_pool = nullptr;
[[maybe_unused]] const int forgets_pool_in_child =
    pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });

pool& the_pool() {
  pool* existing = current_pool;
  if (existing != nullptr) return *existing;
  auto fresh = std::make_unique<pool>();
  return current_pool.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
}

constexpr int not_yet_read = -1;
constexpr int as_many_as_cores = 0;
std::atomic<int> chosen_count = not_yet_read;
std::atomic<int> limit_in_cores = not_yet_read;

int usable_cores() {
  // No function-local static, whose guard a fork could leave locked.
  if (limit_in_cores == not_yet_read) limit_in_cores = cores_within_cpu_limit();
  int cores = affinity().count();
  if (cores == 0) cores = static_cast<int>(std::thread::hardware_concurrency());
  return limit_in_cores == 0 ? cores : std::min<int>(cores, limit_in_cores);
}

int count_from_environment() {
  const char* const setting = std::getenv("SAMEBITS_NUM_THREADS");
  const std::string_view text = setting != nullptr ? setting : "";
  if (text.empty()) return as_many_as_cores;
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc{} || end != text.data() + text.size() || count < 0) {
    throw value_error("SAMEBITS_NUM_THREADS is \"" + std::string(text) +
                      "\", but must be a number of threads, or 0 for one on each core");
  }
  return count;
}

}  // namespace

void set_thread_count(int count) { chosen_count = count == 0 ? not_yet_read : count; }

int thread_count(int64_t wanted) {
  int count = chosen_count;
  if (count == not_yet_read) {
    const int from_environment = count_from_environment();
    if (chosen_count.compare_exchange_strong(count, from_environment)) count = from_environment;
  }
  if (wanted <= 1) return 1;
  if (count == as_many_as_cores) count = usable_cores();
  return static_cast<int>(std::clamp<int64_t>(count, 1, std::min<int64_t>(wanted, most_threads)));
}

void share_pieces(int threads, int64_t pieces, piece_function function, const void* closure) {
  threads = static_cast<int>(std::min<int64_t>(threads, pieces));
  shared_work work{function, closure, threads, std::vector<share>(threads)};
  for (int worker = 0; worker < threads; ++worker) {
    work.shares[worker].next = pieces * worker / threads;
    work.shares[worker].end = pieces * (worker + 1) / threads;
  }
  the_pool().run(work);
  if (work.failure) std::rethrow_exception(work.failure);
}

}  // namespace samebits::detail::cpu

#include "bulk/backend.hpp"

#include <cstdlib>

#include "api/engine.hpp"
#include "core/plans/gpu_plan.hpp"
#include "plan/gpu/tuning.hpp"

namespace samebits::test {

context backend::open(CUstream_st* stream) const {
  context where = cuda ? context::cuda(stream) : context::cpu();
  where._engine().request.forced = forced;
  if (shared_kib != 0) {
    detail::gpu_facts& facts = *where._engine().facts();
    facts.shared_bytes = std::min(facts.shared_bytes, shared_kib * 1024);
    facts.multiprocessors = std::min(facts.multiprocessors, 40);
    facts.fast_float64 = false;
    facts.has_clusters &= shared_kib != 64;
    // Then jobs of a test's size take several passes, pieces and runs of keys too.
    facts.cache_bytes = shared_kib << 12;
    detail::gpu_tuning& tuning = *where._engine().tuning();
    tuning.least_piece_slices = shared_kib;
    tuning.most_range_slices = shared_kib == 64 ? 0 : 2000;
    tuning.tile_slices = shared_kib == 64 ? 4096 : 32;
    tuning.staged_slices = 500;
    if (shared_kib != 64) tuning.direct_scalars = 0;
    tuning.table_slices = shared_kib == 64 ? 100 : 0;
    tuning.least_strays = shared_kib;
    tuning.gather_blocks_per_multiprocessor = 1;
    tuning.waves_before_key_runs = 1;
    tuning.tile_vectors = shared_kib == 64 ? 32 : 2;
  }
  return where;
}

std::ostream& operator<<(std::ostream& stream, const backend& which) {
  stream << (which.cuda ? "cuda_" : "cpu_") << name_of(which.forced);
  return which.shared_kib != 0 ? stream << "_" << which.shared_kib << "KiB" : stream;
}

std::vector<backend> backends_of(bool cuda) {
  std::vector<backend> found;
  for (const detail::strategy method : detail::all_strategies) {
    const bool is_gpus = method == detail::strategy::single_block || method == detail::strategy::direct ||
                         method == detail::strategy::chains;
    const bool is_cpus = method == detail::strategy::sparse_bins || method == detail::strategy::panels;
    if (cuda ? is_cpus : is_gpus) continue;
    found.push_back({cuda, method});
    if (cuda) found.insert(found.end(), {{cuda, method, 64}, {cuda, method, 99}});
  }
  return found;
}

std::vector<backend> every_backend() {
  std::vector<backend> found = backends_of(false);
  for (const backend& which : backends_of(true)) found.push_back(which);
  return found;
}

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

testing::AssertionResult has_text(const std::string& message, const std::string& part) {
  if (message.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << message << "\" lacks \"" << part << '"';
}

void BackendTest::SetUp() {
  if (GetParam().cuda && cuda_device_count() == 0) GTEST_SKIP() << "no GPU";
  where = GetParam().open();
}

placed_array BackendTest::put(dtype type, const std::vector<long double>& values, const dims& shape) const {
  return put(array_of(type, values, shape));
}

placed_array BackendTest::blank(dtype type, const dims& shape) const {
  return put(host_array::blank(type, shape));
}

host_array BackendTest::reduced(reduction operation, const array_view& x, std::optional<dtype> type) const {
  const placed_array out = blank(type.value_or(result_type(operation, x.type())), {1});
  reduce(where, operation, x, out);
  return out.read();
}

host_array BackendTest::scattered(const array_view& values, const std::vector<long double>& index,
                                  int64_t size, const scatter_options& options) const {
  const placed_array out = blank(result_type(options.reduce, values.type()), {size});
  scatter(where, values, put(i32, index), out, options);
  return out.read();
}

}  // namespace samebits::test

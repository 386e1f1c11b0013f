#include "driver/copies.hpp"

#include "driver/shared_library.hpp"

namespace samebits::driver {
namespace {

// Enough for the usual path of an add. With more, the assembler spends them on the rare paths, and fewer
// warps run.
constexpr int registers_for_adds = 16;

// For PTX that uses instructions newer than the driver. Whoever compiled it has usually loaded this library.
std::string assembled_by_nvjitlink(const std::string& text, std::string_view target) {
  using handle = struct nvJitLink*;
  const std::initializer_list<const char*> library{"libnvJitLink.so.13", "libnvJitLink.so.12"};
  constexpr int ptx_input = 2;
  const std::string option = ptx::joined("-arch=", target);
  const char* options[] = {option.c_str()};
  handle linker = nullptr;
  std::size_t bytes = 0;
  std::string cubin;
  if (function_in<int(handle*, std::uint32_t, const char**)>(library, "nvJitLinkCreate")(&linker, 1,
                                                                                         options) == 0 &&
      function_in<int(handle, int, const void*, std::size_t, const char*)>(library, "nvJitLinkAddData")(
          linker, ptx_input, text.c_str(), text.size() + 1, "samebits") == 0 &&
      function_in<int(handle)>(library, "nvJitLinkComplete")(linker) == 0 &&
      function_in<int(handle, std::size_t*)>(library, "nvJitLinkGetLinkedCubinSize")(linker, &bytes) == 0) {
    cubin.resize(bytes);
    function_in<int(handle, void*)>(library, "nvJitLinkGetLinkedCubin")(linker, cubin.data());
  }
  if (linker != nullptr) function_in<int(handle*)>(library, "nvJitLinkDestroy")(&linker);
  if (cubin.empty()) throw std::runtime_error("its PTX is newer than the driver and than nvJitLink");
  return cubin;
}

int blocks_per_multiprocessor(CUfunction function, std::uint64_t threads, unsigned shared_bytes) {
  int blocks = 0;
  SAMEBITS_REAL(cuOccupancyMaxActiveBlocksPerMultiprocessor)
  (&blocks, function, static_cast<int>(threads), shared_bytes);
  return blocks;
}

}  // namespace

int attribute_of(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  SAMEBITS_REAL(cuFuncGetAttribute)(&value, which, function);
  return value;
}

copies::copies(context& owner, CUfunction original, const ptx::examined_kernel& examined)
    : owner_(owner), original_(original), examined_(examined) {
  CUmodule module = nullptr;
  require(SAMEBITS_REAL(cuFuncGetModule)(&module, original));
  for (const std::string& name : examined.variables) {
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    if (SAMEBITS_REAL(cuModuleGetGlobal)(&address, &bytes, module, name.c_str()) != CUDA_SUCCESS) {
      throw std::runtime_error("the driver does not give the address of its variable " + name);
    }
    variables_.push_back({address, address, bytes});
  }
  roomy_ = compile(registers_for_adds);
}

compiled_copy copies::compile(int extra_registers) {
  // Registers are handed out in eights, and up to 32 cost nothing.
  const int limit =
      detail::round_up(attribute_of(original_, CU_FUNC_ATTRIBUTE_NUM_REGS) + extra_registers, 8);
  const std::string text = ptx::with_register_limit(examined_.copy, std::clamp(limit, 32, 255));
  compiled_copy copy;
  char log[256] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};
  if (const CUresult status =
          SAMEBITS_REAL(cuModuleLoadDataEx)(&copy.module, text.c_str(), 2, options, values);
      status != CUDA_SUCCESS) {
    if (examined_.ptx_version <= owner_.gpu().ptx_version) {
      throw std::runtime_error(*log == '\0' ? driver_error(status).what()
                                            : std::string(log, std::strcspn(log, "\n")));
    }
    const std::size_t target = text.find("sm_");
    const bool is_specific = text[text.find('\n', target) - 1] > '9';
    const std::string cubin =
        assembled_by_nvjitlink(ptx::with_version(text, examined_.ptx_version),
                               ptx::joined("sm_", owner_.gpu().architecture, is_specific ? "a" : ""));
    require(SAMEBITS_REAL(cuModuleLoadData)(&copy.module, cubin.data()));
  }
  const char* name = nullptr;
  require(SAMEBITS_REAL(cuFuncGetName)(&name, original_));
  require(SAMEBITS_REAL(cuModuleGetFunction)(&copy.function, copy.module, name));
  if (!examined_.counted.empty())
    require(SAMEBITS_REAL(cuModuleGetGlobal)(&copy.counts, nullptr, copy.module, "samebits_counts"));
  if (!variables_.empty()) {
    std::vector<std::uint64_t> addresses;
    for (const ptx::pointer& one : variables_) addresses.push_back(one.address);
    CUdeviceptr table = 0;
    require(SAMEBITS_REAL(cuModuleGetGlobal)(&table, nullptr, copy.module, "samebits_variables"));
    require(SAMEBITS_REAL(cuMemcpyHtoDAsync)(table, addresses.data(), addresses.size() * sizeof addresses[0],
                                             owner_.shop().stream));
    require(SAMEBITS_REAL(cuStreamSynchronize)(owner_.shop().stream));
  }
  return copy;
}

unsigned copies::shared_bytes(unsigned original) const {
  return examined_.shared_formats == 0 ? original : detail::round_up(original, 16U) + ptx::block_state_bytes;
}

bool copies::fits(const compiled_copy& copy, const launch_shape& shape) {
  // The program may change these between launches.
  for (const CUfunction_attribute which :
       {CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH}) {
    const int value = attribute_of(original_, which);
    if (value != attribute_of(copy.function, which))
      SAMEBITS_REAL(cuFuncSetAttribute)(copy.function, which, value);
  }
  const auto shared = static_cast<int>(shared_bytes(shape.shared_bytes));
  constexpr CUfunction_attribute most_shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  if (shape.block_threads() >
          static_cast<unsigned>(attribute_of(copy.function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)) ||
      shape.shared_bytes > static_cast<unsigned>(attribute_of(original_, most_shared)) ||
      (shared > attribute_of(copy.function, most_shared) &&
       SAMEBITS_REAL(cuFuncSetAttribute)(copy.function, most_shared, shared) != CUDA_SUCCESS)) {
    return false;
  }
  if (blocks_per_multiprocessor(copy.function, shape.block_threads(), shared) == 0) return false;
  const bool waits = shape.is_cooperative || examined_.may_wait;
  if (!waits && examined_.shared_formats == 0) return true;

  // Blocks that wait for each other must all run at once, as they did before.
  const auto at_once = [&](CUfunction function, unsigned bytes) {
    return std::min<std::uint64_t>(
        shape.blocks(),
        owner_.multiprocessors() * blocks_per_multiprocessor(function, shape.block_threads(), bytes));
  };
  const std::uint64_t resident = at_once(copy.function, shared);
  const std::uint64_t block_bytes = attribute_of(copy.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) + shared;
  resident_shared_bytes_ = 2 * resident * (block_bytes + ptx::plane_bytes);
  return !waits || resident >= at_once(original_, shape.shared_bytes);
}

const compiled_copy* copies::fitting(const launch_shape& shape) {
  if (last_fit_ != nullptr && shape == last_shape_) return last_fit_;
  last_shape_ = shape;
  last_fit_ = nullptr;
  if (fits(roomy_, shape)) return last_fit_ = &roomy_;
  if (tight_.function == nullptr) tight_ = compile(0);
  return last_fit_ = fits(tight_, shape) ? &tight_ : nullptr;
}

}  // namespace samebits::driver

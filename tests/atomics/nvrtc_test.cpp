// The kernel headers under NVRTC, which needs no GPU.
#include <elf.h>
#include <gtest/gtest.h>
#include <nvrtc.h>

#include <cstring>
#include <string>
#include <vector>

namespace samebits::test {
namespace {

struct compiled {
  bool succeeded;
  std::string log;
  std::string cubin;
};

// With no path to the toolkit's headers unless the options give one.
compiled compile(const std::string& source, std::vector<const char*> options) {
  options.insert(options.end(),
                 {"-I" SAMEBITS_SOURCE_DIR "/include", "-I" SAMEBITS_SOURCE_DIR "/tests/atomics"});
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  compiled result{
      nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) == NVRTC_SUCCESS,
      {},
      {}};
  std::size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  result.log.resize(size - 1);
  nvrtcGetProgramLog(program, result.log.data());
  if (result.succeeded && nvrtcGetCUBINSize(program, &size) == NVRTC_SUCCESS) {
    result.cubin.resize(size);
    nvrtcGetCUBIN(program, result.cubin.data());
  }
  nvrtcDestroyProgram(&program);
  return result;
}

void expect_clean_build(const std::vector<const char*>& options) {
  const compiled result = compile(
      "#include <every_call.cuh>\n__global__ void use(targets* all) { use_everything(all); }", options);
  EXPECT_TRUE(result.succeeded);
  EXPECT_EQ(result.log, "");
}

template <class T>
T read_at(const std::string& bytes, std::size_t offset) {
  T value;
  std::memcpy(&value, &bytes.at(offset), sizeof value);
  return value;
}

// An instruction has 16 bytes. The count includes the padding at the end.
std::size_t instructions_in(const std::string& cubin) {
  const auto file = read_at<Elf64_Ehdr>(cubin, 0);
  std::size_t bytes = 0;
  for (std::size_t number = 0; number < file.e_shnum; ++number) {
    const auto section = read_at<Elf64_Shdr>(cubin, file.e_shoff + number * file.e_shentsize);
    if ((section.sh_flags & SHF_EXECINSTR) != 0) bytes += section.sh_size;
  }
  return bytes / 16;
}

// Each thread adds to `width` neighbouring targets.
compiled scatter_into(const std::string& target, int width) {
  const std::string definitions =
      "using target = " + target + "; constexpr int width = " + std::to_string(width) + ";";
  return compile("#include <samebits/exact.hpp>\n" + definitions + R"(
  __global__ void scatter(target* totals, int* keys, float* x, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    target* const row = totals + width * keys[i];
    const float value = x[i];
    #pragma unroll
    for (int column = 0; column < width; ++column) samebits::atomic_add(row + column, value * (column + 1));
  })",
                 {"-std=c++17", "-arch=sm_90", "--ptxas-options=-v"});
}

void expect_exact_adds_within(int adds, std::size_t instructions_each) {
  const compiled plain = scatter_into("float", adds);
  const compiled exact = scatter_into("samebits::exact<float>", adds);
  ASSERT_TRUE(plain.succeeded && exact.succeeded) << plain.log << exact.log;
  EXPECT_LE(instructions_in(exact.cubin) - instructions_in(plain.cubin), adds * instructions_each);
  EXPECT_NE(exact.log.find(" 0 bytes stack frame"), std::string::npos) << exact.log;
}

TEST(Nvrtc, CompilesForTheOldestGpuWithNoOtherHeader) { expect_clean_build({"-std=c++17", "-arch=sm_75"}); }

TEST(Nvrtc, CompilesWithCudasHalfTypesAndFastMath) {
  expect_clean_build({"-std=c++17", "-arch=sm_90", "--use_fast_math", "-I" SAMEBITS_CUDA_INCLUDE_DIR});
}

TEST(Nvrtc, AnExactAddIsShortAndNeedsNoStack) { expect_exact_adds_within(1, 165); }

TEST(Nvrtc, NineExactAddsShareTheirCode) { expect_exact_adds_within(9, 60); }

}  // namespace
}  // namespace samebits::test

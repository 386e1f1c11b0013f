#include "torch_abi.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <typeindex>
#include <vector>

namespace samebits::python::torch {
namespace {

// c10::IValue::Tag.
enum tag : std::uint8_t {
  tensor_tag = 1,
  double_tag = 3,
  int_tag = 5,
  bool_tag = 10,
  string_tag = 12,
  list_tag = 14
};

// c10::DeviceType.
constexpr std::int32_t cpu = 0;
constexpr std::int32_t cuda = 1;

// An object that counts its references starts with its virtual table and the counts.
template <class Contents>
struct counted {
  void* virtual_table;
  std::uint64_t counts;
  Contents contents;
};

// Types with a destructor are passed by address, so these need only be as large as PyTorch's, or larger.
struct whole_kernel {
  kernel start;
  std::array<void*, 8> rest{};
  ~whole_kernel() {}  // NOLINT(modernize-use-equals-default): that would make it trivial
};

struct registration {
  std::array<void*, 8> undo;
  ~registration() {}  // NOLINT(modernize-use-equals-default)
};

struct operator_name {
  std::string name;
  std::string overload;
};

// A handle is the address of an at::Tensor, which is how a boxed tensor starts. A result of 0 means success.
template <class Result>
using getter = std::int32_t (*)(const void* handle, Result* result);

struct {
  getter<bool> is_defined;
  getter<std::int64_t> rank;
  getter<std::int64_t*> sizes;
  getter<std::int64_t*> strides;
  getter<std::int32_t> type;
  getter<std::int32_t> device_type;
  getter<std::int32_t> device_index;
  getter<void*> data;
  getter<void*> clone;
  std::int32_t (*empty)(std::int64_t rank, const std::int64_t* sizes, const std::int64_t* strides,
                        std::int32_t type, std::int32_t device_type, std::int32_t device_index,
                        void** handle);
  std::int32_t (*destroy)(void* handle);
  std::int32_t (*current_stream)(std::int32_t device, void** stream);
  // These three are null without CUDA, and in a release that lacks them.
  std::int32_t (*current_device)(std::int32_t* device);
  std::int32_t (*allocate)(std::uint64_t bytes, void** memory);
  std::int32_t (*deallocate)(void* memory);
  void* (*dispatcher)();
  registration (*register_kernel)(void* dispatcher, operator_name name, std::optional<std::uint16_t> key,
                                  whole_kernel kernel, std::optional<std::type_index> signature,
                                  std::unique_ptr<int> schema, std::string origin);
  // PyTorch's number for each of ours.
  std::vector<std::pair<dtype, std::int32_t>> types;
} api;

template <class Function>
void find(void* library, const std::string& name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name.c_str()));
  if (function == nullptr) throw std::runtime_error("this PyTorch has no " + name);
}

class tensor_allocator final : public scratch_allocator {
 public:
  void* allocate(std::size_t bytes, int device, CUstream_st* /*stream*/) override {
    // Bare memory comes sooner than a tensor, but only from the current GPU.
    if (std::int32_t current = -1;
        api.allocate != nullptr && api.current_device(&current) == 0 && current == device) {
      void* memory = nullptr;
      if (api.allocate(bytes, &memory) != 0) throw memory_error("PyTorch is out of memory");
      return memory;
    }
    const value loan = value::empty(dtype::uint8, {static_cast<std::int64_t>(bytes)}, device);
    const std::optional<tensor_view> memory = loan.tensor();
    if (!memory) throw memory_error("PyTorch is out of memory");
    return loans_.emplace_back(memory->array.data(), loan).first;
  }

  void deallocate(void* memory, std::size_t /*bytes*/, int /*device*/,
                  CUstream_st* /*stream*/) noexcept override {
    const auto found = std::ranges::find(loans_, memory, &std::pair<void*, value>::first);
    if (found == loans_.end()) return static_cast<void>(api.deallocate(memory));
    found->second.release();
    loans_.erase(found);
  }

 private:
  std::vector<std::pair<void*, value>> loans_;
};

}  // namespace

void load(const std::string& folder) {
  const auto loaded = [&](const char* name) {
    return dlopen((folder + "/" + name).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  };
  void* const library = loaded("libtorch_cpu.so");
  if (library == nullptr) throw std::runtime_error("PyTorch has not loaded " + folder + "/libtorch_cpu.so");
  find(library, "aoti_torch_is_defined", api.is_defined);
  find(library, "aoti_torch_get_dim", api.rank);
  find(library, "aoti_torch_get_sizes", api.sizes);
  find(library, "aoti_torch_get_strides", api.strides);
  find(library, "aoti_torch_get_dtype", api.type);
  find(library, "aoti_torch_get_device_type", api.device_type);
  find(library, "aoti_torch_get_device_index", api.device_index);
  find(library, "aoti_torch_get_data_ptr", api.data);
  find(library, "aoti_torch_clone", api.clone);
  find(library, "aoti_torch_empty_strided", api.empty);
  find(library, "aoti_torch_delete_tensor_object", api.destroy);
  find(library, "_ZN3c1010Dispatcher13realSingletonEv", api.dispatcher);
  // The name spells out the parameters' types, so a release that changes them no longer has it.
  find(
      library,
      "_ZN3c1010Dispatcher12registerImplENS_12OperatorNameESt8optionalINS_11DispatchKeyEENS_14KernelFunctionE"
      "S2_INS_4impl12CppSignatureEESt10unique_ptrINS_14FunctionSchemaESt14default_deleteISA_EENSt7__cxx1112"
      "basic_stringIcSt11char_traitsIcESaIcEEE",
      api.register_kernel);
  if (void* const on_gpu = loaded("libtorch_cuda.so")) {
    find(on_gpu, "aoti_torch_get_current_cuda_stream", api.current_stream);
    if (dlsym(on_gpu, "aoti_torch_cuda_caching_allocator_raw_alloc") != nullptr) {
      find(library, "aoti_torch_get_current_device_index", api.current_device);
      find(on_gpu, "aoti_torch_cuda_caching_allocator_raw_delete", api.deallocate);
      find(on_gpu, "aoti_torch_cuda_caching_allocator_raw_alloc", api.allocate);
    }
  }
  api.types.clear();
  for (const dtype type : {dtype::float32, dtype::int64, dtype::bfloat16, dtype::float16, dtype::float64,
                           dtype::int32, dtype::boolean, dtype::uint8, dtype::int8, dtype::int16}) {
    std::int32_t (*number)() = nullptr;
    find(library, "aoti_torch_dtype_" + std::string(name_of(type)), number);
    api.types.emplace_back(type, number());
  }
}

std::optional<tensor_view> value::tensor() const {
  if (!is_tensor()) return std::nullopt;
  std::int32_t number = 0;
  api.type(this, &number);
  const auto type = std::ranges::find(api.types, number, &std::pair<dtype, std::int32_t>::second);
  if (type == api.types.end()) return std::nullopt;
  std::int64_t rank = 0;
  std::int64_t* sizes = nullptr;
  std::int64_t* strides = nullptr;
  std::int32_t device_type = cpu;
  std::int32_t device = -1;
  void* data = nullptr;
  const std::int32_t failed = api.rank(this, &rank) | api.sizes(this, &sizes) | api.strides(this, &strides) |
                              api.device_type(this, &device_type) | api.data(this, &data);
  if (failed != 0 || rank > max_rank || (device_type != cpu && device_type != cuda)) return std::nullopt;
  if (device_type == cuda) api.device_index(this, &device);

  const extents shape(std::span<const std::int64_t>(sizes, rank));
  extents byte_strides = shape;
  bool is_contiguous = true;
  std::int64_t step = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    byte_strides[axis] = strides[axis] * size_of(type->first);
    is_contiguous = is_contiguous && (shape[axis] == 1 || strides[axis] == step);
    step *= shape[axis];
  }
  return tensor_view{{data, type->first, shape, byte_strides}, device, is_contiguous};
}

std::optional<std::int64_t> value::integer() const {
  return tag_ == int_tag ? std::optional(integer_) : std::nullopt;
}

std::optional<double> value::number() const {
  if (tag_ == int_tag) return static_cast<double>(integer_);
  return tag_ == double_tag ? std::optional(number_) : std::nullopt;
}

bool value::is_tensor() const {
  bool is_defined = false;
  return tag_ == tensor_tag && api.is_defined(this, &is_defined) == 0 && is_defined;
}

bool value::is_true() const { return tag_ == bool_tag && (integer_ & 1) != 0; }

std::string_view value::text() const {
  if (tag_ != string_tag) return {};
  return static_cast<const counted<std::string>*>(object_)->contents;
}

std::span<const value> value::items() const {
  if (tag_ != list_tag) return {};
  const stack& list = static_cast<const counted<stack>*>(object_)->contents;
  return {list.begin, list.end};
}

value value::adopt(void* handle) {
  value tensor;
  tensor.object_ = *static_cast<void**>(handle);
  tensor.tag_ = tensor_tag;
  // The reference has moved, so only the handle's own memory is left to free.
  ::operator delete(handle);
  return tensor;
}

value value::clone() const {
  void* handle = nullptr;
  return api.clone(this, &handle) == 0 ? adopt(handle) : value{};
}

value value::empty(dtype type, const extents& shape, int device) {
  const extents strides = array_view(nullptr, dtype::uint8, shape).strides();
  const std::int32_t number =
      std::ranges::find(api.types, type, &std::pair<dtype, std::int32_t>::first)->second;
  void* handle = nullptr;
  const std::int32_t failed = api.empty(shape.size(), shape.begin(), strides.begin(), number,
                                        device < 0 ? cpu : cuda, device, &handle);
  return failed == 0 ? adopt(handle) : value{};
}

// Tensors, strings and lists count their references alike, and PyTorch itself drops them all by one routine.
void value::release() {
  if (tag_ == tensor_tag || tag_ == string_tag || tag_ == list_tag) api.destroy(new void*(object_));
  *this = {};
}

void register_kernel(const std::string& name, const std::string& overload, int key, boxed_function function) {
  api.register_kernel(api.dispatcher(), {name, overload}, static_cast<std::uint16_t>(key),
                      {{nullptr, function}}, std::nullopt, nullptr, "registered by samebits");
}

CUstream_st* current_stream(int device) {
  void* stream = nullptr;
  if (api.current_stream == nullptr || api.current_stream(device, &stream) != 0)
    throw device_error("PyTorch gave no stream");
  return static_cast<CUstream_st*>(stream);
}

std::shared_ptr<scratch_allocator> allocator() { return std::make_shared<tensor_allocator>(); }

}  // namespace samebits::python::torch

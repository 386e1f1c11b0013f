// Cells in a PyTorch extension: out[index[i]] += values[i], with the same bits in every run.
#include <ATen/Dispatch.h>
#include <ATen/ops/zeros.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

#include <samebits/exact.hpp>
#include <samebits/round_and_clear.hpp>

template <class T>
__global__ void add_to_cells(samebits::exact<T>* cells, int64_t size, const int64_t* index, const T* values,
                             int64_t n) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= n) return;
  CUDA_KERNEL_ASSERT(index[i] >= 0 && index[i] < size);
  samebits::atomic_add(cells + index[i], values[i]);
}

void add_at(at::Tensor& out, const at::Tensor& index, const at::Tensor& values) {
  for (const at::Tensor& each : {out, index, values})
    TORCH_CHECK(each.is_contiguous() && each.device() == out.device(), "needs contiguous tensors on one GPU");
  TORCH_CHECK(index.numel() == values.numel(), "needs one index for each value");
  const c10::cuda::CUDAGuard on_its_gpu(out.device());
  const cudaStream_t stream = c10::cuda::getCurrentCUDAStream();
  const int64_t size = out.numel();
  const int64_t n = values.numel();

  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, out.scalar_type(), "add_at", [&] {
    // 1 and 2. Allocate and zero, as bytes from PyTorch's allocator.
    using cell = samebits::exact<scalar_t>;
    const at::Tensor bytes = at::zeros({size, int64_t{sizeof(cell)}}, out.options().dtype(at::kByte));
    auto* const cells = static_cast<cell*>(bytes.data_ptr());
    // 3. Add.
    add_to_cells<<<n / 256 + 1, 256, 0, stream>>>(cells, size, index.const_data_ptr<int64_t>(),
                                                  values.const_data_ptr<scalar_t>(), n);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    // 4. Round, with the old values of `out` as one more term each.
    C10_CUDA_CHECK(samebits::round_and_clear(cells, out.mutable_data_ptr<scalar_t>(), size,
                                             {.accumulate = true, .stream = stream}));
  });
}

TORCH_LIBRARY(repeatable, library) {
  library.def("add_at(Tensor(a!) out, Tensor index, Tensor values) -> ()");
  library.impl("add_at", c10::kCUDA, add_at);
}

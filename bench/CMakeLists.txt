if(NOT SAMEBITS_LIBRARY OR NOT SAMEBITS_WITH_CUDA)
  return()
endif()

add_executable(samebits_bench
  harness/cuda/harness.cpp harness/cuda/inputs.cu harness/cuda/main.cpp harness/cuda/peers.cu
  atomics/built_ins.cu atomics/contention.cu bincount/gpu.cpp calls/gpu.cpp histogram/gpu.cpp
  scatter/everyday.cpp scatter/gpu.cpp scatter/racy_rows.cu sum/gpu.cpp sweeps/gpu.cpp)
find_package(CUDAToolkit REQUIRED)
target_link_libraries(samebits_bench PRIVATE samebits::samebits CUDA::cudart_static)
target_include_directories(samebits_bench PRIVATE . ${PROJECT_SOURCE_DIR}/src)
samebits_enable_warnings(samebits_bench)

add_executable(samebits_bench_unchanged run/unchanged.cu)

add_subdirectory(atomics)
if(NOT SAMEBITS_LIBRARY)
  return()
endif()

if(SAMEBITS_WITH_CUDA)
  add_executable(samebits_bench_gpu
    gpu/main.cpp gpu/everyday.cpp gpu/harness.cpp gpu/rows.cpp gpu/sweeps.cpp
    gpu/inputs.cu gpu/peers.cu gpu/racy_rows.cu)
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(samebits_bench_gpu PRIVATE samebits::samebits CUDA::cudart_static)
  target_include_directories(samebits_bench_gpu PRIVATE ${PROJECT_SOURCE_DIR}/src)
  samebits_enable_warnings(samebits_bench_gpu)
  add_executable(samebits_bench_unchanged unchanged.cu)
endif()

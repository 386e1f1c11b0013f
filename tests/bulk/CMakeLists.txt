set(sources
  allocator_test.cpp
  argument_errors_test.cpp
  data_errors_test.cpp
  every_call_test.cpp
  grouping_test.cpp
  hard_cases_test.cpp
  hard_scatters_test.cpp
  histogram_test.cpp
  listed_edges_test.cpp
  long_input_test.cpp
  products_test.cpp
  real_data_test.cpp
  round_test.cpp)
set(cuda_sources
  beside_capture_test.cpp
  cuda_runtime_test.cpp
  cuda_streams_test.cpp
  short_segments_test.cpp
  small_gpu_test.cpp
  soak_test.cpp)
add_executable(samebits_bulk_tests ${sources} arithmetic_test.cpp backend.cpp random_jobs_test.cpp)
target_link_libraries(samebits_bulk_tests PRIVATE samebits_test_support GTest::gtest_main Threads::Threads)
samebits_enable_warnings(samebits_bulk_tests)

# These only make calls, so optimising them would cost more time than it saves.
set_property(SOURCE ${sources} ${cuda_sources} backend.cpp random_jobs_test.cpp PROPERTY COMPILE_OPTIONS -O0)
set_property(SOURCE arithmetic_test.cpp PROPERTY COMPILE_OPTIONS -O1)
set_property(SOURCE real_data_test.cpp PROPERTY
  COMPILE_DEFINITIONS SAMEBITS_DATA_DIR="${PROJECT_SOURCE_DIR}/../shared/data")

# These call CUDA themselves. Without nvcc, only the emulator's program takes them.
find_package(CUDAToolkit QUIET)
add_library(samebits_bulk_cuda_checks OBJECT EXCLUDE_FROM_ALL ${cuda_sources})
target_include_directories(samebits_bulk_cuda_checks SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(samebits_bulk_cuda_checks PRIVATE samebits_test_support GTest::gtest)
target_link_options(samebits_bulk_cuda_checks INTERFACE LINKER:--wrap=cudaGetLastError)
samebits_enable_warnings(samebits_bulk_cuda_checks)
if(SAMEBITS_WITH_CUDA)
  target_link_libraries(samebits_bulk_tests PRIVATE samebits_bulk_cuda_checks CUDA::cudart_static)
endif()

samebits_add_device_tests(bulk samebits_bulk_tests)

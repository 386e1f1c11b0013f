add_executable(samebits_accumulator_tests
  ../bulk/backend.cpp
  accumulator_test.cpp
  file_test.cpp
  histogram_test.cpp)
target_link_libraries(samebits_accumulator_tests PRIVATE samebits_test_support GTest::gtest_main)
target_compile_definitions(samebits_accumulator_tests PRIVATE
  SAMEBITS_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/version-1")
# These only make calls, so optimising them would cost more time than it saves.
target_compile_options(samebits_accumulator_tests PRIVATE -O0)
samebits_enable_warnings(samebits_accumulator_tests)
samebits_add_device_tests(accumulator samebits_accumulator_tests)

add_executable(samebits_print_saved_files print_saved_files.cpp)
target_link_libraries(samebits_print_saved_files PRIVATE samebits::samebits)
target_compile_options(samebits_print_saved_files PRIVATE -O0)
samebits_enable_warnings(samebits_print_saved_files)

# Every build compiles the fuzz target. With -fsanitize=fuzzer-no-link among clang's flags it becomes a program.
add_library(samebits_fuzz_target OBJECT fuzz_saved_file.cpp)
target_link_libraries(samebits_fuzz_target PUBLIC samebits::samebits)
target_include_directories(samebits_fuzz_target PRIVATE ${PROJECT_SOURCE_DIR}/src)
samebits_enable_warnings(samebits_fuzz_target)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(samebits_fuzz_saved_file)
  target_link_libraries(samebits_fuzz_saved_file PRIVATE samebits_fuzz_target -fsanitize=fuzzer)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(NOT MPI_FOUND)
  add_test(NAME Mpi.IsNotInstalled COMMAND sh -c "exit 77")
  set_tests_properties(Mpi.IsNotInstalled PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

add_executable(samebits_mpi_tests mpi_test.cpp)
target_link_libraries(samebits_mpi_tests PRIVATE samebits_test_support GTest::gtest MPI::MPI_CXX)
target_compile_options(samebits_mpi_tests PRIVATE -O0)
samebits_enable_warnings(samebits_mpi_tests)
add_executable(samebits_mpi_example ${PROJECT_SOURCE_DIR}/examples/scaling/mpi_sum.cpp)
target_link_libraries(samebits_mpi_example PRIVATE samebits::samebits MPI::MPI_CXX)
samebits_enable_warnings(samebits_mpi_example)

# Open MPI keeps to loopback, and runs in a container with few cores. It also leaks by design.
set(mpi_environment
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo
  OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=ignore_noninstrumented_modules=1:detect_deadlocks=0)

function(add_mpi_test name program ranks)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${program}>)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${mpi_environment}" TIMEOUT 300 RESOURCE_LOCK mpi ${ARGN})
endfunction()

foreach(ranks 1 2 3 7)
  add_mpi_test(Mpi.AllReducesOn${ranks}Ranks samebits_mpi_tests ${ranks})
endforeach()
add_mpi_test(Mpi.ExamplePrintsTheExactSum samebits_mpi_example 3 PASS_REGULAR_EXPRESSION "3 ranks: 1000 1000")

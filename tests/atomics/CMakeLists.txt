# nvcc's -O is for host code, which here only launches kernels. Device code is optimised regardless.
set(CMAKE_CUDA_FLAGS_RELEASE -DNDEBUG)

# The checks are compiled once. The code that calls the library is compiled again for each set of flags.
add_library(samebits_atomics_model STATIC model.cpp)
target_link_libraries(samebits_atomics_model PUBLIC samebits_test_oracle GTest::gtest_main Threads::Threads)
target_compile_definitions(samebits_atomics_model PUBLIC SAMEBITS_TEST_CUDA=$<BOOL:${SAMEBITS_WITH_CUDA}>)
target_compile_options(samebits_atomics_model PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O1>)
samebits_enable_warnings(samebits_atomics_model)

add_library(samebits_cells_checks OBJECT exact_test.cpp fixed_test.cpp)
add_library(samebits_operations_checks OBJECT operations_test.cpp)
foreach(subject cells operations)
  target_link_libraries(samebits_${subject}_checks PUBLIC samebits_atomics_model)
  samebits_enable_warnings(samebits_${subject}_checks)
endforeach()

function(samebits_atomics_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FILTER" "SOURCES;CUDA_SOURCES;CHECKS;FLAGS")
  if(NOT SAMEBITS_WITH_CUDA OR NOT arg_CUDA_SOURCES)
    set(arg_CUDA_SOURCES without_gpu.cpp)
  endif()
  add_executable(samebits_${name}_tests ${arg_SOURCES} ${arg_CUDA_SOURCES})
  target_link_libraries(samebits_${name}_tests PRIVATE ${arg_CHECKS})
  target_compile_options(samebits_${name}_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${arg_FLAGS}>)
  target_link_options(samebits_${name}_tests PRIVATE ${arg_FLAGS})
  samebits_enable_warnings(samebits_${name}_tests)
  if(arg_FLAGS)
    # Otherwise clang-tidy would read the same files again.
    set_target_properties(samebits_${name}_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  gtest_discover_tests(samebits_${name}_tests TEST_PREFIX ${name}. TEST_FILTER "${arg_FILTER}" NO_PRETTY_VALUES
                       DISCOVERY_MODE PRE_TEST)
endfunction()

samebits_atomics_test(atomics FILTER *
  CHECKS samebits_cells_checks samebits_operations_checks
  SOURCES cells_host.cpp operations_host.cpp interface_test.cpp foreign_types_test.cpp vectors_test.cpp
          wide_integer_test.cpp wide_test.cpp cell_arithmetic_test.cpp
  CUDA_SOURCES cells_gpu.cu operations_gpu.cu block_bins_gpu.cu block_bins_test.cpp foreign_types_gpu.cu vectors_gpu.cu
               wide_gpu.cu)
set_source_files_properties(foreign_types_gpu.cu vectors_gpu.cu wide_gpu.cu
                            PROPERTIES COMPILE_OPTIONS -Werror=all-warnings)

# Linking with -ffast-math also turns flush-to-zero on.
samebits_atomics_test(cells_fast_math FILTER * FLAGS -ffast-math
  CHECKS samebits_cells_checks
  SOURCES cells_host.cpp
  CUDA_SOURCES cells_gpu.cu)
target_compile_options(samebits_cells_fast_math_tests PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-O3> $<$<COMPILE_LANGUAGE:CUDA>:--use_fast_math>)

# ThreadSanitizer cannot join a build that already has a sanitizer, or run under an emulator.
if(NOT "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}" MATCHES "-fsanitize" AND NOT CMAKE_CROSSCOMPILING)
  samebits_atomics_test(atomics_tsan FILTER */Host FLAGS -fsanitize=thread
    CHECKS samebits_cells_checks samebits_operations_checks
    SOURCES cells_host.cpp operations_host.cpp)
endif()

find_package(OpenMP COMPONENTS CXX QUIET)
if(OpenMP_CXX_FOUND)
  add_executable(samebits_openmp_tests openmp_test.cpp)
  target_link_libraries(samebits_openmp_tests PRIVATE samebits::headers OpenMP::OpenMP_CXX GTest::gtest_main)
  target_compile_options(samebits_openmp_tests PRIVATE -O1)
  samebits_enable_warnings(samebits_openmp_tests)
  gtest_discover_tests(samebits_openmp_tests TEST_PREFIX atomics. DISCOVERY_MODE PRE_TEST)
endif()

set(check_syntax -std=c++17 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp)
set(every_warning -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
add_test(NAME atomics.HeadersGiveNoWarning COMMAND ${CMAKE_CXX_COMPILER} ${check_syntax} ${every_warning})
find_program(SAMEBITS_CLANG NAMES clang++ clang++-14)
if(SAMEBITS_CLANG)
  add_test(NAME atomics.HeadersGiveNoWarningInClang COMMAND ${SAMEBITS_CLANG} ${check_syntax} ${every_warning})
  add_test(NAME atomics.SixteenBytesNeedNoLibraryInClang
           COMMAND ${SAMEBITS_CLANG} -std=c++17 -O2 -I${PROJECT_SOURCE_DIR}/include
                   ${CMAKE_CURRENT_SOURCE_DIR}/links_alone.cpp -o links_alone)
endif()

function(samebits_expect_refusal macro message)
  add_test(NAME atomics.Refuses.${macro} COMMAND ${CMAKE_CXX_COMPILER} ${check_syntax} -D${macro})
  set_tests_properties(atomics.Refuses.${macro} PROPERTIES
                       PASS_REGULAR_EXPRESSION "error: static[ _]assert[^\n]*samebits: [^\n]*${message}")
endfunction()

samebits_expect_refusal(BITWISE_ON_FLOAT "need an integer or a bool")
samebits_expect_refusal(COUNTER_ON_FLOAT "atomic_dec need an integer")
samebits_expect_refusal(CONST_TARGET "may not be const")
samebits_expect_refusal(TOO_WIDE "1, 2, 4, 8 or 16 bytes")
samebits_expect_refusal(MAX_OF_EXACT "can only be added to")
samebits_expect_refusal(MAX_OF_COMPLEX "can only be added to")
samebits_expect_refusal(FIXED_UNIT_TOO_SMALL "-178 to 127")
samebits_expect_refusal(EXACT_INTEGER "needs float16, bfloat16, float or double")
samebits_expect_refusal(CELLS_OF_TWO_KINDS "only cells of the same type")

set(check_syntax -std=c++20 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include
                 ${CMAKE_CURRENT_SOURCE_DIR}/misuse_of_arrays.cpp)
add_test(NAME atomics.APointerWithALengthIsAnArray COMMAND ${CMAKE_CXX_COMPILER} ${check_syntax})
foreach(input VALUES WEIGHTS COMPLEX CELLS)
  samebits_expect_refusal(POINTER_TO_${input} "needs a length")
endforeach()

if(SAMEBITS_WITH_CUDA)
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(samebits_atomics_model PUBLIC CUDA::cudart_static)

  samebits_atomics_test(cell_algorithms FILTER * CHECKS samebits_atomics_model CUDA_SOURCES cell_algorithms_gpu.cu)

  # Writes manual.cuda, which is docs/atomics.md with all but its kernels turned into comments. The two whole
  # programs there open with a comment, and are left out.
  set(page ${PROJECT_SOURCE_DIR}/docs/atomics.md)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} text)
  string(REGEX REPLACE "```cuda\n(#include[^`]*)```" "*/\n\\1/*" text "${text}")
  file(CONFIGURE OUTPUT manual.cuda CONTENT "/*@text@*/\n" @ONLY)
  add_library(samebits_atomics_architectures OBJECT architectures.cu)
  target_include_directories(samebits_atomics_architectures PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(samebits_atomics_architectures PRIVATE samebits::headers)
  target_compile_options(samebits_atomics_architectures PRIVATE -Werror=all-warnings)
  set_target_properties(samebits_atomics_architectures PROPERTIES
                        CUDA_ARCHITECTURES "75-real;80-real;90-real;120-real")

  if(TARGET CUDA::nvrtc)
    add_executable(samebits_nvrtc_tests nvrtc_test.cpp)
    list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_include_dir)
    target_compile_definitions(samebits_nvrtc_tests PRIVATE
      SAMEBITS_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SAMEBITS_CUDA_INCLUDE_DIR="${cuda_include_dir}")
    target_compile_options(samebits_nvrtc_tests PRIVATE -O0)
    target_link_libraries(samebits_nvrtc_tests PRIVATE samebits::headers CUDA::nvrtc GTest::gtest_main)
    samebits_enable_warnings(samebits_nvrtc_tests)
    gtest_discover_tests(samebits_nvrtc_tests TEST_PREFIX atomics. DISCOVERY_MODE PRE_TEST)
  endif()

  # Writes rivals.inc, which names every function that the kernel headers define outside a class.
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(rivals "")
  foreach(header IN LISTS headers)
    file(READ ${header} text)
    string(REGEX MATCHALL "\n(SAMEBITS_[A-Z_]+|__device__) [^(;]*[ \n][a-z_0-9]+\\(" definitions "${text}")
    list(TRANSFORM definitions REPLACE ".*[ \n]([a-z_0-9]+)\\($" "RIVAL(\\1)\n")
    list(APPEND rivals ${definitions})
  endforeach()
  list(REMOVE_DUPLICATES rivals)
  list(JOIN rivals "" rivals)
  file(CONFIGURE OUTPUT rivals.inc CONTENT "${rivals}")

  set(nvcc ${CMAKE_CUDA_COMPILER} -std=c++17 -arch=sm_80 -I${PROJECT_SOURCE_DIR}/include)
  add_test(NAME atomics.CallsNoFunctionOfTheUsersNamespace
           COMMAND ${nvcc} -c -Werror=all-warnings -I${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/lookup.cu)

  # The arguments after `output` are nvcc's.
  function(samebits_expect_of_nvcc name macro output)
    add_test(NAME atomics.${name}.${macro} COMMAND ${nvcc} -D${macro} ${ARGN})
    set_tests_properties(atomics.${name}.${macro} PROPERTIES PASS_REGULAR_EXPRESSION "${output}")
  endfunction()
  set(to_ptx -ptx -o - ${CMAKE_CURRENT_SOURCE_DIR}/host_function.cu)
  samebits_expect_of_nvcc(Refuses CONSTEXPR_HOST_FUNCTION "error: calling a constexpr __host__ function" ${to_ptx})
  samebits_expect_of_nvcc(Refuses PLAIN_HOST_FUNCTION "error: calling a __host__ function" ${to_ptx})
  samebits_expect_of_nvcc(WarnsAndTraps THROUGH_EITHER_SIDE "warning[^\n]*__host__ function.*\ttrap;" ${to_ptx})
  set(to_object -c -o /dev/null ${CMAKE_CURRENT_SOURCE_DIR}/misuse_in_kernels.cu)
  samebits_expect_of_nvcc(Warns IGNORED_BAD_BIN "warning[^\n]*nodiscard" ${to_object})
  samebits_expect_of_nvcc(Refuses SIXTEEN_BYTES_BEFORE_SM_90 "16_bytes_need_sm_90" ${to_object})
  add_test(NAME atomics.TheHostSwapsSixteenBytesBesideAnyGpu COMMAND ${nvcc} ${to_object})
endif()

find_package(GTest REQUIRED)
find_package(Threads REQUIRED)
include(GoogleTest)

# Runs the tests that match a filter in one process, since starting a process for each would take longer than
# most of them do. The other arguments set environment variables. scripts/test counts them from their report.
function(samebits_add_batch name program filter)
  add_test(NAME batch.${name} COMMAND ${program} --gtest_filter=${filter} --gtest_brief=1 --gtest_fail_fast
                                      --gtest_output=xml:${PROJECT_BINARY_DIR}/reports/${name}.xml)
  set_tests_properties(batch.${name} PROPERTIES ENVIRONMENT "${ARGN}")
endfunction()

# A CTest test for each test on the CPU, and one batch for those on a GPU.
function(samebits_add_device_tests name program)
  gtest_discover_tests(${program} TEST_FILTER -*cuda* DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
  samebits_add_batch(cuda.${name} ${program} *cuda*)
  set_tests_properties(batch.cuda.${name} PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests.\n. +SKIPPED . [0-9]+ tests.\n$"
                       RESOURCE_LOCK gpu)
endfunction()

add_subdirectory(support)
add_subdirectory(atomics)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/atomics examples/atomics)
if(SAMEBITS_LIBRARY)
  foreach(folder bulk cpu accumulator plan)
    add_subdirectory(${folder})
  endforeach()
  # It needs CUDA's headers, but not nvcc.
  find_package(CUDAToolkit 13 QUIET)
  if(CUDAToolkit_FOUND AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    add_subdirectory(emulator)
  else()
    message(STATUS "samebits: the emulated GPU needs CUDA 13's headers and g++ on x86-64, so it is not built")
  endif()
endif()
if(TARGET samebits_images)
  add_subdirectory(run)
endif()

add_executable(samebits_plan_tests cpu_planner_test.cpp gpu_planner_test.cpp product_planner_test.cpp)
target_include_directories(samebits_plan_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(samebits_plan_tests PRIVATE samebits::samebits GTest::gtest_main)
target_compile_options(samebits_plan_tests PRIVATE -O0)
samebits_enable_warnings(samebits_plan_tests)
gtest_discover_tests(samebits_plan_tests DISCOVERY_MODE PRE_TEST)

add_executable(samebits_print_plans print_plans.cpp)
target_include_directories(samebits_print_plans PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(samebits_print_plans PRIVATE samebits::samebits)
# The wrapped function is samebits::detail::make_cuda_engine.
target_link_options(samebits_print_plans PRIVATE LINKER:--wrap=_ZN8samebits6detail16make_cuda_engineEP11CUstream_sti)
target_compile_options(samebits_print_plans PRIVATE -O0)
samebits_enable_warnings(samebits_print_plans)
if(NOT CMAKE_CROSSCOMPILING)
  add_test(NAME GpuPlanner.GivesTheBenchmarksTheirKeptPlans
           COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/benchmark_plans.py $<TARGET_FILE:samebits_print_plans>)
  set_tests_properties(GpuPlanner.GivesTheBenchmarksTheirKeptPlans PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR})
endif()

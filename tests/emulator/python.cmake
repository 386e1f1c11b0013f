# The Python package on the emulator, in the build folder's `emulated`. It has no kernel for hashes, which serve
# only PyTorch's tensors.
set(bindings ${PROJECT_SOURCE_DIR}/python/bindings)
samebits_emulate_kernels(samebits_emulated_demo ${bindings} demo_cuda.cu)
add_library(samebits_emulated_core MODULE ${joined} ${bindings}/hash.cpp
  "$<FILTER:$<TARGET_OBJECTS:_core>,EXCLUDE,/hash[.]cpp|[.]cu[.]o$>")
target_include_directories(samebits_emulated_core PRIVATE ${src})
get_target_property(libraries _core LINK_LIBRARIES)
target_link_libraries(samebits_emulated_core PRIVATE ${backend} ${libraries})
target_link_options(samebits_emulated_core PRIVATE $<TARGET_PROPERTY:_core,LINK_OPTIONS>)
set_target_properties(samebits_emulated_core PROPERTIES OUTPUT_NAME _core PREFIX "" EXPORT_COMPILE_COMMANDS OFF)
samebits_make_package(samebits_emulated_core ${PROJECT_BINARY_DIR}/emulated/samebits)

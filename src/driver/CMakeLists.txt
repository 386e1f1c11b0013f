# The stand-in for the CUDA driver. It needs cuda.h to build, and no toolkit when it runs.

# All that reads images and keeps results, with no call to the driver.
add_library(samebits_images STATIC)
samebits_add_unit(samebits_images images.cpp
  driver/cache.cpp driver/cubin.cpp driver/fat_binary.cpp driver/image.cpp driver/line_program.cpp driver/owners.cpp)
target_link_libraries(samebits_images PUBLIC samebits_ptx ${CMAKE_DL_LIBS})

# An empty library to link against. `samebits run` gives its name to the real driver.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(samebits_real_cuda SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)

add_library(samebits_driver MODULE entry_points.cpp)
samebits_add_unit(samebits_driver kernels.cpp
  driver/context.cpp driver/copies.cpp driver/counters.cpp driver/kernel.cpp driver/libraries.cpp driver/real.cpp)
samebits_add_unit(samebits_driver launching.cpp
  driver/graph_edit.cpp driver/graphs.cpp driver/launches.cpp driver/shadows.cpp driver/sizing.cpp)
target_include_directories(samebits_driver SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(samebits_driver PRIVATE samebits_images -Wl,--no-as-needed samebits_real_cuda -Wl,--as-needed)
# It is loaded into programs that bring an older C++ library of their own, and must never be unloaded.
target_link_options(samebits_driver PRIVATE -static-libstdc++ LINKER:-soname,libcuda.so.1 LINKER:-Bsymbolic LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# It is opened through a link, in a folder that also has the link to the real driver.
set_target_properties(samebits_driver PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN"
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/samebits)

foreach(target samebits_images samebits_driver)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE -O1)
  samebits_enable_warnings(${target})
endforeach()

if(SKBUILD)
  install(TARGETS samebits_driver LIBRARY DESTINATION samebits COMPONENT python)
elseif(SAMEBITS_INSTALL)
  include(GNUInstallDirs)
  install(TARGETS samebits_driver LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/samebits)
endif()

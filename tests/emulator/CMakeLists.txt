# A GPU for machines without one. README.md says how it works.

add_library(samebits_emulator_headers INTERFACE)
target_include_directories(samebits_emulator_headers INTERFACE . ${PROJECT_SOURCE_DIR}/src)
target_include_directories(samebits_emulator_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(samebits_emulator_headers INTERFACE samebits::headers)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The machine, and CUDA's runtime and driver on top of it.
file(GLOB sources CONFIGURE_DEPENDS machine/*.cpp runtime/*.cpp)
add_library(samebits_emulator OBJECT)
samebits_add_unit(samebits_emulator emulator.cpp ${sources})
target_link_libraries(samebits_emulator PUBLIC samebits_emulator_headers)
# A call through the linker's table at each switch of threads would be felt.
target_compile_options(samebits_emulator PRIVATE -fno-semantic-interposition)
samebits_enable_warnings(samebits_emulator)

# Compiles CUDA sources and their headers with g++, and sets `joined` to the one object file that results. They
# are given relative to `folder`.
function(samebits_emulate_kernels name folder)
  set(copies ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_library(${name} OBJECT)
  foreach(source IN LISTS ARGN)
    add_custom_command(OUTPUT ${copies}/${source} DEPENDS ${folder}/${source} translate.sed VERBATIM
      COMMAND sed -E -e "1i #line 1 \"${folder}/${source}\"" -f ${CMAKE_CURRENT_SOURCE_DIR}/translate.sed
              ${folder}/${source} > ${copies}/${source})
    target_sources(${name} PRIVATE ${copies}/${source})
    if(source MATCHES "[.]cu$")
      set_source_files_properties(${copies}/${source} PROPERTIES LANGUAGE CXX)
    endif()
  endforeach()
  target_include_directories(${name} PRIVATE device ${copies} ${folder})
  target_link_libraries(${name} PRIVATE samebits_emulator_headers)
  target_precompile_headers(${name} PRIVATE device/cuda_device.hpp)
  target_compile_options(${name} PRIVATE -O1 -ffp-contract=off -fno-strict-aliasing -fdata-sections -fno-gnu-unique
                                         -fno-semantic-interposition -Wno-psabi)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  set(joined ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  set(objects "$<FILTER:$<TARGET_OBJECTS:${name}>,INCLUDE,[.]o$>")
  add_custom_command(OUTPUT ${joined} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/join_kernels.sh ${joined} "${objects}"
                     DEPENDS ${name} "${objects}" join_kernels.sh COMMAND_EXPAND_LISTS VERBATIM)
  set(joined ${joined} PARENT_SCOPE)
endfunction()

# The library's CUDA back end. A program that links this first takes only the rest from the library itself.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${src} ${src}/cuda/*.cu ${src}/cuda/*.cuh ${src}/images/*.cu)
samebits_emulate_kernels(samebits_emulated_kernels ${src} ${sources})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${src}/cuda/*.cpp)
add_library(samebits_emulated_backend STATIC ${joined})
samebits_add_unit(samebits_emulated_backend cuda_host.cpp ${sources} api/cuda_engine.cpp)
target_link_libraries(samebits_emulated_backend PRIVATE samebits_emulator)
target_compile_definitions(samebits_emulated_backend PRIVATE dlopen=emulated_dlopen dlsym=emulated_dlsym)
target_compile_options(samebits_emulated_backend PRIVATE -O1)
set_target_properties(samebits_emulated_backend PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
set(backend $<LINK_LIBRARY:WHOLE_ARCHIVE,samebits_emulated_backend>)

include(suites.cmake)
if(TARGET _core AND SAMEBITS_WITH_CUDA)
  include(python.cmake)
endif()

# The rewriter. It needs nvcc to turn device/ into PTX, and nothing of CUDA's when it runs.
function(samebits_embed_ptx name source architecture)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
  if(CMAKE_CUDA_HOST_COMPILER)
    set(host_compiler -ccbin ${CMAKE_CUDA_HOST_COMPILER})
  endif()
  add_custom_command(OUTPUT ${name}.cpp
    COMMAND ${CMAKE_CUDA_COMPILER} ${host_compiler} -std=c++20 -ptx -arch=compute_${architecture} -rdc=true
      -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src -MD -MF ${ptx}.d -MT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp
      ${CMAKE_CURRENT_SOURCE_DIR}/device/${source} -o ${ptx}
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
    DEPENDS device/${source} embed.cmake
    DEPFILE ${ptx}.d)
  target_sources(samebits_ptx PRIVATE ${name}.cpp)
endfunction()

add_library(samebits_ptx STATIC)
samebits_add_unit(samebits_ptx parsing.cpp
  ptx/declarations.cpp ptx/function_parser.cpp ptx/instructions.cpp ptx/lexer.cpp ptx/module.cpp ptx/program.cpp)
samebits_add_unit(samebits_ptx analysis.cpp
  ptx/addresses.cpp ptx/aliasing.cpp ptx/atomics.cpp ptx/causes.cpp ptx/deferral.cpp ptx/source_lines.cpp ptx/updates.cpp)
samebits_add_unit(samebits_ptx rewriting.cpp
  ptx/editor.cpp ptx/exact_adds.cpp ptx/examine.cpp ptx/lost_updates.cpp)
samebits_embed_ptx(pasted_ptx_for_sm_75 pasted.cu 75)
samebits_embed_ptx(pasted_ptx_for_sm_80 pasted.cu 80)
samebits_embed_ptx(kernels_ptx kernels.cu 75)

set_target_properties(samebits_ptx PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(samebits_ptx PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(samebits_ptx PUBLIC samebits::headers)
target_compile_features(samebits_ptx PUBLIC cxx_std_20)
target_compile_options(samebits_ptx PRIVATE -O1)
samebits_enable_warnings(samebits_ptx)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT nanobind_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
find_package(nanobind CONFIG REQUIRED)
# DLPack's makers publish its header on PyPI inside apache-tvm-ffi. Nothing else of that package is used.
if(NOT DLPACK_INCLUDE_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -c
    "import importlib.metadata as m; print(m.distribution('apache-tvm-ffi').locate_file('tvm_ffi/include'))"
    OUTPUT_VARIABLE DLPACK_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()

# STABLE_ABI holds only for a wheel that is built with wheel.py-api, as in scripts/release.
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE STABLE_ABI
  accumulator.cpp
  array_call.cpp
  cells.cpp
  demo.cpp
  device_array.cpp
  groups.cpp
  hash.cpp
  histogram.cpp
  import_array.cpp
  library.cpp
  module.cpp
  numpy_array.cpp
  options.cpp
  plain_tensor.cpp
  reduce.cpp
  scatter.cpp
  xla_call.cpp
  xla_handlers.cpp
  torch_abi.cpp
  torch_gates.cpp
  torch_kernel.cpp
  torch_pooling.cpp
  torch_shortcuts.cpp)
target_link_libraries(_core PRIVATE samebits ${CMAKE_DL_LIBS})
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(_core SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_compile_definitions(_core PRIVATE SAMEBITS_VERSION="${PROJECT_VERSION}")
target_compile_options(_core PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O2>)
# Keeps the static CUDA and C++ runtimes apart from the ones that PyTorch, CuPy and JAX load.
target_link_options(_core PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map>)
samebits_enable_warnings(_core)
samebits_speed_small_copies(_core)
if(SAMEBITS_WITH_CUDA)
  target_sources(_core PRIVATE demo_cuda.cu hash_cuda.cu)
  set_source_files_properties(hash.cpp PROPERTIES COMPILE_DEFINITIONS SAMEBITS_HASH_ON_GPU)
  set_source_files_properties(demo.cpp PROPERTIES COMPILE_DEFINITIONS SAMEBITS_DEMO_ON_GPU)
endif()

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION samebits COMPONENT python)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION samebits COMPONENT python)
  return()
endif()

# The build folder gets an importable package: the module, and links to the sources.
function(samebits_make_package module package)
  set_target_properties(${module} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/samebits/*)
  list(FILTER sources EXCLUDE REGEX "__pycache__$")
  foreach(source IN LISTS sources ITEMS ${PROJECT_SOURCE_DIR}/include)
    cmake_path(GET source FILENAME name)
    file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
  endforeach()
endfunction()
samebits_make_package(_core ${PROJECT_BINARY_DIR}/python/samebits)

# The headers and the library are exported apart, so that the headers need none of the library's dependencies.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/samebits)

install(DIRECTORY include/samebits TYPE INCLUDE)
set_target_properties(samebits_headers PROPERTIES EXPORT_NAME headers)
install(TARGETS samebits_headers EXPORT samebits-headers INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT samebits-headers NAMESPACE samebits:: DESTINATION ${package_dir})

if(SAMEBITS_LIBRARY)
  install(TARGETS samebits EXPORT samebits-library)
  install(EXPORT samebits-library NAMESPACE samebits:: DESTINATION ${package_dir})
endif()

configure_file(cmake/samebits-config.cmake.in samebits-config.cmake @ONLY)
write_basic_package_version_file(samebits-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/samebits-config.cmake ${PROJECT_BINARY_DIR}/samebits-config-version.cmake
  DESTINATION ${package_dir})

# The paths are relative to the file itself, so an installation can be moved.
function(samebits_install_pkg_config pc_name pc_description pc_requires pc_libs)
  file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  cmake_path(APPEND pc_includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
  cmake_path(APPEND pc_libdir "\${prefix}" ${CMAKE_INSTALL_LIBDIR})
  configure_file(cmake/samebits.pc.in ${pc_name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(headers_description "Atomics and exact float sums for your own kernels and threads (C++17)")
samebits_install_pkg_config(samebits-headers "${headers_description}" "" "")
if(SAMEBITS_LIBRARY)
  # The library is static, so whoever links it links its dependencies too.
  set(libs "-L\${libdir} -lsamebits -pthread")
  if(SAMEBITS_WITH_CUDA)
    cmake_path(GET CUDA_cudart_static_LIBRARY PARENT_PATH cuda_libdir)
    string(APPEND libs " -L${cuda_libdir} -lcudart_static -ldl -lrt")
  endif()
  samebits_install_pkg_config(samebits "Exact sums, histograms and scatters of arrays (C++20)" libhwy "${libs}")
else()
  samebits_install_pkg_config(samebits "${headers_description}" "" "")
endif()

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

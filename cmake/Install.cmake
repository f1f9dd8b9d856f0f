# A tree that can be moved: nothing in it names its own place.
include(CMakePackageConfigHelpers)

install(TARGETS ferry_program)
install(TARGETS ferry EXPORT ferry)
install(DIRECTORY include/ferry TYPE INCLUDE)
install(DIRECTORY kernels jobs slurm DESTINATION share/ferry)
install(FILES README.md DESTINATION share/doc/ferry)
install(DIRECTORY docs DESTINATION share/doc/ferry)

install(EXPORT ferry NAMESPACE ferry:: FILE ferry-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ferry)
write_basic_package_version_file(ferry-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ferry-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ferry)

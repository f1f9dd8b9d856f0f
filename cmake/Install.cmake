# A tree that can be moved: nothing in it names its own place.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Libraries outside the system's folders, such as a conda environment's, are found without LD_LIBRARY_PATH.
set_target_properties(ferry_command ferry PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ferry_command)
install(TARGETS ferry EXPORT ferry)
install(DIRECTORY include/ferry TYPE INCLUDE)
install(DIRECTORY kernels jobs notebooks slurm DESTINATION share/ferry)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/ferry)
install(DIRECTORY docs DESTINATION share/doc/ferry)
install(FILES share/job.schema.json DESTINATION share/ferry)
install(FILES share/ferry.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES share/ferry.bash DESTINATION share/bash-completion/completions RENAME ferry)
install(FILES share/ferry.zsh DESTINATION share/zsh/site-functions RENAME _ferry)

install(EXPORT ferry NAMESPACE ferry:: FILE ferry-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ferry)
write_basic_package_version_file(ferry-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ferry-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ferry)

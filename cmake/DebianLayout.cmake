# CPack runs this on the staged tree. Debian's zsh looks in a folder of its own, and its man pages are compressed.
if(CPACK_GENERATOR STREQUAL "DEB")
  set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
  execute_process(COMMAND gzip -9n ${share}/man/man1/ferry.1 COMMAND_ERROR_IS_FATAL ANY)
endif()

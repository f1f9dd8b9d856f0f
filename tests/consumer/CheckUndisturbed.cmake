# Run in the build folder of a project that fetched ferry, and has no build type, packages or install rules of its own.
file(STRINGS CMakeCache.txt left REGEX "^(CMAKE_BUILD_TYPE:STRING=.|CPACK_|BUILD_TESTING)")
execute_process(COMMAND ${CMAKE_COMMAND} --install . --prefix installed OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
file(GLOB files installed CPack* compile_commands.json _deps/ferry-build/CPack* _deps/ferry-build/tests)
if(left OR files)
  message(FATAL_ERROR "ferry has added to its parent project: ${left} ${files}")
endif()

# Compiles each file of src/kernels by itself, against the CPU device's CUDA. Nothing links the result: it is there so
# that the build finds a file's mistakes, and so that clang-tidy sees it.
set(runtime ${PROJECT_SOURCE_DIR}/src/compile/runtime)
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/kernels/*.cuh)
add_library(ferry_kernel_files OBJECT)
foreach(name IN LISTS kernel_files)
  file(CONFIGURE OUTPUT ${name}.cpp
    CONTENT "#include <ferry/prelude.h>\n\n#include \"core/half.hpp\"\n#include \"${name}\"\n")
  target_sources(ferry_kernel_files PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  # Some are NVRTC's, and some GCC's. A source's options come after the target's -Wall.
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp PROPERTIES COMPILE_OPTIONS -Wno-unknown-pragmas)
endforeach()
target_include_directories(ferry_kernel_files PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(ferry_kernel_files SYSTEM PRIVATE ${runtime}/common ${runtime}/cpu)
target_link_libraries(ferry_kernel_files PRIVATE ferry_warnings)
target_compile_options(ferry_kernel_files PRIVATE -O0)
set_target_properties(ferry_kernel_files PROPERTIES CXX_STANDARD 17 UNITY_BUILD OFF)

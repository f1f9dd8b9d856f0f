# The warnings for all of ferry's own code.
add_library(ferry_warnings INTERFACE)
target_compile_options(ferry_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wnon-virtual-dtor -Wno-missing-field-initializers
  $<$<BOOL:${FERRY_WERROR}>:-Werror>
  # GCC 12 reports these wrongly inside std::string and std::optional.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>)

# One folder of src as the library ferry_NAME, from its .cpp files but those in EXCLUDE.
# It can use the modules that it lists in USES, and the libraries in PRIVATE, and no others.
function(ferry_module name)
  cmake_parse_arguments(arg "" "" "USES;PRIVATE;EXCLUDE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.cpp)
  list(REMOVE_ITEM sources "" ${arg_EXCLUDE})
  list(TRANSFORM arg_USES PREPEND ferry_)
  add_library(ferry_${name} STATIC ${sources})
  if(NOT name MATCHES "^(core|codecs|io|metadata|formats)$") # Only those loop over elements, and -O2 builds faster.
    target_compile_options(ferry_${name} PRIVATE $<$<CONFIG:Release>:-O2>)
  endif()
  target_include_directories(ferry_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(ferry_${name} PUBLIC ${arg_USES} PRIVATE ferry_warnings ${arg_PRIVATE})
endfunction()

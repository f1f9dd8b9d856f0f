# The package, in the build folder's python/ferry. pip installs it from there too.
file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
nanobind_add_module(ferry_python NB_STATIC NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(ferry_python PRIVATE ferry_api ferry_cli ferry_warnings)
target_link_options(ferry_python PRIVATE LINKER:--exclude-libs,ALL)
set(package ${CMAKE_CURRENT_BINARY_DIR}/ferry)
set_target_properties(ferry_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH_USE_LINK_PATH ON)

file(MAKE_DIRECTORY ${package})
file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ferry ferry/*.py ferry/_functions)
foreach(name IN LISTS names)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ferry/${name} ${package}/${name} SYMBOLIC)
endforeach()

# So that xarray finds the entry point of pyproject.toml in a package that is not installed.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/ferry_hpc.dist-info)
file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml manager REGEX "^ferry = .*:ChunkManager")
string(REPLACE "\"" "" manager "${manager}")
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: ferry-hpc\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[xarray.chunkmanagers]\n${manager}\n")

if(SKBUILD)
  install(TARGETS ferry_python DESTINATION ferry)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/kernels ${PROJECT_SOURCE_DIR}/jobs DESTINATION ferry/share/ferry)
endif()

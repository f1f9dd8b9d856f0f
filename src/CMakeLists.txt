# Each module uses only those above it.
if(FERRY_HAS_CUDA)
  set(cuda_headers ferry_dep::cuda_headers)
  set(not_built compile/nvrtc_absent.cpp device/cuda/cuda_absent.cpp)
else()
  file(GLOB not_built RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} compile/nvrtc.cpp device/cuda/*.cpp)
  list(REMOVE_ITEM not_built device/cuda/cuda_absent.cpp)
endif()
set(json nlohmann_json::nlohmann_json)

ferry_module(core PRIVATE ferry_dep::xxhash ${json})
target_link_libraries(ferry_core PUBLIC fmt::fmt)
ferry_module(system USES core PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(ferry_system PUBLIC Threads::Threads)
ferry_module(trace USES system PRIVATE ${json} ${cuda_headers})
ferry_module(expr USES core)
target_include_directories(ferry_expr SYSTEM PRIVATE compile/runtime/common)
ferry_module(job USES expr system PRIVATE yaml-cpp::yaml-cpp ${json})
ferry_module(cost)
ferry_module(program USES cost job)
ferry_module(lower USES program)
ferry_module(plan USES program PRIVATE ${json})
ferry_module(codecs USES system PRIVATE ferry_dep::blosc ferry_dep::deflate ferry_dep::isal ferry_dep::lz4 ferry_dep::lzf
  ferry_dep::zstd)
ferry_module(io USES codecs)
ferry_module(metadata USES io)
ferry_module(formats USES metadata PRIVATE HDF5::HDF5 ${HDF5_HL_LIBRARIES} $<$<BOOL:${HDF5_IS_PARALLEL}>:MPI::MPI_CXX>
  ferry_dep::deflate ferry_dep::png ferry_dep::tiff pugixml::pugixml ${json})
target_include_directories(ferry_formats PRIVATE ${FERRY_netcdf_INCLUDE_DIR})
target_compile_definitions(ferry_formats PRIVATE FERRY_NETCDF_LIBRARY="${netcdf_file}")
ferry_module(compile USES job PRIVATE ${json} ${cuda_headers} EXCLUDE ${not_built})
ferry_module(device USES compile trace PRIVATE Boost::context ferry_dep::ffi ${cuda_headers} EXCLUDE ${not_built})
ferry_module(ops USES device lower metadata PRIVATE ${cuda_headers})
target_include_directories(ferry_ops SYSTEM PUBLIC compile/runtime/common)
# The first is for totals. The others are for the FFT, whose bits must not depend on whether the processor can fuse
# products, and whose functions of wide vectors are all inlined.
target_compile_options(ferry_ops PRIVATE -ftree-vectorize -fcx-limited-range -ffp-contract=off -Wno-psabi)
# GCC would give each of a butterfly's addresses a counter on the stack, which can make the FFT 2.6 times slower.
set_source_files_properties(ops/libraries/stockham_fft.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-ivopts>)
ferry_module(codegen USES lower)
ferry_module(bind USES codegen formats ops)
ferry_module(lazy USES bind)
ferry_module(input USES bind PRIVATE ${json})
ferry_module(show USES formats)
ferry_module(cluster USES device PRIVATE MPI::MPI_CXX ferry_dep::hwloc ${json})
ferry_module(session USES cluster plan)
ferry_module(bus USES io session)
ferry_module(store USES bus)
ferry_module(pipeline USES bus ops)
ferry_module(engine USES pipeline store)
ferry_module(resume USES engine formats PRIVATE ${json})
ferry_module(promise USES pipeline)
ferry_module(run USES input promise resume PRIVATE ${json})
ferry_module(verify USES run)
ferry_module(search USES job)
target_compile_options(ferry_search PRIVATE -ftree-vectorize) # For the Gaussian process.
ferry_module(tune USES search verify PRIVATE ${json})
ferry_module(batch USES run)
ferry_module(watch USES batch PRIVATE ${json})
ferry_module(slurm USES job)
ferry_module(api USES batch lazy PRIVATE ferry_dep::dlpack)
ferry_module(cli USES batch show slurm tune watch PRIVATE CLI11::CLI11 ${json} EXCLUDE cli/main.cpp)

# A file in ops/families is all that an operation needs.
file(GLOB families CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ops/families ops/families/*.cpp)
list(TRANSFORM families REPLACE "(.*)\\.cpp" "  void add_\\1(Registry&)<SEMICOLON>\n  add_\\1(registry)<SEMICOLON>\n")
string(JOIN "" families ${families})
string(REPLACE <SEMICOLON> ";" families "${families}")
configure_file(ops/add_families.cpp.in add_families.cpp @ONLY)
target_sources(ferry_ops PRIVATE add_families.cpp)

file(GLOB_RECURSE runtime_headers CONFIGURE_DEPENDS compile/runtime/* kernels/*.cuh)
add_custom_command(OUTPUT embedded_runtime.cpp
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${CMAKE_CURRENT_SOURCE_DIR} -DOUTPUT=embedded_runtime.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedRuntime.cmake
  DEPENDS ${runtime_headers} core/half.hpp ${PROJECT_SOURCE_DIR}/cmake/EmbedRuntime.cmake
  VERBATIM)
target_sources(ferry_compile PRIVATE embedded_runtime.cpp)

if(FERRY_TESTS)
  include(${PROJECT_SOURCE_DIR}/cmake/KernelFiles.cmake)
endif()

add_executable(ferry_command cli/main.cpp)
target_link_libraries(ferry_command PRIVATE ferry_cli ferry_warnings)
set_target_properties(ferry_command PROPERTIES OUTPUT_NAME ferry RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The public library. It holds all the modules that it needs, and exports only what include/ferry declares.
add_library(ferry SHARED $<TARGET_OBJECTS:ferry_api>)
add_library(ferry::ferry ALIAS ferry)
target_link_libraries(ferry PRIVATE ferry_batch ferry_lazy)
target_link_options(ferry PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
target_compile_features(ferry INTERFACE cxx_std_20)
target_include_directories(ferry INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
set_target_properties(ferry PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(Boost REQUIRED CONFIG COMPONENTS unit_test_framework)
find_package(Python3 COMPONENTS Interpreter)
set(test_environment FERRY_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
set(standin_folder ${CMAKE_CURRENT_BINARY_DIR}/standin)

function(ferry_test_program name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(ferry_${name} ${sources})
  target_link_libraries(ferry_${name} PRIVATE ${ARGN} ferry_warnings Boost::unit_test_framework)
  target_compile_options(ferry_${name} PRIVATE -O0) # They build much faster so.
  set_source_files_properties(${name}/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

function(ferry_add_test name)
  cmake_parse_arguments(arg "" "" "COMMAND;ENVIRONMENT" ${ARGN})
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${test_environment};${arg_ENVIRONMENT}" SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

# Only the modules that they test, since scripts/unit builds whatever they link.
ferry_test_program(unit ferry_input ferry_lazy ferry_resume ferry_search)
target_include_directories(ferry_unit PRIVATE unit)
ferry_add_test(unit COMMAND ferry_unit)

ferry_test_program(conformance ferry_api ferry_dep::dlpack)
add_custom_target(conformance DEPENDS ferry_conformance $<TARGET_NAME_IF_EXISTS:ferry_standin>)
ferry_add_test(conformance.cpu COMMAND ferry_conformance -- cpu)
ferry_add_test(conformance.gpu COMMAND ferry_conformance -- cuda)

if(FERRY_HAS_CUDA)
  file(GLOB sources CONFIGURE_DEPENDS standin/*.cpp)
  add_library(ferry_standin SHARED ${sources})
  target_link_libraries(ferry_standin PRIVATE ferry_device ferry_warnings ferry_dep::cuda_headers)
  target_compile_options(ferry_standin PRIVATE -fcx-limited-range) # For its transforms' products.
  target_link_options(ferry_standin PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/standin/exports.map)
  set_target_properties(ferry_standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${standin_folder})
  file(MAKE_DIRECTORY ${standin_folder})
  foreach(name libcublas.so.13 libcublas.so.12 libcufft.so.12 libcufft.so.11 libnvidia-ml.so.1)
    file(CREATE_LINK libcuda.so.1 ${standin_folder}/${name} SYMBOLIC)
  endforeach()
  ferry_add_test(conformance.standin COMMAND ferry_conformance -- cuda
    ENVIRONMENT LD_LIBRARY_PATH=${standin_folder}:$ENV{LD_LIBRARY_PATH} STANDIN_GPUS=2)
else()
  ferry_add_test(conformance.standin COMMAND sh -c "exit 77")
endif()

# A project of its own, against an installed copy that has been moved.
if(FERRY_INSTALL)
  ferry_add_test(consumer COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/consumer/run ${PROJECT_BINARY_DIR} ${CMAKE_COMMAND} ${CMAKE_CTEST_COMMAND}
    ENVIRONMENT CXX=${CMAKE_CXX_COMPILER} "CXXFLAGS=${CMAKE_CXX_FLAGS}")
endif()

# They are always compiled, so that they stay current. scripts/fuzz links and runs them.
function(ferry_fuzz_target name module)
  add_library(fuzz_${name}_code OBJECT fuzz/${name}.cpp)
  target_link_libraries(fuzz_${name}_code PUBLIC ferry_${module} ${ARGN} PRIVATE ferry_warnings)
  if(FERRY_FUZZ)
    add_executable(fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_${name}_code -fsanitize=fuzzer)
  endif()
endfunction()
ferry_fuzz_target(expression bind ferry_plan)
ferry_fuzz_target(job bind ferry_plan nlohmann_json::nlohmann_json)
ferry_fuzz_target(decoders formats)
ferry_fuzz_target(formats formats)

# The program as a user runs it, against NumPy and h5py. Each file is a test of its own.
file(GLOB scripts CONFIGURE_DEPENDS jobs/test_*.py)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE test_ jobs. name ${name})
  ferry_add_test(${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/jobs/run "${Python3_EXECUTABLE}" ${script}
    ENVIRONMENT FERRY_BUILD=${PROJECT_BINARY_DIR} FERRY_MPIRUN=${MPIEXEC_EXECUTABLE})
endforeach()

# A first run knows no times, and would end with one long test beside idle cores.
set_tests_properties(jobs.resume jobs.pipelines jobs.cuts jobs.slurm jobs.released_formats jobs.hangs jobs.examples
  PROPERTIES COST 1000)

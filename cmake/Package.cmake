# `cpack` makes a .tar.gz of the installed tree, and on Debian and Ubuntu a .deb too.
set(CPACK_GENERATOR TGZ)
find_program(FERRY_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(FERRY_DPKG_SHLIBDEPS AND NOT DEFINED ENV{CONDA_PREFIX}) # No Debian package has a conda environment's libraries.
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME ferry-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The ferry maintainers <maintainers@ferry.invalid>" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_DESCRIPTION "Ferry runs a CUDA kernel, or a formula, over HDF5 arrays that are too large
for one GPU, as a short YAML job describes. Where there is no GPU, the same
source runs on the CPU. This package has the program and the C++ library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build[^/]*|\\.git)/" "/(__pycache__|\\.[a-z]+_cache)/")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# What dpkg-shlibdeps cannot see: the compiler of CPU kernels, mpirun, and the BLAS that matmul loads.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++ (>= 4:12), openmpi-bin, libblas3 | libblas.so.3")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libnetcdf19 | libnetcdf19t64")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gfortran, hdf5-tools, libblas-dev, slurm-client")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)
include(CPack)

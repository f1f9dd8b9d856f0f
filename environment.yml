# Everything that builds and runs ferry, without root. docs/building.md has the commands.
name: ferry
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Ferry also runs these compilers, on CPU kernels and host functions. nvcc refuses the newest ones.
  - gcc =14
  - gxx =14
  - gfortran =14
  - binutils
  - cmake >=3.23
  - ninja
  - openmpi =4.1
  - hdf5 =1.14
  - libboost-devel
  - blosc
  - cli11
  - dlpack
  - fmt
  - isa-l
  - libblas
  - libdeflate
  - libffi
  - libhwloc
  - liblzf
  - libnetcdf
  - libpng
  - libtiff
  - lz4-c
  - nlohmann_json
  - pugixml
  - xxhash
  - yaml-cpp
  - zstd
  # For `pip install .`
  - python >=3.10
  - pip
  - numpy >=2.1
  - pyyaml

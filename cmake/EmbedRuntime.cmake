# Writes OUTPUT, a source file that holds the headers that kernels are built against, and the files of src/kernels.
macro(embed entries name path)
  file(READ ${path} text)
  string(APPEND ${entries} "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endmacro()

set(runtime ${SOURCE_DIR}/compile/runtime)
file(GLOB_RECURSE names RELATIVE ${runtime} ${runtime}/*)
foreach(name IN LISTS names)
  embed(headers ${name} ${runtime}/${name})
endforeach()
embed(headers cpu/ferry/half.hpp ${SOURCE_DIR}/core/half.hpp)

file(GLOB_RECURSE names RELATIVE ${SOURCE_DIR} ${SOURCE_DIR}/kernels/*.cuh)
foreach(name IN LISTS names)
  embed(kernels ${name} ${SOURCE_DIR}/${name})
endforeach()

file(WRITE ${OUTPUT} "#include \"compile/kernel_files.hpp\"
std::vector<ferry::detail::EmbeddedFile> ferry::detail::embedded_runtime() { return {\n${headers}}; }
std::vector<ferry::detail::EmbeddedFile> ferry::detail::embedded_kernels() { return {\n${kernels}}; }\n")

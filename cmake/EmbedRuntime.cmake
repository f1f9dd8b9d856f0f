# Writes OUTPUT, a source file that holds the headers that kernels are built against.
set(runtime ${SOURCE_DIR}/compile/runtime)
file(GLOB_RECURSE names RELATIVE ${runtime} ${runtime}/*)
set(entries "")
macro(embed name path)
  file(READ ${path} text)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endmacro()
foreach(name IN LISTS names)
  embed(${name} ${runtime}/${name})
endforeach()
embed(cpu/ferry/half.hpp ${SOURCE_DIR}/core/half.hpp)
file(WRITE ${OUTPUT} "#include \"compile/runtime_files.hpp\"
std::vector<ferry::detail::EmbeddedFile> ferry::detail::embedded_runtime() { return {\n${entries}}; }\n")

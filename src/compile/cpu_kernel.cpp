// CUDA source to a shared object for the CPU device.
#include <algorithm>
#include <set>

#include "compile/host_compiler.hpp"
#include "compile/object_file.hpp"
#include "compile/probe.hpp"
#include "compile/runtime/cpu/ferry/abi.h"
#include "compile/source_text.hpp"

namespace ferry::detail {
namespace {

std::string entry_text(const Request& request) {
  std::string symbols;
  for (const std::string& symbol : request.symbols) symbols += fmt::format("{{(void*)&{0}, sizeof({0})}}, ", symbol);
  return entry_mark() +
         fmt::format(
             "template void ferry_signature<FERRY_DESCRIBE({0})>();\n"
             "using ferry_entry = ferry_cpu::Entry<decltype(&{0}), &{0}>;\n"
             "static const ferry::abi::Symbol ferry_symbols[] = {{{1}{{nullptr, 0}}}};\n"
             "extern \"C\" __attribute__((externally_visible)) const ferry::abi::Module ferry_module = {{\n"
             "    ferry_entry::run_blocks, ferry_entry::run_thread, {2}, ferry_symbols, &ferry_cpu::hooks}};\n",
             request.name, symbols, request.free_block ? "ferry_entry::run_rows" : "nullptr");
}

bool is_shared_memory(const ObjectFile::Symbol& symbol) {
  const auto is_named = [&](std::string_view name) { return symbol.name.find(name) != std::string::npos; };
  const Strings own{"threadIdx", "blockIdx", "blockDim", "gridDim", "ferry_dynamic_shared", "_TLS_MODULE_BASE_"};
  return symbol.is_thread_local && std::none_of(own.begin(), own.end(), is_named);
}

// Sends each maths function that the object calls in a vector form, in all of its forms, through one_width.h.
// libmvec's names are _ZGV<instruction set>N<lanes><v for each argument>_<function>.
std::string maths_wrappers(const ObjectFile& object, Strings& link) {
  std::set<std::pair<std::string, std::size_t>> functions;
  for (const ObjectFile::Symbol& symbol : object.symbols) {
    if (symbol.is_defined || !symbol.name.starts_with("_ZGV") || symbol.is_thread_local) continue;
    const std::size_t end = symbol.name.find('_', 1);
    functions.emplace(symbol.name.substr(end + 1), end - symbol.name.find('v'));
  }
  std::string text;
  for (const auto& [name, arity] : functions) {
    const bool single = name.ends_with('f') && name != "erf";
    const std::string real = single ? "float" : "double";
    const int lanes = single ? 8 : 4;
    const auto form = [&, &name = name, arity = arity](char set, int count) {
      return fmt::format("_ZGV{}N{}{}_{}", set, count, std::string(arity, 'v'), name);
    };
    for (const auto& [symbol, count] : {std::pair{name, 1},
                                        {form('b', lanes / 2), lanes / 2},
                                        {form('c', lanes), lanes},
                                        {form('e', lanes * 2), lanes * 2}}) {
      const auto calls_it = [&symbol = symbol](const ObjectFile::Symbol& s) { return s.name == symbol; };
      if (std::none_of(object.symbols.begin(), object.symbols.end(), calls_it)) continue;
      text += fmt::format("FERRY_WRAP{}({}, {}, {}, {})\n", arity, symbol, form('d', lanes), real,
                          count == 1 ? real : fmt::format("Lanes<{}, {}>::Vector", real, count));
      link.push_back("-Wl,--wrap=" + symbol);
    }
  }
  return text;
}

}  // namespace

Binary HostCompiler::kernel() const {
  const fs::path object_path =
      compile(Language::kCpp, "#include <ferry/prelude.h>\n" + user_text(request_) + entry_text(request_),
              {"-std=gnu++17", "-I", runtime_ / "common", "-I", runtime_ / "cpu",
               "-fwhole-program",       // Other kernels of the file are dropped, with their barriers.
               "-fno-strict-aliasing",  // Kernels read floats as float4 and shared memory as any type.
               "-fno-extern-tls-init", "-fno-gnu-unique", "-fno-plt"});
  const ObjectFile object(object_path);

  Binary binary;
  binary.signature = parse_signature(object.find("ferry_signature")->name);
  binary.synchronises = object.find("ferry_suspend_") != nullptr;
  binary.launch_bound = static_cast<int>(object.code_alignment / abi::kAlignmentPerThread);
  Strings arguments{object_path};
  for (const ObjectFile::Symbol& symbol : object.symbols) {
    if (!is_shared_memory(symbol)) continue;
    binary.has_shared_memory = true;
    if (!symbol.is_defined) arguments.push_back("-Wl,--defsym," + symbol.name + "=ferry_dynamic_shared");
  }
  if (const std::string wrappers = maths_wrappers(object, arguments); !wrappers.empty()) {
    write_file(folder_ / "unit-maths.cpp", "#include <ferry/one_width.h>\n" + wrappers);
    arguments.insert(arguments.end(), {folder_ / "unit-maths.cpp", "-I", runtime_ / "cpu"});
  }
  link(Language::kCpp, arguments);
  return binary;
}

}  // namespace ferry::detail

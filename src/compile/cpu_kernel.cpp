// CUDA source to a shared object for the CPU device.
#include <algorithm>
#include <set>

#include "compile/host_compiler.hpp"
#include "compile/locate.hpp"
#include "compile/object_file.hpp"
#include "compile/probe.hpp"
#include "compile/runtime/cpu/ferry/abi.h"
#include "compile/source_text.hpp"
#include "compile/toolkit.hpp"

namespace ferry::detail {
namespace {

std::string entry_text(const Request& request) {
  std::string symbols;
  for (const std::string& symbol : request.symbols) symbols += fmt::format("{{(void*)&{0}, sizeof({0})}}, ", symbol);
  return entry_mark() +
         (request.parameters.empty()
              ? fmt::format("template void ferry_signature<FERRY_DESCRIBE({})>();\n", request.name)
              : "") +
         fmt::format(
             "using ferry_entry = ferry_cpu::Entry<decltype(&{0}), &{0}>;\n"
             "static const ferry::abi::Symbol ferry_symbols[] = {{{1}{{nullptr, 0}}}};\n"
             "extern \"C\" __attribute__((externally_visible)) const ferry::abi::Module ferry_module = {{\n"
             "    ferry_entry::run_blocks, ferry_entry::run_thread, {2}, FERRY_RUN_RING({0}), ferry_symbols,\n"
             "    &ferry_cpu::hooks}};\n",
             request.name, symbols, request.free_block ? "ferry_entry::run_rows" : "nullptr");
}

std::string entry_of_loops(const Request& request) {
  std::string arguments;
  for (std::size_t i = 0; i < request.parameters.size(); ++i)
    arguments += fmt::format(", *static_cast<{}*>(launch->args[{}])", request.parameters[i].first, i);
  return fmt::format(
      "static void run_blocks(const ferry::abi::Launch* launch, unsigned long long first, unsigned long long last) {{\n"
      "  for (; first < last; ++first) {}(first, launch->grid[0]{});\n}}\n"
      "static ferry::abi::Hooks hooks;\n"
      "extern \"C\" __attribute__((externally_visible)) const ferry::abi::Module ferry_module = {{\n"
      "    run_blocks, nullptr, nullptr, nullptr, nullptr, &hooks}};\n",
      request.name, arguments);
}

bool is_shared_memory(const ObjectFile::Symbol& symbol) {
  const auto is_named = [&](std::string_view name) { return symbol.name.find(name) != std::string::npos; };
  const Strings own{"threadIdx",      "blockIdx",      "blockDim",         "gridDim", "ferry_dynamic_shared",
                    "ferry_lockstep", "ferry_running", "_TLS_MODULE_BASE_"};
  return symbol.is_thread_local && std::none_of(own.begin(), own.end(), is_named);
}

// Sends each maths function that the object calls in a vector form, in all of its forms, through one_width.h.
// libmvec's names are _ZGV<instruction set>N<width><v for each argument>_<function>.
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
    const int width = single ? 8 : 4;
    const auto form = [&, &name = name, arity = arity](char set, int count) {
      return fmt::format("_ZGV{}N{}{}_{}", set, count, std::string(arity, 'v'), name);
    };
    for (const auto& [symbol, count] : {std::pair{name, 1},
                                        {form('b', width / 2), width / 2},
                                        {form('c', width), width},
                                        {form('e', width * 2), width * 2}}) {
      const auto calls_it = [&symbol = symbol](const ObjectFile::Symbol& s) { return s.name == symbol; };
      if (std::none_of(object.symbols.begin(), object.symbols.end(), calls_it)) continue;
      text += fmt::format("FERRY_WRAP{}({}, {}, {}, {})\n", arity, symbol, form('d', width), real,
                          count == 1 ? real : fmt::format("Simd<{}, {}>::Vector", real, count));
      link.push_back("-Wl,--wrap=" + symbol);
    }
  }
  return text;
}

}  // namespace

Strings HostCompiler::kernel_options() const {
  return {"-std=gnu++17",
          "-I",
          place_.runtime / "common",
          "-I",
          place_.runtime / "cpu",
          "-fwhole-program",       // Other kernels of the file are dropped, with their barriers.
          "-fno-strict-aliasing",  // Kernels read floats as float4 and shared memory as any type.
          "-fno-extern-tls-init",
          "-fno-gnu-unique",
          "-fno-plt"};
}

void HostCompiler::link_kernel(const fs::path& object_path, const ObjectFile& object, Strings arguments) const {
  arguments.insert(arguments.begin(), object_path);
  if (const std::string wrappers = maths_wrappers(object, arguments); !wrappers.empty()) {
    write_file(place_.folder / "unit-maths.cpp", "#include <ferry/one_width.h>\n" + wrappers);
    arguments.insert(arguments.begin() + 1, {place_.folder / "unit-maths.cpp", "-I", place_.runtime / "cpu"});
  }
  link(Language::kCpp, arguments);
}

// GCC takes `ferry/prelude.h.gch` from the first folder that has it or the header, if its options were the same.
void HostCompiler::precompile_prelude() const {
  make_folders(place_.folder / "ferry");
  Strings arguments = kernel_options();
  arguments.insert(arguments.end(), {"-x", "c++-header", place_.runtime / "cpu/ferry/prelude.h", "-o",
                                     place_.folder / "ferry/prelude.h.gch"});
  run(Language::kCpp, arguments);
}

Binary HostCompiler::kernel() const {
  Strings options = kernel_options();
  if (!place_.precompiled.empty()) options.insert(options.begin(), {"-I", place_.precompiled});
  if (const auto stock = stock_folder()) options.insert(options.end(), {"-idirafter", *stock});
  for (const fs::path& folder : toolkit_includes({})) options.insert(options.end(), {"-idirafter", folder});
  const SourceTexts sources(request_);
  if (sources.mention_any({"activemask", "coalesced_"})) {
    // Equal calls in two branches must stay two calls.
    options.insert(options.end(), {"-fno-crossjumping", "-fno-tree-tail-merge", "-fno-optimize-sibling-calls"});
  }
  std::string text = "#include <ferry/prelude.h>\n";
  // It would slow every kernel's compiling.
  if (sources.mention_any({"tex1D", "tex2D", "tex3D", "TextureObject", "CUtexObject"}))
    text += "#include <ferry/textures.h>\n";
  text += user_text(request_) + entry_text(request_);
  const fs::path object_path = compile(Language::kCpp, text, options);
  if (sources.mention_any({"volatile"}) && std::ranges::any_of(ObjectFile(object_path).symbols, is_shared_memory)) {
    // See lockstep.h. A precompiled prelude lacks it.
    options.erase(options.begin(), options.begin() + (place_.precompiled.empty() ? 0 : 2));
    options.insert(options.end(), {"-fsanitize=thread", "-fsanitize-coverage=trace-pc",
                                   "--param=tsan-distinguish-volatile=1", "--param=tsan-instrument-func-entry-exit=0",
                                   "-fno-thread-jumps", "-fno-unswitch-loops", "-fno-split-paths", "-fno-split-loops"});
    compile(Language::kCpp, text, options);
  }
  const ObjectFile object(object_path);
  Binary binary;
  if (request_.parameters.empty()) binary.signature = parse_signature(object.find("ferry_signature")->name);
  binary.needs_fibers = object.find("ferry_suspend_") != nullptr;
  binary.synchronises = binary.needs_fibers || object.find("ferry_barrier_") != nullptr;
  binary.launch_bound = static_cast<int>(object.code_alignment / abi::kAlignmentPerThread);
  Strings arguments;
  for (const ObjectFile::Symbol& symbol : object.symbols) {
    if (!is_shared_memory(symbol)) continue;
    binary.has_shared_memory = true;
    if (!symbol.is_defined) arguments.push_back("-Wl,--defsym," + symbol.name + "=ferry_dynamic_shared");
  }
  link_kernel(object_path, object, arguments);
  return binary;
}

// Linking against the C++ library would take as long as compiling does.
Binary HostCompiler::loops() const {
  Strings options = kernel_options();
  options.emplace_back("-fno-exceptions");
  const fs::path object_path =
      compile(Language::kCpp, "#include <ferry/loops.h>\n" + request_.text + entry_of_loops(request_), options);
  link_kernel(object_path, ObjectFile(object_path), {"-nodefaultlibs", "-lgcc", "-lc"});
  return {};
}

}  // namespace ferry::detail

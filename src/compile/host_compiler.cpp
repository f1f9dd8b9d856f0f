#include "compile/host_compiler.hpp"

#include <fstream>

#include "compile/diagnose.hpp"
#include "compile/files_read.hpp"
#include "compile/source_text.hpp"
#include "compile/time_limit.hpp"
#include "system/process.hpp"

namespace ferry::detail {
namespace {

fs::path program_for(Language language) {
  const auto [variable, usual] = language == Language::kC         ? std::pair{"FERRY_CC", "gcc"}
                                 : language == Language::kFortran ? std::pair{"FERRY_FC", "gfortran"}
                                                                  : std::pair{"FERRY_CXX", "g++"};
  const std::string name = environment(variable).value_or(usual);
  if (const auto path = find_program(name)) return *path;
  fail("the compiler '{}' was not found; install {}, load its module, or set {} to its path", name, usual, variable);
}

// The lines of the first processor that -march=native depends on.
std::string processor() {
  std::ifstream info("/proc/cpuinfo");
  std::string text;
  for (std::string line; std::getline(info, line) && !line.empty();) {
    for (const char* key : {"flags", "model", "cpu family", "Features", "CPU part", "cpu\t"}) {
      if (line.starts_with(key)) text += line;
    }
  }
  return text;
}

bool is_for_link_only(const std::string& flag) {
  return !flag.starts_with('-') || flag.starts_with("-l") || flag.starts_with("-L") || flag.starts_with("-Wl,");
}

}  // namespace

std::string HostCompiler::identity(Language language) {
  static const std::string this_processor = processor();
  std::string text = file_stamp(fs::canonical(program_for(language))) + this_processor;
  for (const char* variable : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"}) {
    text += "\n" + environment(variable).value_or("");
  }
  return text;
}

std::string HostCompiler::run(Language language, const Strings& arguments) const {
  Strings command{program_for(language).string(), "-O3", "-march=native", "-fPIC", "-w", "-pipe", "-fmax-errors=3",
                  "-fno-diagnostics-show-caret", "-fno-math-errno", "-fno-trapping-math",
                  // A loop's vector body and its scalar end could fuse differently, and a tile's shape change a bit.
                  "-ffp-contract=off"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const TimeLimit limit(fmt::format("the compiler '{}'", command.front()), place_.cancel);
  const ProcessResult result = run_process(command, true, [&] { limit.check(); });
  if (result.status != 0) explain_failure(request_, {}, result.output);
  return result.output;
}

fs::path HostCompiler::compile(Language language, const std::string& text, const Strings& options) const {
  // gfortran tells fixed from free form by the extension, and preprocesses if it is in capitals.
  const std::string given = fs::path(request_.origin.file).extension();
  const char* fortran = given == ".f" || given == ".F" ? "unit.F" : "unit.F90";
  const fs::path source = place_.folder / (language == Language::kC         ? "unit.c"
                                           : language == Language::kFortran ? fortran
                                                                            : "unit.cpp");
  fs::path object = place_.folder / "unit.o";
  write_file(source, text);
  Strings arguments{"-c", source, "-o", object, "-I", source_folder(request_)};
  arguments.insert(arguments.end(), options.begin(), options.end());
  for (const std::string& flag : flags_for(request_, false)) {
    if (!is_for_link_only(flag)) arguments.push_back(flag);
  }
  const fs::path rule = place_.folder / "unit.d";
  const bool is_users = request_.parameters.empty();
  if (is_users) arguments.insert(arguments.end(), {"-MD", "-MF", rule});
  run(language, arguments);
  if (is_users) note_files_read(place_, prerequisites_in(read_file(rule)));
  return object;
}

// With -MG it passes over the headers that it does not find, which are those of CUDA and of the system.
Strings HostCompiler::headers_for_a_gpu(const Target& target) const {
  const fs::path source = place_.folder / "includes.cpp";
  const fs::path rule = place_.folder / "includes.d";
  write_file(source, user_text(request_));
  Strings command{program_for(Language::kCuda),
                  "-M",
                  "-MG",
                  "-MF",
                  rule,
                  "-w",
                  "-nostdinc",
                  source,
                  "-I",
                  source_folder(request_),
                  "-D__CUDACC__",
                  "-D__CUDACC_RTC__",
                  fmt::format("-D__CUDA_ARCH__={}0", target.capability())};
  std::ranges::copy_if(flags_for(request_, false), std::back_inserter(command), std::not_fn(is_for_link_only));
  const TimeLimit limit("the preprocessor", place_.cancel);
  // An `#error` for want of those headers is no fault: NVRTC has the last word on the source.
  run_process(command, true, [&] { limit.check(); });
  return prerequisites_in(fs::exists(rule) ? read_file(rule) : "");
}

void HostCompiler::link(Language language, Strings arguments) const {
  arguments.insert(arguments.end(),
                   {"-shared", "-o", place_.folder / kBinaryName, "-Wl,--no-undefined", "-Wl,-Bsymbolic"});
  for (const std::string& flag : flags_for(request_, false)) {
    // These at the link would make loading the library flush denormals to zero in the whole process.
    if (flag == "-ffast-math" || flag == "-Ofast" || flag == "-funsafe-math-optimizations") continue;
    if (flag.starts_with("-include")) continue;
    arguments.push_back(flag);
    if (flag.starts_with("-L")) arguments.insert(arguments.end(), {"-Xlinker", "-rpath=" + flag.substr(2)});
  }
  arguments.emplace_back("-lm");
  run(language, arguments);
  if (std::ranges::none_of(request_.flags, is_for_link_only)) return;
  // Apart from the first, whose errors this would bury. Some linkers name an archive as `ARCHIVE(MEMBER)`.
  arguments.emplace_back("-Wl,--trace");
  const std::string trace = run(language, arguments);
  note_files_read(place_, split(trace, "\n"));
  note_files_read(place_, split(trace, "\n()"));
}

}  // namespace ferry::detail

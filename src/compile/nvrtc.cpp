#include "compile/nvrtc.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <memory>

#include <future>
#include <thread>
#include "compile/diagnose.hpp"
#include "compile/files_read.hpp"
#include "compile/host_compiler.hpp"
#include "compile/locate.hpp"
#include "compile/probe.hpp"
#include "compile/source_text.hpp"
#include "compile/time_limit.hpp"
#include "compile/toolkit.hpp"

namespace ferry::detail {
namespace {

// clang-format off
#define FERRY_NVRTC_FUNCTIONS(X)                                                                                \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcAddNameExpression) \
  X(nvrtcCompileProgram) X(nvrtcGetLoweredName) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog)                 \
  X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX) X(nvrtcGetNumSupportedArchs)          \
  X(nvrtcGetSupportedArchs)
// clang-format on

struct Nvrtc {
  FERRY_NVRTC_FUNCTIONS(FERRY_DECLARE_FUNCTION)
  fs::path path;
  int major = 0;
  int minor = 0;

  explicit Nvrtc(const Target& target) {
    if (target.driver_major != 0 && target.driver_major < 12)
      fail("the NVIDIA driver is for CUDA {}, and ferry needs 12 or newer", target.driver_major);
    const SharedLibrary library = open_toolkit_library(kNvrtc, target.driver_major);
    FERRY_NVRTC_FUNCTIONS(FERRY_BIND_FUNCTION)
    path = fs::canonical(library.path());
    check(nvrtcVersion(&major, &minor));
    // NVRTC opens this by name, which fails if its folder is not on the library path and it is not loaded yet.
    const fs::path builtins = path.parent_path() / fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
    if (fs::exists(builtins)) static_cast<void>(SharedLibrary({builtins}));
  }

  // A GPU that NVRTC does not know gets PTX for the newest that it knows below it, which the driver compiles. A target
  // such as `compute_90` asks for PTX.
  [[nodiscard]] std::string arch_for(const Target& target) const {
    if (target.arch.starts_with("compute_")) {
      const std::string known = arch_for({"sm_" + target.arch.substr(8), target.driver_major});
      return "compute" + known.substr(known.find('_'));
    }
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(static_cast<std::size_t>(count));
    check(nvrtcGetSupportedArchs(known.data()));  // In ascending order.
    const auto above = std::upper_bound(known.begin(), known.end(), target.capability());
    const bool may_be_a_typo = target.driver_major == 0 && above != known.end();
    if (above == known.begin() || above[-1] == target.capability() || may_be_a_typo) return target.arch;
    return fmt::format("compute_{}", above[-1]);
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail("NVRTC failed: {}", nvrtcGetErrorString(result));
  }
};

const Nvrtc& nvrtc_for(const Target& target) {
  static const Nvrtc nvrtc(target);
  return nvrtc;
}

// As in `#include NAME(x)`, where a search of the sources cannot tell which header is meant.
bool includes_by_macro(const Request& request, const Nvrtc& nvrtc) {
  const auto is_such = [](const std::string& line) {
    const Strings words = split(line, " \t#");
    return words.size() > 1 && words[0] == "include" && line.find('#') < line.find("include") &&
           words[1].find_first_of("\"<") != 0;
  };
  const std::vector<fs::path> toolkit = toolkit_includes(nvrtc.path);
  std::string text = request.text;
  for (const fs::path& file : scanned_files(request, Reach::kAllFolders)) {
    if (std::ranges::none_of(toolkit, [&](const fs::path& folder) { return is_beneath(folder, file); }))
      text += "\n" + read_file(file);
  }
  return std::ranges::any_of(split(text, "\r\n"), is_such);
}

Strings options_for(const Request& request, const Target& target, const Workplace& place, const Nvrtc& nvrtc) {
  const fs::path& runtime = place.runtime;
  Strings options = flags_for(request, true);
  const auto sets_standard = [](const std::string& flag) {
    return flag.starts_with("-std") || flag.starts_with("--std");
  };
  if (std::none_of(options.begin(), options.end(), sets_standard)) options.emplace_back("--std=c++17");
  options.insert(options.end(), {"--gpu-architecture=" + nvrtc.arch_for(target), "--device-as-default-execution-space",
                                 "--device-int128", "--disable-warnings"});
  // From 12.9 on, NVRTC starts the driver to use its cache. Ferry has its own.
  if (std::pair(nvrtc.major, nvrtc.minor) >= std::pair(12, 9)) options.emplace_back("--no-cache");
  std::vector<fs::path> includes{source_folder(request), runtime / "common", runtime / "nvrtc"};
  for (const fs::path& folder : toolkit_includes(nvrtc.path)) includes.push_back(folder);
  if (const auto stock = stock_folder()) includes.push_back(*stock);
  if (request.parameters.empty()) std::ranges::copy(further_include_folders(request), std::back_inserter(includes));
  for (const fs::path& folder : includes) options.push_back("--include-path=" + folder.string());
  return options;
}

// NVRTC has no -MD. Its profile, from --fdevice-time-trace, would name each header, but writing that crashes 13.0.
Strings headers_read(const Request& request, const Target& target, const Workplace& place, const Nvrtc& nvrtc) {
  const std::set<fs::path> found = scanned_files(request, Reach::kAllFolders);
  Strings headers{found.begin(), found.end()};
  if (includes_by_macro(request, nvrtc))
    std::ranges::copy(HostCompiler(request, place).headers_for_a_gpu(target), std::back_inserter(headers));
  return headers;
}

// NVRTC cannot be interrupted, so a compilation that is given up goes on, on a thread that owns what it needs.
bool compile_in_time(const Nvrtc& nvrtc, const std::shared_ptr<nvrtcProgram>& program, const Strings& options,
                     const CancelToken& cancel) {
  const TimeLimit limit("NVRTC", cancel);
  std::packaged_task<bool()> task([compile = nvrtc.nvrtcCompileProgram, program, options] {
    std::vector<const char*> pointers;
    pointers.reserve(options.size());
    for (const std::string& option : options) pointers.push_back(option.c_str());
    return compile(*program, static_cast<int>(pointers.size()), pointers.data()) == NVRTC_SUCCESS;
  });
  std::future<bool> result = task.get_future();
  std::thread thread(std::move(task));
  try {
    while (result.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) limit.check();
  } catch (...) {
    thread.detach();
    throw;
  }
  thread.join();
  return result.get();
}

}  // namespace

bool built_with_cuda() { return true; }

std::string nvrtc_identity(const Target& target) { return file_stamp(nvrtc_for(target).path) + " " + target.arch; }

Binary compile_with_nvrtc(const Request& request, const Target& target, const Workplace& place) {
  const Nvrtc& nvrtc = nvrtc_for(target);
  const bool probes = request.parameters.empty();
  const std::string text = "#include <ferry/prelude.h>\n" + user_text(request) + entry_mark() +
                           (probes ? fmt::format("using ferry_kernel = FERRY_DESCRIBE({});\n", request.name) : "");
  nvrtcProgram program = nullptr;
  const auto headers = headers_without_marks(request);
  std::vector<const char*> header_names;
  std::vector<const char*> header_texts;
  for (const auto& [name, header] : headers) {
    header_names.push_back(name.c_str());
    header_texts.push_back(header.c_str());
  }
  nvrtc.check(nvrtc.nvrtcCreateProgram(&program, text.c_str(), "ferry-unit.cu", static_cast<int>(headers.size()),
                                       header_texts.data(), header_names.data()));
  const std::shared_ptr<nvrtcProgram> owner(new nvrtcProgram(program), [&nvrtc](nvrtcProgram* owned) {
    nvrtc.nvrtcDestroyProgram(owned);
    delete owned;
  });

  Strings names{request.name};
  if (probes) names.insert(names.begin(), "ferry_signature<ferry_kernel>");
  for (const std::string& symbol : request.symbols) names.push_back("&" + symbol);
  for (const std::string& name : names) nvrtc.check(nvrtc.nvrtcAddNameExpression(program, name.c_str()));

  std::size_t size = 0;
  if (!compile_in_time(nvrtc, owner, options_for(request, target, place, nvrtc), place.cancel)) {
    nvrtc.check(nvrtc.nvrtcGetProgramLogSize(program, &size));
    std::string log(size, '\0');
    nvrtc.check(nvrtc.nvrtcGetProgramLog(program, log.data()));
    log.resize(log.find('\0'));
    if (log.find("--gpu-architecture") != std::string::npos) {
      fail("NVRTC {}.{} cannot compile for {}; Toolkit 13 needs sm_75 or newer, and older GPUs need Toolkit 12",
           nvrtc.major, nvrtc.minor, target.arch);
    }
    explain_failure(request, target, log);
  }

  for (std::string& name : names) {
    const char* lowered = nullptr;
    nvrtc.check(nvrtc.nvrtcGetLoweredName(program, name.c_str(), &lowered));
    name = lowered;
  }
  const bool is_ptx = nvrtc.arch_for(target).starts_with("compute_");
  nvrtc.check((is_ptx ? nvrtc.nvrtcGetPTXSize : nvrtc.nvrtcGetCUBINSize)(program, &size));
  std::string image(size, '\0');
  nvrtc.check((is_ptx ? nvrtc.nvrtcGetPTX : nvrtc.nvrtcGetCUBIN)(program, image.data()));
  write_file(place.folder / kBinaryName, image);
  if (probes) note_files_read(place, headers_read(request, target, place, nvrtc));

  Binary binary;
  auto name = names.begin();
  if (probes) binary.signature = parse_signature(*name++);
  binary.entry = *name++;
  binary.symbols.assign(name, names.end());
  return binary;
}

}  // namespace ferry::detail

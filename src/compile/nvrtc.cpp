#include "compile/nvrtc.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <memory>

#include "compile/diagnose.hpp"
#include "compile/host_compiler.hpp"
#include "compile/probe.hpp"
#include "compile/source_text.hpp"
#include "core/process.hpp"
#include "core/shared_library.hpp"

namespace ferry::detail {
namespace {

// clang-format off
#define FERRY_NVRTC_FUNCTIONS(X)                                                                                \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcAddNameExpression) \
  X(nvrtcCompileProgram) X(nvrtcGetLoweredName) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog)                 \
  X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)
// clang-format on

// Where a CUDA Toolkit may be, most likely first.
std::vector<fs::path> toolkit_folders() {
  std::vector<fs::path> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"}) {
    if (const auto folder = environment(variable)) folders.emplace_back(*folder);
  }
  if (const auto nvcc = find_program("nvcc")) folders.push_back(fs::canonical(*nvcc).parent_path().parent_path());
  folders.insert(folders.end(), {"/usr/local/cuda", "/usr"});
  return folders;
}

struct Nvrtc {
  FERRY_NVRTC_FUNCTIONS(FERRY_DECLARE_FUNCTION)
  fs::path path;
  int major = 0;
  int minor = 0;

  explicit Nvrtc(const Target& target) {
    if (target.driver_major != 0 && target.driver_major < 12)
      fail("the NVIDIA driver is for CUDA {}, and ferry needs 12 or newer", target.driver_major);
    const SharedLibrary library =
        open_toolkit_library("NVRTC", "libnvrtc.so.13", "libnvrtc.so.12", target.driver_major);
    FERRY_NVRTC_FUNCTIONS(FERRY_BIND_FUNCTION)
    path = fs::canonical(library.path());
    check(nvrtcVersion(&major, &minor));
    // NVRTC opens this by name, which fails if its folder is not on the library path and it is not loaded yet.
    const fs::path builtins = path.parent_path() / fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
    if (fs::exists(builtins)) static_cast<void>(SharedLibrary({builtins}));
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail("NVRTC failed: {}", nvrtcGetErrorString(result));
  }
};

const Nvrtc& nvrtc_for(const Target& target) {
  static const Nvrtc nvrtc(target);
  return nvrtc;
}

Strings options_for(const Request& request, const Target& target, const fs::path& runtime, const Nvrtc& nvrtc) {
  Strings options = flags_for(request, true);
  const auto sets_standard = [](const std::string& flag) {
    return flag.starts_with("-std") || flag.starts_with("--std");
  };
  if (std::none_of(options.begin(), options.end(), sets_standard)) options.emplace_back("--std=c++17");
  options.insert(options.end(), {"--gpu-architecture=" + target.arch, "--device-as-default-execution-space",
                                 "--device-int128", "--disable-warnings"});
  // From 12.9 on, NVRTC starts the driver to use its cache. Ferry has its own.
  if (std::pair(nvrtc.major, nvrtc.minor) >= std::pair(12, 9)) options.emplace_back("--no-cache");
  std::vector<fs::path> includes{source_folder(request), runtime / "common", runtime / "nvrtc"};
  // The headers of the Toolkit that this NVRTC belongs to come first.
  std::vector<fs::path> toolkits = toolkit_folders();
  toolkits.insert(toolkits.begin(), nvrtc.path.parent_path().parent_path());
  for (const fs::path& toolkit : toolkits) {
    if (!fs::exists(toolkit / "include/cuda_fp16.h")) continue;
    includes.insert(includes.end(), {toolkit / "include", toolkit / "include/cccl"});
    break;
  }
  for (const fs::path& folder : includes) options.push_back("--include-path=" + folder.string());
  return options;
}

}  // namespace

bool built_with_cuda() { return true; }

SharedLibrary open_toolkit_library(std::string_view name, const std::string& in_13, const std::string& in_12,
                                   int driver_major) {
  Strings paths;
  for (const std::string& file : {in_13, in_12}) {
    if (driver_major == 12 && file == in_13) continue;  // A driver runs its own major version and older ones.
    paths.push_back(file);
    for (const fs::path& folder : toolkit_folders())
      paths.insert(paths.end(), {folder / "lib64" / file, folder / "lib" / file});
  }
  try {
    return SharedLibrary(paths);
  } catch (const Error& error) {
    fail("cannot load {}: {}. Load the CUDA Toolkit's module, or set CUDA_HOME{}", name, error.message(),
         driver_major == 12 ? "; this driver needs Toolkit 12" : "");
  }
}

std::string nvrtc_identity(const Target& target) { return file_stamp(nvrtc_for(target).path) + " " + target.arch; }

Binary compile_with_nvrtc(const Request& request, const Target& target, const fs::path& runtime,
                          const fs::path& folder) {
  const Nvrtc& nvrtc = nvrtc_for(target);
  const std::string text = "#include <ferry/prelude.h>\n" + user_text(request) + entry_mark() +
                           fmt::format("using ferry_kernel = FERRY_DESCRIBE({});\n", request.name);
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
  const std::unique_ptr<nvrtcProgram, decltype(nvrtc.nvrtcDestroyProgram)> owner(&program, nvrtc.nvrtcDestroyProgram);

  Strings names{"ferry_signature<ferry_kernel>", request.name};
  for (const std::string& symbol : request.symbols) names.push_back("&" + symbol);
  for (const std::string& name : names) nvrtc.check(nvrtc.nvrtcAddNameExpression(program, name.c_str()));

  const Strings options = options_for(request, target, runtime, nvrtc);
  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());
  std::size_t size = 0;
  if (nvrtc.nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data()) != NVRTC_SUCCESS) {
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
  nvrtc.check(nvrtc.nvrtcGetCUBINSize(program, &size));
  std::string cubin(size, '\0');
  nvrtc.check(nvrtc.nvrtcGetCUBIN(program, cubin.data()));
  write_file(folder / kBinaryName, cubin);

  Binary binary;
  binary.signature = parse_signature(names[0]);
  binary.entry = names[1];
  binary.symbols.assign(names.begin() + 2, names.end());
  return binary;
}

}  // namespace ferry::detail

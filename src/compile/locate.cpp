#include "compile/locate.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <map>

namespace ferry::detail {
namespace {

std::vector<fs::path> search_path(const fs::path& job_folder) {
  std::vector<fs::path> folders{job_folder};
  for (const std::string& folder : split(environment("FERRY_KERNEL_PATH").value_or(""), ":"))
    folders.emplace_back(folder);
  if (const auto stock = stock_folder()) folders.push_back(*stock);
  return folders;
}

Language language_of(const KernelSpec& step) {
  using enum Language;
  // clang-format off
  static const std::map<std::string, Language> languages{
      {".cu", kCuda}, {".cuh", kCuda}, {".c", kC}, {".cpp", kCpp}, {".cc", kCpp}, {".cxx", kCpp}, {".f90", kFortran},
      {".F90", kFortran}, {".f", kFortran}, {".F", kFortran}, {".so", kSharedObject}, {".ptx", kPtx}, {".cubin", kCubin}};
  // clang-format on
  const fs::path name = step.code.value;
  if (const auto found = languages.find(name.extension()); found != languages.end()) return found->second;
  if (name.filename().string().find(".so.") != std::string::npos) return kSharedObject;
  refuse(step.code.place, "cannot tell what '{}' is: {}", step.code.value,
         step.origin == Origin::kSource ? "a source ends in .cu, .cuh, .c, .cpp or .f90; inline text goes in 'code'"
                                        : "a library ends in .so, .ptx or .cubin");
}

fs::path find_code(const KernelSpec& step, Language language, const fs::path& job_folder) {
  Strings looked;
  for (const fs::path& folder : search_path(job_folder)) {
    std::error_code missing;
    const fs::path path = folder / step.code.value;
    if (fs::is_regular_file(path, missing)) return language == Language::kSharedObject ? fs::absolute(path) : path;
    looked.push_back(folder.empty() ? "." : folder.string());
  }
  // A bare name may be one of the system's libraries, which the loader finds.
  if (language == Language::kSharedObject && !fs::path(step.code.value).has_parent_path()) return step.code.value;
  Strings known;
  for (const std::string& folder : looked) {
    std::error_code missing;
    for (const auto& file : fs::directory_iterator(folder, missing)) known.push_back(file.path().filename());
  }
  refuse(step.code.place, "'{}' was not found in {}{}", step.code.value, join(looked), suggest(step.code.value, known));
}

// Joins each flag to its separate value, and makes the paths in flags relative to the job's folder.
Strings normal_flags(const Strings& flags, const fs::path& job_folder) {
  const auto from_job = [&](const std::string& path) { return fs::absolute(job_folder / path).string(); };
  Strings result;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    std::string flag = flags[i];
    if (!flag.starts_with('-')) flag = from_job(flag);
    for (const std::string prefix :
         {"-I", "-L", "-include", "-iquote", "-isystem", "-idirafter", "-D", "-U", "-l", "-Xptxas"}) {
      if (flag == prefix && i + 1 < flags.size()) flag += (prefix == "-Xptxas" ? "=" : "") + flags[++i];
      const bool takes_path = prefix == "-I" || prefix == "-L" || prefix.starts_with("-i");
      if (takes_path && flag.starts_with(prefix))
        flag = prefix + from_job(std::string(trim(flag.substr(prefix.size()))));
    }
    result.push_back(flag);
  }
  return result;
}

// The name goes into generated source, so it may be only a name: `blur`, `ns::blur<unsigned char, -3>`.
void check_name(const Name& kernel) {
  const std::string& name = kernel.value;
  const std::size_t open = name.find('<');
  const Strings path = split(trim(std::string_view(name).substr(0, open)), ":");
  bool valid = !path.empty() && std::all_of(path.begin(), path.end(), is_identifier);
  if (open != std::string::npos) {
    valid = valid && name.ends_with('>') &&
            std::count(name.begin(), name.end(), '<') == std::count(name.begin(), name.end(), '>');
    for (const std::string& word : split(name.substr(open), "<>,: *+-")) valid = valid && is_identifier("_" + word);
  }
  if (!valid) refuse(kernel.place, "'{}' is not a function's name, such as 'blur' or 'blur<float, 3>'", name);
}

}  // namespace

// This code is in the program or in the library, and those are in the build folder or beneath an installation's prefix.
std::optional<fs::path> stock_folder() {
  Dl_info info{};
  link_map* object = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&stock_folder), &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  fs::path prefix = true_path(object->l_name[0] == '\0' ? "/proc/self/exe" : object->l_name);
  for (int up = 0; up < 3; ++up) {
    prefix = prefix.parent_path();
    if (std::error_code missing; fs::exists(prefix / "share/ferry/kernels", missing))
      return prefix / "share/ferry/kernels";
  }
  return std::nullopt;
}

std::string locate_code(const std::string& name) {
  const KernelSpec step{.code = {name}};
  const fs::path path = find_code(step, language_of(step), {});
  return fs::exists(path) ? fs::absolute(path) : path;
}

Request request_for_text(std::string name, std::string text) {
  return {.name = std::move(name), .text = std::move(text), .origin = {"ferry.cu"}, .free_block = true};
}

Request request_for(const KernelSpec& step, const fs::path& job_path) {
  check_name(step.kernel);
  Request request;
  request.name = step.kernel.value;
  if (step.origin == Origin::kInline) {
    request.text = step.code.value;
    request.origin = step.code.place;
  } else {
    request.language = language_of(step);
    request.origin = {find_code(step, request.language, job_path.parent_path())};
    if (request.language != Language::kSharedObject) {
      request.text = blame(step.code.place, [&] { return read_file(request.origin.file); });
    }
  }
  for (const auto& [name, value] : step.defines) request.defines.emplace_back(name.value, value);
  for (const auto& [symbol, array] : step.constants) request.symbols.push_back(symbol.value);
  request.flags = normal_flags(step.flags, job_path.parent_path());
  request.free_block = step.block.empty() && step.grid.empty();

  const Language language = request.language;
  if (step.signature) {
    if (language == Language::kCuda)
      refuse(step.signature->place, "CUDA source reports its own signature; remove this");
    request.prototype = step.signature->value;
  } else if (language != Language::kCuda && language != Language::kC && language != Language::kCpp) {
    refuse(step.code.place, "built code and Fortran need a 'signature', such as 'void {}(float* y, const int* n)'",
           request.name);
  }
  return request;
}

}  // namespace ferry::detail

#include "compile/compiler.hpp"

#include <nlohmann/json.hpp>

#include "compile/device_code.hpp"
#include "compile/diagnose.hpp"
#include "compile/files_read.hpp"
#include "compile/host_compiler.hpp"
#include "compile/nvrtc.hpp"
#include "compile/probe.hpp"
#include "compile/runtime_files.hpp"
#include "compile/source_text.hpp"
#include "compile/tokens.hpp"
#include "ferry/version.hpp"
#include "system/shared_library.hpp"

namespace ferry::detail {

// CBOR, because source text need not be UTF-8.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, file, line)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, name, language, text, origin, defines, flags, prototype, symbols,
                                   free_block, parameters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Binary, entry, symbols, synchronises, needs_fibers, has_shared_memory,
                                                launch_bound, fetches)

namespace {

// Part of every key. Raise it when the same request would now be built or recorded differently.
constexpr int kRecipe = 5;

std::string encode(const nlohmann::json& json) {
  std::string bytes;
  nlohmann::json::to_cbor(json, bytes);
  return bytes;
}

std::string encode_binary(const Binary& binary) {
  nlohmann::json json = binary;
  json["signature"] = nlohmann::json::array();
  for (const Parameter& p : binary.signature) json["signature"].push_back({p.spelling, p.bytes, p.is_const});
  return encode(json);
}

std::string tools_for(const Request& request, const Target& target) {
  const Language language = request.language;
  std::string tools = request.prototype.empty() ? "" : HostCompiler::identity(Language::kCpp);
  if (language == Language::kCuda && target.is_cuda()) return tools + nvrtc_identity(target);
  if (language == Language::kPtx || language == Language::kCubin || language == Language::kSharedObject) return tools;
  return tools + HostCompiler::identity(language);
}

void find_in_library(const Request& request, Binary& binary) {
  const SharedLibrary library = SharedLibrary::latest(request.origin.file);
  binary.file = library.path();
  binary.source_hash = digest(file_stamp(binary.file));
  binary.entry = library.find(request.name) != nullptr ? request.name : request.name + "_";  // As Fortran names it.
  if (library.find(binary.entry) == nullptr) {
    fail("{} exports no '{}'; a C++ function needs extern \"C\"", request.origin.file, request.name);
  }
}

// The loader may find other libraries than the linker did, and more.
void add_loaded_libraries(const Request& request, Binary& binary) {
  const auto is_library = [](const std::string& flag) {
    return flag.starts_with("-l") || (!flag.starts_with('-') && flag.find(".so") != std::string::npos);
  };
  if (request.language != Language::kSharedObject &&
      !(binary.is_host_function && std::ranges::any_of(request.flags, is_library)))
    return;
  std::optional<SharedLibrary> library;
  try {
    library = SharedLibrary::latest(binary.file);
  } catch (const Error&) {
    return;  // A login node may lack what it needs. A run that loads it says why it cannot.
  }
  binary.dependencies.merge(library->needed());
}

Binary compile_kernel(const Request& request, const Target& target, const Workplace& place) {
  return target.is_cuda() ? compile_with_nvrtc(request, target, place) : HostCompiler(request, place).kernel();
}

// A file that is also a program fails as it is, and then goes without what its kernel does not use.
Binary compile_any_kernel(Request request, const Target& target, const Workplace& place) {
  try {
    return compile_kernel(request, target, place);
  } catch (const CompileError&) {
    const std::string whole = std::exchange(request.text, device_code_of(request));
    if (!request.parameters.empty() || request.text == whole) throw;
  }
  return compile_kernel(request, target, place);
}

std::string advice_on_gpus(const Request& request, const Workplace& place) {
  const Target target{"sm_90"};
  try {
    static_cast<void>(nvrtc_identity(target));
  } catch (const Error&) {
    return {};
  }
  try {
    compile_any_kernel(request, target, place);
    return ". The file compiles for a GPU, so run this job on one";
  } catch (const CompileError&) {
    return ". The file does not compile for a GPU either; 'ferry check --arch sm_90' says why";
  }
}

void add_fetches(std::string_view code, std::map<std::string, int>& fetches) {
  const std::vector<Token> tokens = tokens_of(code);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view word = tokens[i].text;
    if (tokens[i].kind == Token::Kind::kDirective) add_fetches(word.substr(1), fetches);
    if (!word.starts_with("tex") || word.find('D') != 4 || std::isdigit(word[3]) == 0) continue;
    const std::string_view type = i + 2 < tokens.size() && tokens[i + 1].text == "<" ? tokens[i + 2].text : "";
    const auto is_vector = [&](const char* width) {
      return std::ranges::any_of(split("float int uint short ushort char uchar", " "),
                                 [&](const std::string& part) { return type == part + width; });
    };
    const int components = is_vector("4") ? 4 : is_vector("2") ? 2 : 1;
    int& fewest = fetches.try_emplace(std::string(word), components).first->second;
    fewest = std::min(fewest, components);
  }
}

Binary build_kernel(const Request& request, const Target& target, const Workplace& place) {
  try {
    Binary binary = compile_any_kernel(request, target, place);
    if (SourceTexts(request).mention_any({"TextureObject_t", "CUtexObject"}))
      add_fetches(device_code_of(request), binary.fetches);
    return binary;
  } catch (const CompileError& error) {
    if (error.missing_feature().empty()) throw;
    fail("{}\nThe CPU device lacks {}{}", error.message(), error.missing_feature(), advice_on_gpus(request, place));
  }
}

}  // namespace

Compiler::Compiler(const fs::path& cache_folder) : cache_(cache_folder), runtime_(runtime_folder(cache_)) {}

Compiler::Key Compiler::key_of(const Request& request, const Target& target) const {
  const bool is_gpu_code = request.language == Language::kPtx || request.language == Language::kCubin;
  if (is_gpu_code && !target.is_cuda()) {
    fail(
        "{} is built for a GPU, and the CPU device runs only source. Run this job on a GPU, or check it with --arch "
        "sm_90",
        request.origin.file);
  }
  const bool is_whole = is_gpu_code || !request.parameters.empty();
  std::string source_hash = is_whole ? digest(request.text) : hash_sources(request);
  const bool reaches_further = !is_whole && !further_include_folders(request).empty();
  std::string entry = fmt::format("{} {} {} {} {} {}", kVersion, kRecipe, runtime_.filename().string(),
                                  reaches_further ? hash_sources(request, Reach::kAllFolders) : source_hash,
                                  tools_for(request, target), encode(request));
  return {std::move(entry), std::move(source_hash)};
}

// An entry never changes. So if a file that its compiler read has, the files' new versions name the next one to try.
std::string Compiler::current_key(std::string key, const Request& request) const {
  while (cache_.has(key)) {
    const FilesRead files(cache_.path_of(key), request);
    if (files.is_current) break;
    key += files.versions + "+";
  }
  return key;
}

bool Compiler::has_built(const Request& request, const Target& target) const {
  return cache_.has(current_key(key_of(request, target).entry, request));
}

Binary Compiler::build(const Request& request, const Target& target, const CancelToken& cancel) const {
  const auto [key, source_hash] = key_of(request, target);
  const fs::path entry = cache_.entry(current_key(key, request), cancel, [&](const fs::path& folder) {
    const Workplace place{folder, runtime_, cancel};
    const auto started = std::chrono::system_clock::now();
    write_file(folder / "result", encode_binary(build_in(place, request, target)));
    write_file(folder / "request", encode(request));
    if (request.parameters.empty()) record_files_read(place, request, started);
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
      if (file.path().filename().string().starts_with("unit")) fs::remove(file);
    }
  });
  Binary binary = binary_of_entry(entry);
  binary.is_host_function = runs_on_host(request.language);
  binary.source_hash = source_hash;
  binary.dependencies = FilesRead(entry, request).own;
  if (request.language == Language::kSharedObject) find_in_library(request, binary);
  add_loaded_libraries(request, binary);
  return binary;
}

fs::path Compiler::precompiled_prelude(const CancelToken& cancel) const {
  const std::string key = "prelude" + runtime_.filename().string() + HostCompiler::identity(Language::kCuda);
  return cache_.entry(
      key, cancel, [&](const fs::path& folder) { HostCompiler({}, {folder, runtime_, cancel}).precompile_prelude(); });
}

Binary Compiler::build_in(Workplace place, const Request& request, const Target& target) const {
  // Precompiling takes as long as two kernels do, so a job's only kernel goes without. A user's flags might not suit
  // it.
  if (request.language == Language::kCuda && !target.is_cuda() &&
      (request.flags.empty() || !request.parameters.empty()) && ++kernels_built_ > 2)
    place.precompiled = precompiled_prelude(place.cancel);
  const HostCompiler host(request, place);
  const fs::path& folder = place.folder;
  Binary binary;
  if (request.language == Language::kCuda) {
    binary = build_kernel(request, target, place);
  } else if (request.language == Language::kLoops) {
    binary = host.loops();
  } else if (!runs_on_host(request.language)) {
    write_file(folder / kBinaryName, request.text);
    binary.entry = request.name;
    binary.symbols = request.symbols;
  } else if (request.language != Language::kSharedObject) {
    binary = host.host_function();
  }
  if (!request.prototype.empty()) binary.signature = host.prototype();
  for (const auto& [spelling, bytes] : request.parameters)
    binary.signature.push_back(describe_parameter(spelling, bytes));
  return binary;
}

Binary binary_of_entry(const fs::path& entry) {
  const auto json = nlohmann::json::from_cbor(read_file(entry / "result"), true, false);
  if (json.is_discarded()) fail("the kernel cache is damaged; remove '{}'", entry.string());
  auto binary = json.get<Binary>();
  for (const nlohmann::json& p : json.at("signature")) {
    binary.signature.push_back(describe_parameter(p[0].get<std::string>(), p[1]));
    binary.signature.back().is_const = p[2];
  }
  binary.file = entry / kBinaryName;
  return binary;
}

Request request_of_entry(const fs::path& entry) {
  return nlohmann::json::from_cbor(read_file(entry / "request")).get<Request>();
}

}  // namespace ferry::detail

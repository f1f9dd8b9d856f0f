#include "promise/verdicts.hpp"

#include "compile/cache.hpp"
#include "device/python_function.hpp"
#include "expr/evaluate.hpp"
#include "ferry/version.hpp"
#include "session/build_steps.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kSmallArrayBytes = 4096;

Cache verdict_cache() { return Cache(Cache::default_folder() / "verdicts"); }

std::string describe_expression(const Program& program, const Expr& expr) {
  std::string text = expr.source;
  for_each_name(expr.root, [&](const ExprNode& node) {
    if (const auto param = program.params.find(node.text); param != program.params.end()) text += "=" + param->second;
  });
  return text;
}

Strings describe_call(const Program& program, const Step& step) {
  Strings parts;
  for (const Argument& argument : step.args) {
    if (const auto* number = std::get_if<Number>(&argument.value)) parts.push_back(to_string(*number));
    if (const auto& t = argument.texture) {
      parts.push_back(fmt::format("{} {} {} {} {}", t->is_filtered, static_cast<int>(t->address), t->is_normalized,
                                  t->is_layered, t->channels));
    }
  }
  for (const std::set<ArrayId>& arrays : {step.tiled, step.whole, step.scalars}) {
    for (const ArrayId id : arrays) {
      const Array& array = program.arrays[id];
      parts.push_back(fmt::format("{} {} {} {} {} {}", array.name(), name_of(array.type), array.dims, array.shape,
                                  step.writes.contains(id), step.reduce.contains(id) ? step.reduce.at(id)->name : ""));
    }
  }
  for (const Follower& f : step.followers)
    parts.push_back(fmt::format("{} {} {} {}", f.dim, f.leader, f.scale, f.extra));
  parts.push_back(fmt::format("{} {}", step.halo, step.constants));
  const KernelSpec* spec = step.spec();
  if (spec == nullptr) return parts;
  parts.push_back(fmt::format("{} {}", key_of_code(*spec), spec->verify.value_or(false)));
  for (const std::vector<Expr>* exprs : {&spec->args.value, &spec->threads, &spec->grid, &spec->block}) {
    for (const Expr& expr : *exprs) parts.push_back(describe_expression(program, expr));
    parts.emplace_back();
  }
  if (spec->shared) parts.push_back(describe_expression(program, *spec->shared));
  return parts;
}

std::string with_versions_of_modules(std::string key) {
  for (const std::string& path : split(recall_verdict("modules of " + key).value_or(""), std::string_view("\0", 1)))
    key += version_of(path);
  return key;
}

}  // namespace

std::optional<std::string> recall_verdict(const std::string& key) {
  try {
    const Cache cache = verdict_cache();
    if (!cache.has(key)) return std::nullopt;
    const fs::path file = cache.entry(key, {}, [](const fs::path&) {}) / "verdict";
    return fs::exists(file) ? read_file(file) : "";
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

// Most have no text, and so no file to sync.
void remember_verdict(const std::string& key, const std::string& text) {
  try {
    verdict_cache().entry(key, {}, [&](const fs::path& folder) {
      if (!text.empty()) write_file(folder / "verdict", text);
    });
  } catch (const std::runtime_error&) {
    return;
  }
}

std::optional<std::string> recall_step_verdict(const std::string& key) {
  return recall_verdict(with_versions_of_modules(key));
}

void remember_step_verdict(const std::string& key, const FileVersions& modules, const std::string& text) {
  std::string paths;
  for (const auto& [path, version] : modules) {
    if (version.empty()) return;  // It was edited while it ran.
    paths += path + '\0';
  }
  if (!paths.empty()) remember_verdict("modules of " + key, paths);
  remember_verdict(with_versions_of_modules(key), text);
}

PromiseKeys::PromiseKeys(const Program& program, const std::vector<Binary>& binaries,
                         const std::vector<SourcePtr>& contents, const Target& target)
    : program_(program), contents_(contents) {
  std::string last = fmt::format("{} {} {}", kVersion, target.arch, program.everything().size);
  for (StepId id = 0; id < program.steps.size(); ++id) {
    for (const auto& file : binaries[id].python ? binaries[id].python->loaded() : binaries[id].dependencies)
      last += file.second;
    // The same file in another folder may import other modules when it is called.
    if (binaries[id].python) last += true_path(program.job_path).parent_path().string();
    last = digest(last + binaries[id].source_hash + join(describe_call(program, program.steps[id]), "\n"));
    code_.push_back(last);
  }
}

std::string PromiseKeys::of(StepId id, const std::vector<DimId>& dims, const Shape& tile) {
  std::string key = fmt::format("{} {} {}", code_[id], dims, tile);
  for (ArrayId array_id = 0; array_id < program_.arrays.size(); ++array_id) {
    const Array& array = program_.arrays[array_id];
    if (array.view || array.bytes() > kSmallArrayBytes || !among(array.dims, dims).empty()) continue;
    const auto [entry, is_new] = digests_.try_emplace(array_id);
    try {
      const Bytes values = is_new ? read_all(*contents_[array_id]) : Bytes();
      if (is_new) entry->second = digest({reinterpret_cast<const char*>(values.data()), values.size()});
    } catch (const Error& error) {  // The run will report it, if it reads the array.
      entry->second = error.message();
    }
    key += entry->second;
  }
  return key;
}

}  // namespace ferry::detail

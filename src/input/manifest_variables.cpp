// The variables that datasets' attributes name.
#include "core/promotion.hpp"
#include "input/manifest.hpp"
#include "io/absent.hpp"

namespace ferry::detail {

const FoundVariable& Manifest::variable(const std::string& file, const std::string& path) {
  const auto [known, is_new] = variables_.try_emplace({file, path});
  FoundVariable& found = known->second;
  if (!is_new) return found;
  constexpr std::size_t kQuick = 256;
  if (variables_.size() >= kQuick) cancel_.throw_if_requested();
  const Format& format = format_of(file);
  try {
    const OpenedDataset dataset = format.open(file, path, {});
    if (const auto absence = absence_in(*dataset.source)) fail("{}", absence->cause);
    const DatasetInfo& info = dataset.source->info();
    if (!info.record.empty() || is_complex(info.type)) return found;
    Auxiliary variable{fs::path(path).filename(), {}, info.shape, {kept_if_short(dataset.source), dataset.attributes}};
    for (const Scale& scale : dataset.scales) variable.dims.push_back(scale.name);
    found.variable = std::move(variable);
    for (const fs::path& own : dataset.files) {
      if (own != file) found.files[own] = file_stamp(own).substr(own.native().size());
    }
  } catch (const Error&) {
    found.variable = text_variable(format, file, path);
    const fs::path folder = fs::path(file) / fs::path(path).relative_path();
    if (found.variable && format.is_folder()) found.files[folder] = file_stamp(folder).substr(folder.native().size());
  }
  return found;
}

std::optional<Auxiliary> Manifest::text_variable(const Format& format, const std::string& file,
                                                 const std::string& path) try {
  std::optional<Auxiliary> variable = format.text_variable(file, path);
  if (!variable) return std::nullopt;
  variable->name = fs::path(path).filename();
  // They are of the characters as they were stored.
  std::erase_if(variable->values.attributes, [](const Attribute& attribute) {
    return attribute.name == "_FillValue" || attribute.name == "_Encoding" || attribute.name == "missing_value";
  });
  return variable;
} catch (const Error&) {
  return std::nullopt;  // The attribute often outlives the variable that it names.
}

const std::string& Manifest::verdict(const std::string& question, const std::function<std::string()>& find) {
  const auto known = verdicts_.find(question);
  return known != verdicts_.end() ? known->second : verdicts_.emplace(question, find()).first->second;
}

}  // namespace ferry::detail

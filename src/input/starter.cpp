#include "input/starter.hpp"

#include <fmt/format.h>

#include "core/utf8.hpp"
#include "formats/format.hpp"
#include "input/input.hpp"
#include "io/absent.hpp"
#include "metadata/packing.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kMaxListed = 100;

// As a job's string: in YAML's double quotes, and with its dollar signs doubled.
std::string quote(const std::string& text) {
  std::string result = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ') {
      result += fmt::format("\\x{:02x}", c);
      continue;
    }
    result += c == '"' || c == '\\' ? std::string{'\\', c} : c == '$' ? "$$" : std::string{c};
  }
  return with_stray_bytes_as(result, [](unsigned char byte) { return fmt::format("\\udc{:02x}", byte); }) + "\"";
}

class Namer {
 public:
  // YAML would read `null` as no value.
  std::string array(const std::string& path) {
    return fresh(as_identifier(fs::path(path).filename()),
                 [&](const std::string& name) { return arrays_.insert(name).second; });
  }

  // Axes share a name if their scales do, or else if they have one size.
  std::string dim(const std::string& scale, Index size, const Strings& taken) {
    return fresh(scale.empty() ? fmt::format("n{}", size) : as_identifier(scale), [&](const std::string& name) {
      return std::count(taken.begin(), taken.end(), name) == 0 && name != "file" &&
             sizes_.emplace(name, size).first->second == size;
    });
  }

 private:
  static std::string fresh(const std::string& wanted, const std::function<bool(const std::string&)>& claim) {
    std::string name = wanted;
    for (int i = 2; !claim(name); ++i) name = fmt::format("{}_{}", wanted, i);
    return name;
  }

  std::set<std::string> arrays_{"file", "result", "null", "Null", "NULL", "not", "and", "or"};
  std::map<std::string, Index> sizes_;
};

}  // namespace

std::string starter_job(const std::string& file) {
  std::vector<std::pair<std::string, OpenedDataset>> found;
  Strings skipped;
  for (const std::string& path : blame({}, [&] { return format_of(file).datasets(file); })) {
    try {
      OpenedDataset dataset = format_of(file).open(file, path, {});
      if (!dataset.source->info().record.empty()) fail("'{}' holds records; pick a member with 'field'", path);
      if (const auto absence = absence_in(*dataset.source)) fail("{}", absence->cause);
      found.emplace_back(path, std::move(dataset));
    } catch (const Error& error) {
      if (skipped.size() < kMaxListed) skipped.push_back("# Left out: " + printable(error.message()) + "\n");
    }
  }
  if (found.empty()) refuse({}, "'{}' has no numeric dataset\n{}", file, join(skipped, ""));
  std::stable_sort(found.begin(), found.end(), [](const auto& a, const auto& b) {
    return volume(a.second.source->info().shape) > volume(b.second.source->info().shape);
  });

  std::string text = fmt::format("params: {{file: {}}}\ninputs:\n", quote(file));
  Namer namer;
  Strings names;
  for (const auto& [path, dataset] : std::span(found).first(std::min(found.size(), kMaxListed))) {
    const DatasetInfo& info = dataset.source->info();
    Strings dims;
    for (std::size_t i = 0; i < info.shape.size(); ++i)
      dims.push_back(namer.dim(dataset.scales[i].name, info.shape[i], dims));
    const Packing packing = packing_of(dataset);
    const std::string& problem = packing.refusal;
    const std::string applied = dataset.own_packing.empty() ? packing.describe() : dataset.own_packing;
    const std::string note = !problem.empty()  ? ", which ferry cannot unpack with " + problem
                             : applied.empty() ? ""
                                               : ", unpacked with " + applied;
    text += fmt::format("  {}: {{file: $file, dataset: {}, dims: [{}]{}}}  # {} ({}){}\n",
                        names.emplace_back(namer.array(path)), quote(path), join(dims),
                        problem.empty() ? "" : ", unpack: false", name_of(info.type), fmt::join(info.shape, ", "),
                        printable(note));
  }
  if (found.size() > kMaxListed) text += fmt::format("# Left out: {} smaller datasets.\n", found.size() - kMaxListed);
  return text + join(skipped, "") +
         fmt::format(
             "outputs:\n  result: {{file: {}}}\nsteps:\n  - compute: result = {}  # Your formula goes here.\n",
             quote((fs::path(file).has_filename() ? fs::path(file) : fs::path(file).parent_path()).stem().string() +
                   "_result.h5"),
             names[0]);
}

}  // namespace ferry::detail

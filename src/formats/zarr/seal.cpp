#include "formats/zarr/seal.hpp"

#include <fcntl.h>
#include <mutex>
#include <set>
#include "core/error.hpp"
#include "core/grid.hpp"
#include "formats/json_attributes.hpp"
#include "formats/zarr/metadata.hpp"

namespace ferry::detail::zarr {
namespace {

class StoreCheck {
 public:
  StoreCheck(fs::path store, const ReadingContext& context) : store_(std::move(store)), context_(context) {
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(store_, fs::directory_options::follow_directory_symlink)) {
      context.cancel.throw_if_requested();
      if (!entry.is_directory()) unexplained_.insert(entry.path().native().substr(store_.native().size()));
    }
  }

  OutputCondition run(const std::optional<OutputParts>& recorded) {
    OutputParts now;
    for (const std::string& file : Strings(unexplained_.begin(), unexplained_.end())) {
      if (!file.ends_with("/zarr.json")) continue;
      const std::string text = read_file(in_store(file));
      const std::string node = fs::path(file).parent_path();
      unexplained_.erase(file);
      if (text.empty()) continue;
      const OutputPart& part = now[node] = part_of(parse_python_json(text));
      if (!recorded && part.form != "group") count_chunks(node, text);
    }
    if (recorded) {
      condition_ = compare_parts(*recorded, now);
      for (const auto& [node, part] : *recorded) {
        if (part.form != "group") check_chunks(node, now.contains(node) && is_plain(node));
      }
    }
    if (!unexplained_.empty()) condition_.merge({.added = fmt::format("'{}' has been added", *unexplained_.begin())});
    return condition_;
  }

 private:
  [[nodiscard]] fs::path in_store(const std::string& file) const { return store_.native() + file; }

  [[nodiscard]] bool is_plain(const std::string& node) const {
    const nlohmann::json metadata = parse_python_json(read_file(in_store(node + "/zarr.json")));
    return metadata.contains("codecs") && metadata["codecs"].size() == 1 &&
           metadata.value("data_type", nlohmann::json()) != "string";
  }

  // False if it is lost.
  bool take(const std::string& file) {
    if (unexplained_.erase(file) > 0 && !fs::is_empty(in_store(file))) return true;
    condition_.merge({.lost = fmt::format("'{}' is gone or empty", file)});
    return false;
  }

  void count_chunks(const std::string& node, const std::string& text) try {
    const Metadata array = parse_metadata(text);
    const Grid chunks(array.shape, array.chunk);
    for (Index i = 0; i < chunks.count() && volume(array.shape) > 0; ++i)
      take(node + "/" + array.key_of(chunks.cell(i).start));
  } catch (const Error&) {
    condition_.merge({.edited = fmt::format("'{}' has been edited", node)});
  }

  // A compressed chunk that is shorter may hold other values.
  void check_chunks(const std::string& node, bool has_fixed_sizes) {
    const std::string seal = node + "/" + kSealFile;
    if (!take(seal)) {
      if (const auto next = unexplained_.lower_bound(node + "/");
          next != unexplained_.end() && next->starts_with(node + "/"))
        condition_.merge({.edited = fmt::format("'{}' is gone, so that its chunks cannot be checked", seal)});
      return;
    }
    std::vector<Strings> chunks;
    for (const std::string& line : split(read_file(in_store(seal)), "\n")) {
      Strings words = split(line, " ");
      if (words.size() != 3 || line.starts_with(kSealMark)) continue;
      words[0] = node + "/" + words[0];
      if (take(words[0])) chunks.push_back(std::move(words));
    }
    std::mutex mutex;
    context_.thread_pool.for_each(chunks.size(), [&](std::size_t i) {
      const File file(in_store(chunks[i][0]), O_RDONLY);
      const std::size_t bytes = seal_number(chunks[i][1]);
      if (file.size() == bytes && checksum_of(file, 0, 0, context_) == seal_number(chunks[i][2])) return;
      const std::lock_guard lock(mutex);
      condition_.merge(has_fixed_sizes && file.size() < bytes
                           ? OutputCondition{.lost = fmt::format("'{}' is cut short", chunks[i][0])}
                           : OutputCondition{.edited = fmt::format("'{}' has been edited", chunks[i][0])});
    });
  }

  fs::path store_;
  const ReadingContext& context_;
  std::set<std::string> unexplained_;  // Files, from `/`.
  OutputCondition condition_;
};

}  // namespace

OutputPart part_of(const nlohmann::json& metadata) {
  if (!metadata.is_object()) return {"damaged", "none"};
  nlohmann::json attributes = nlohmann::json::object();
  const nlohmann::json given = metadata.value("attributes", attributes);
  for (const auto& [name, value] : given.items()) {
    if (!name.starts_with("ferry_")) attributes[name] = value;
  }
  std::string form;
  for (const char* key : {"shape", "data_type", "chunk_grid", "dimension_names"})
    form += json_text(metadata.value(key, nlohmann::json()));
  return {metadata.contains("shape") ? digest(form) : "group", digest(json_text(attributes))};
}

std::string seal_line(const std::string& key, std::size_t bytes, Checksum checksum) {
  return fmt::format("\n{} {:x} {:x}", key, bytes, checksum);
}

OutputCondition condition_of_store(const fs::path& store, const std::optional<OutputParts>& recorded,
                                   const ReadingContext& context) {
  return StoreCheck(store, context).run(recorded);
}

}  // namespace ferry::detail::zarr

#pragma once

#include "formats/outline.hpp"
#include "formats/output_writer.hpp"
#include "formats/writing/seal.hpp"
#include "io/recipe.hpp"
#include "metadata/dataset.hpp"

namespace ferry::detail {

/// A file format. Each has a folder under `io`, and a line in format.cpp.
class Format {
 public:
  virtual ~Format() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  /// Whether what is at `path` is in this format. `start` has its first bytes, or none if it is no file.
  [[nodiscard]] virtual bool recognises(const fs::path& path, std::string_view start) const = 0;
  /// Whether a new output whose name ends so is in this format. `ending` is in lower case, with its dot.
  [[nodiscard]] virtual bool is_named_by(std::string_view /*ending*/) const { return false; }

  /// Opens a dataset, or one `field` of its records. It reads none of its data.
  [[nodiscard]] virtual OpenedDataset open(const fs::path& file, const std::string& name,
                                           const std::string& field) const = 0;
  /// The source of a dataset that another process has opened. Reading it fails if it has changed since.
  [[nodiscard]] virtual SourcePtr reopen(const DatasetInfo& info, const StoredName& name) const;
  /// The dataset's strings, if it is a list of those.
  [[nodiscard]] virtual std::optional<Strings> labels(const fs::path& /*file*/, const std::string& /*name*/) const {
    return std::nullopt;
  }
  /// A variable that holds text, with its dims and attributes, and without its name. Nothing for any other.
  [[nodiscard]] virtual std::optional<Auxiliary> text_variable(const fs::path& /*file*/,
                                                               const std::string& /*name*/) const {
    return std::nullopt;
  }
  /// Nothing if `open` or `labels` say all that there is to say.
  [[nodiscard]] virtual std::optional<Outline> outline(const fs::path& /*file*/, const std::string& /*name*/) const {
    return std::nullopt;
  }
  /// The paths of a file's datasets, without links that lead nowhere.
  [[nodiscard]] virtual Strings datasets(const fs::path& file) const = 0;
  /// The names that `open` would find, where a part `*` of `name` stands for any group. A link that leads nowhere is
  /// found, so that opening it says what is wrong.
  [[nodiscard]] virtual Strings find(const fs::path& file, const std::string& name) const;

  /// The files that it links to, whether or not they are there.
  [[nodiscard]] virtual Strings linked_files(const fs::path& /*file*/) const { return {}; }

  /// Those of the whole file.
  [[nodiscard]] virtual Attributes attributes(const fs::path& /*file*/) const { return {}; }

  /// Of a finished output; nothing for any other file.
  [[nodiscard]] virtual std::optional<Provenance> provenance(const fs::path& /*path*/) const { return std::nullopt; }
  /// Of a finished output, unless it has no seal of this format's own. Images share the ImageSeal.
  [[nodiscard]] virtual std::optional<OutputCondition> sealed_condition(const fs::path& /*path*/,
                                                                        const ReadingContext& /*context*/) const {
    return std::nullopt;
  }
  /// Of one without a seal: whether it has all the bytes and files that its own structure names, and no others.
  [[nodiscard]] virtual OutputCondition condition_of_storage(const fs::path& /*path*/,
                                                             const ReadingContext& /*context*/) const {
    return {};
  }
  /// The chunks that a dataset gets in the output `path`, where `usual` are of a good size. Throws if it cannot be
  /// stored there.
  [[nodiscard]] virtual Shape chunk_for(const fs::path& /*path*/, const OutputDataset& dataset,
                                        const Shape& /*usual*/) const {
    return dataset.info.chunk;
  }
  /// Whether an output is compressed even if the job does not ask for that.
  [[nodiscard]] virtual bool always_compresses() const { return false; }
  /// Whether an output is a folder, and no file.
  [[nodiscard]] virtual bool is_folder() const { return false; }
  /// Whether an output is one dataset, and so may be a Series.
  [[nodiscard]] virtual bool is_for_images() const { return false; }
  [[nodiscard]] virtual std::unique_ptr<OutputWriter> writer(const OutputPaths& paths,
                                                             std::vector<OutputDataset> datasets) const;

 protected:
  /// For `open`: the source with a recipe, which the usual `reopen` takes. `stamped` is a file that changes when its
  /// layout does.
  [[nodiscard]] SourcePtr with_recipe(SourcePtr source, const fs::path& file, const std::string& name,
                                      const fs::path& stamped, const std::string& field = {}) const;
};

/// Whether a dataset's path is `name`, in which a part `*` stands for any group.
bool is_dataset_match(const std::string& name, const std::string& path);

/// All of them. The last is HDF5, which takes whatever no other does.
std::span<const Format* const> formats();
/// Of what is at `path`.
const Format& format_of(const fs::path& path);
/// Of a new output.
const Format& format_named_by(const fs::path& name);

/// It opens no file until it is read.
SourcePtr source_from(const Recipe& recipe);

}  // namespace ferry::detail

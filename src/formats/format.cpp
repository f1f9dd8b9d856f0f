#include "formats/format.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <mutex>
#include "core/error.hpp"
#include "formats/hdf5/format.hpp"
#include "formats/netcdf3/format.hpp"
#include "formats/png/format.hpp"
#include "formats/tiff/format.hpp"
#include "formats/zarr/format.hpp"
#include "io/absent.hpp"

namespace ferry::detail {
namespace {

const Format& first_that(const std::function<bool(const Format*)>& suits) {
  return **std::find_if(formats().begin(), formats().end() - 1, suits);
}

/// It opens its dataset when it is first read.
class NamedSource final : public Source {
 public:
  NamedSource(const Format& format, DatasetInfo info, StoredName name, SourcePtr open)
      : Source(std::move(info)), format_(format), name_(std::move(name)), open_(std::move(open)) {}

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    if (box.empty()) return;
    look_again_for(name_.home);
    if (file_stamp(name_.home) != name_.stamp) fail("'{}' has changed while the job was running", name_.home);
    opened()->read(box, to, context);
  }

  [[nodiscard]] Recipe recipe() const override { return {.info = info(), .stored = name_}; }

 private:
  [[nodiscard]] SourcePtr opened() const {
    const std::lock_guard one_opens(mutex_);
    if (open_) return open_;
    const SourcePtr source = format_.open(name_.file, name_.name, name_.field).source;
    if (source->info() != info()) fail("'{}' has changed while the job was running", name_.home);
    return open_ = static_cast<const NamedSource&>(*source).open_;
  }

  const Format& format_;
  StoredName name_;
  mutable std::mutex mutex_;
  mutable SourcePtr open_;
};

std::string bytes_at(int descriptor, off_t offset) {
  std::string bytes(8, '\0');
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(0, ::pread(descriptor, bytes.data(), bytes.size(), offset))));
  return bytes;
}

// An HDF5 file counts as starting after its user block, which may look like any other file.
std::string start_of(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  std::string start = bytes_at(descriptor, 0);
  std::string next = start;
  for (off_t at = 512; !next.empty() && next != "\x89HDF\r\n\x1a\n"; at *= 2) next = bytes_at(descriptor, at);
  if (descriptor >= 0) ::close(descriptor);
  return next.empty() ? start : next;
}

}  // namespace

SourcePtr Format::reopen(const DatasetInfo& info, const StoredName& name) const {
  return std::make_shared<NamedSource>(*this, info, name, nullptr);
}

Strings Format::find(const fs::path& file, const std::string& name) const {
  Strings paths = datasets(file);
  std::erase_if(paths, [&](const std::string& path) { return !is_dataset_match(name, path); });
  return paths;
}

SourcePtr Format::with_recipe(SourcePtr source, const fs::path& file, const std::string& name, const fs::path& stamped,
                              const std::string& field) const {
  const DatasetInfo info = source->info();
  return std::make_shared<NamedSource>(
      *this, info, StoredName{file, name, field, {}, stamped, file_stamp(stamped), std::string(this->name())},
      std::move(source));
}

std::unique_ptr<OutputWriter> Format::writer(
    const OutputPaths& /*paths*/,
    // NOLINTNEXTLINE(performance-unnecessary-value-param): formats that write keep them.
    std::vector<OutputDataset> /*datasets*/) const {
  fail("ferry does not write {}", name());
}

bool is_dataset_match(const std::string& name, const std::string& path) {
  return std::ranges::equal(split(name, "/"), split(path, "/"),
                            [](const std::string& part, const std::string& own) { return part == "*" || part == own; });
}

std::span<const Format* const> formats() {
  static const std::array all{&zarr_format(), &tiff_format(),    &netcdf3_format(),
                              &png_format(),  &netcdf4_format(), &hdf5_format()};
  return all;
}

const Format& format_of(const fs::path& path) {
  const std::string start = start_of(path);
  return first_that([&](const Format* format) { return format->recognises(path, start); });
}

const Format& format_named_by(const fs::path& name) {
  const std::string ending = lower_case((name.has_filename() ? name : name.parent_path()).extension().string());
  return first_that([&](const Format* format) { return format->is_named_by(ending); });
}

SourcePtr source_from(const Recipe& recipe) {
  if (recipe.kind == Recipe::Kind::kStored)
    return (*std::ranges::find(formats(), recipe.stored.format, &Format::name))->reopen(recipe.info, recipe.stored);
  if (recipe.kind == Recipe::Kind::kSelection) return selected(source_from(recipe.parts[0]), recipe.picks[0]);
  if (recipe.kind == Recipe::Kind::kAbsent) return absent(recipe.info, recipe.absence);
  std::vector<Piece> pieces;
  pieces.reserve(recipe.parts.size());
  for (std::size_t i = 0; i < recipe.parts.size(); ++i)
    pieces.push_back({source_from(recipe.parts[i]), recipe.picks[i]});
  return mosaic(recipe.info.shape, recipe.info.type, std::move(pieces), recipe.fill);
}

}  // namespace ferry::detail

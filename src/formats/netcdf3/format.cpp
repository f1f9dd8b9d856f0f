#include "formats/netcdf3/format.hpp"

#include <fcntl.h>
#include "core/error.hpp"
#include "formats/hdf5/netcdf.hpp"
#include "formats/hdf5/text_variable.hpp"
#include "formats/netcdf3/header.hpp"
#include "formats/netcdf3/nc_file.hpp"

namespace ferry::detail {
namespace {

using netcdf3::NcFile;

class NcVariable final : public Source {
 public:
  NcVariable(fs::path path, const NcFile::Variable& variable, DType type)
      : Source({variable.shape, type}), path_(std::move(path)), id_(variable.id) {}

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override try {
    NcFile(path_).read(id_, box, to);
  } catch (const Error& error) {
    fail("cannot read {} of '{}': {}", box.str(), path_.string(), error.message());
  }

 private:
  fs::path path_;
  int id_;
};

// Calls `body` with the file, once its header is known to be sound.
template <class Body>
auto with_nc_file(const fs::path& path, Body body) try {
  const File file(path, O_RDONLY);
  netcdf3::check_header(file.size(),
                        [&](void* to, std::size_t bytes, std::size_t offset) { file.read(to, bytes, offset); });
  return body(NcFile(path));
} catch (const Error& error) {
  fail("cannot read '{}': {}", path.string(), error.message());
}

std::string variable_name(const std::string& path) { return path.substr(path.starts_with('/') ? 1 : 0); }

Strings read_text_rows(const NcFile& file, const NcFile::Variable& variable, Index count) {
  std::string characters(volume(variable.shape), '\0');
  if (!characters.empty()) file.read(variable.id, Box::whole(variable.shape), characters.data());
  Strings rows;
  for (Index i = 0; i < count; ++i) {
    const Index length = std::ssize(characters) / count;
    std::string& row = rows.emplace_back(characters.substr(i * length, length));
    row.resize(row.find_last_not_of(std::string_view(" \0", 2)) + 1);
  }
  return rows;
}

class Netcdf3Format final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return "netCDF-3"; }

  [[nodiscard]] bool recognises(const fs::path& /*path*/, std::string_view start) const override {
    return start.starts_with("CDF\1") || start.starts_with("CDF\2") || start.starts_with("CDF\5");
  }

  [[nodiscard]] OpenedDataset open(const fs::path& path, const std::string& name,
                                   const std::string& field) const override {
    return with_nc_file(path, [&](const NcFile& file) {
      const auto variable = file.find(variable_name(name));
      if (!variable)
        fail("it has no variable '{}'; it has {}", variable_name(name),
             file.names().empty() ? "none" : join(file.names()));
      if (!variable->type) fail("'{}' holds text", variable_name(name));
      if (!field.empty()) fail("it has no records, and so no field '{}'", field);
      OpenedDataset opened{
          .source = with_recipe(std::make_shared<NcVariable>(path, *variable, *variable->type), path, name, path),
          .files = {path},
          .home = path,
          .attributes = file.attributes(variable->id)};
      for (const std::string& dim : variable->dims) {
        const auto scale = file.find(dim);
        const bool has_coordinates = scale && !scale->dims.empty() && scale->dims[0] == dim;
        opened.scales.push_back(
            {dim, has_coordinates ? "/" + dim : "", variable->has_records && opened.scales.empty()});
      }
      if (find_attribute(opened.attributes, "_FillValue") == nullptr && size_of(*variable->type) > 1)
        opened.default_fill = h5::default_fill(*variable->type);
      return opened;
    });
  }

  [[nodiscard]] std::optional<Strings> labels(const fs::path& path, const std::string& name) const override {
    return with_nc_file(path, [&](const NcFile& file) -> std::optional<Strings> {
      const auto variable = file.find(variable_name(name));
      if (!variable || variable->type || variable->shape.size() != 2) return std::nullopt;
      return read_text_rows(file, *variable, variable->shape[0]);
    });
  }

  [[nodiscard]] std::optional<Auxiliary> text_variable(const fs::path& path, const std::string& name) const override {
    return with_nc_file(path, [&](const NcFile& file) -> std::optional<Auxiliary> {
      const auto variable = file.find(variable_name(name));
      if (!variable || variable->type || volume(variable->shape) > kMostTextBytes / 32) return std::nullopt;
      std::string characters(volume(variable->shape), '\0');
      file.read(variable->id, Box::whole(variable->shape), characters.data());
      Auxiliary text = rows_of_characters(variable->dims, variable->shape, characters);
      text.values.attributes = file.attributes(variable->id);
      return text;
    });
  }

  [[nodiscard]] std::optional<Outline> outline(const fs::path& path, const std::string& name) const override {
    return with_nc_file(path, [&](const NcFile& file) -> std::optional<Outline> {
      const auto variable = file.find(variable_name(name));
      if (!variable || variable->type) return std::nullopt;
      const Shape& shape = variable->shape;
      const Shape rows(shape.begin(), shape.end() - (shape.empty() ? 0 : 1));
      if (volume(rows) > Outline::kMostTexts || volume(shape) > Outline::kMostTextBytes)
        return Outline{Outline::kText, rows};
      return Outline{Outline::kText, rows, false, read_text_rows(file, *variable, volume(rows))};
    });
  }

  [[nodiscard]] Strings datasets(const fs::path& path) const override {
    Strings names = with_nc_file(path, [](const NcFile& file) { return file.names(); });
    for (std::string& name : names) name.insert(0, "/");
    return names;
  }

  [[nodiscard]] Attributes attributes(const fs::path& path) const override {
    return with_nc_file(path, [](const NcFile& file) { return file.attributes(); });
  }
};

}  // namespace

const Format& netcdf3_format() {
  static const Netcdf3Format format;
  return format;
}

}  // namespace ferry::detail

#include "formats/zarr/writer.hpp"

#include <fcntl.h>
#include <cmath>
#include "core/error.hpp"
#include "formats/json_attributes.hpp"
#include "formats/writing/chunk_file_writer.hpp"
#include "formats/zarr/metadata.hpp"
#include "formats/zarr/seal.hpp"
#include "io/selection.hpp"

namespace ferry::detail::zarr {
namespace {

nlohmann::json codecs_for(const OutputDataset& dataset) {
  const auto [codec, level] = dataset.compression;
  nlohmann::json codecs = nlohmann::json::array();
  const auto add = [&](const char* name, const nlohmann::json& options) {
    codecs.push_back({{"name", name}, {"configuration", options}});
  };
  add("bytes", {{"endian", "little"}});
  if (codec == Compression::Codec::kGzip) add("gzip", {{"level", level}});
  if (codec == Compression::Codec::kZstd) add("zstd", {{"level", level}, {"checksum", false}});
  if (codec == Compression::Codec::kLz4)
    add("blosc", {{"cname", level == 0 ? "lz4" : "lz4hc"},
                  {"clevel", level == 0 ? 5 : std::min(level, 9)},
                  {"shuffle", "bitshuffle"},
                  {"typesize", size_of(dataset.info.type)},
                  {"blocksize", 0}});
  return codecs;
}

// Every chunk is written, so nothing is ever filled. But GDAL takes the fill value for its no-data value, and version 3
// must have one. So it is the output's own mark, or else the value that data is least likely to have.
nlohmann::json fill_value_for(const OutputDataset& dataset) {
  const DType type = dataset.info.type;
  const Kind kind = kind_of(type);
  if (kind == Kind::kBool) return false;
  const Integer range = is_inexact(type) ? 0 : Integer{1} << (8 * size_of(type));
  Number fill = is_inexact(type) ? Number{double{NAN}} : Number{kind == Kind::kSigned ? -range / 2 : range - 1};
  for (const char* name : {"missing_value", "_FillValue"}) {
    const Attribute* mark = find_attribute(dataset.attributes, name);
    if (mark == nullptr || mark->numbers.empty()) continue;
    if (const auto element = to_element(mark->numbers[0], type)) fill = to_number(*element, type);
  }
  if (kind == Kind::kSigned) return static_cast<std::int64_t>(std::get<Integer>(fill));
  if (kind == Kind::kUnsigned) return static_cast<std::uint64_t>(std::get<Integer>(fill));
  const double value = to_double(fill);
  nlohmann::json real = value;
  if (!std::isfinite(value)) real = std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
  if (kind == Kind::kFloat) return real;
  return nlohmann::json::array({real, std::isnan(value) ? real : nlohmann::json(0.0)});
}

nlohmann::json array_metadata(const OutputDataset& dataset) {
  const Kind kind = kind_of(dataset.info.type);
  nlohmann::json attributes = json_of(dataset.attributes);
  if (const Attribute* fill = find_attribute(dataset.attributes, "_FillValue");
      fill != nullptr && !fill->numbers.empty()) {
    const std::string text = encode_fill_value(to_double(fill->numbers[0]));
    if (kind == Kind::kFloat) attributes["_FillValue"] = text;
    if (kind == Kind::kComplex) attributes["_FillValue"] = {text, encode_fill_value(0)};
  }
  if (attributes.value("missing_value", nlohmann::json()) == "NaN") attributes.erase("missing_value");
  Strings dims = dataset.dims;  // xarray needs a name for each.
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (dims[i].empty()) dims[i] = fmt::format("{}_dim_{}", fs::path(dataset.name).filename().string(), i);
  }
  return {{"zarr_format", 3},
          {"node_type", "array"},
          {"shape", dataset.info.shape},
          {"data_type", name_of(dataset.info.type)},
          {"chunk_grid", {{"name", "regular"}, {"configuration", {{"chunk_shape", dataset.info.chunk}}}}},
          {"chunk_key_encoding", {{"name", "default"}, {"configuration", {{"separator", "/"}}}}},
          {"fill_value", fill_value_for(dataset)},
          {"codecs", codecs_for(dataset)},
          {"attributes", attributes},
          {"dimension_names", dims}};
}

nlohmann::json group_metadata(const Attributes& attributes) {
  return {{"zarr_format", 3}, {"node_type", "group"}, {"attributes", json_of(attributes)}};
}

// A count, and then each string's length and bytes.
std::string encode_strings(const Strings& texts) {
  const auto number = [](std::size_t value) { return std::string(reinterpret_cast<const char*>(&value), 4); };
  std::string bytes = number(texts.size());
  for (const std::string& text : texts) bytes += number(text.size()) + text;
  return bytes;
}

class StoreWriter final : public ChunkFileWriter {
 public:
  using ChunkFileWriter::ChunkFileWriter;

  void complete(const Completion& completion) override {
    if (context().rank == 0) {
      nlohmann::json root = parse_python_json(read_file(work() / "zarr.json"));
      if (root["attributes"].contains(kPartsAttribute)) write_seals();
      if (completion.is_amended) {
        root["attributes"].update(json_of(attributes_of(completion.layout.provenance)));
        write_in_place(work(".chunks/root"), json_text(root, 1));
        File(work(".chunks/root"), O_RDONLY).sync();
        rename_durably(work(".chunks/root"), work() / "zarr.json");
      }
    }
    sync();
  }

  // A folder cannot be renamed over another.
  void publish() override {
    const bool replaces = fs::exists(path_);
    if (replaces) {
      fs::remove_all(work(".old"));
      rename_file(path_, work(".old"));
    }
    try {
      rename_durably(work(), path_);
    } catch (const Error&) {
      if (replaces && !fs::exists(path_)) rename_file(work(".old"), path_);
      throw;
    }
    if (fs::is_directory(work(".old"))) fs::remove(work(".old") / "zarr.json");  // From here on it is no store.
    fs::remove_all(work(".old"));
  }

 private:
  [[nodiscard]] bool lists_checksums() const override { return true; }

  void write_seals() {
    Strings seals(datasets_.size(), std::string(kSealMark));
    for (const auto& [file, checksum] : written_files())
      seals.at(file.id.dataset) += seal_line(key_of(file.id), file.bytes, checksum);
    for (std::size_t i = 0; i < seals.size(); ++i) write(work() / datasets_[i].name.substr(1) / kSealFile, seals[i]);
  }

  void lay_out(const OutputLayout& layout) override {
    nlohmann::json nodes = nlohmann::json::object();
    for (const OutputDataset& dataset : datasets_) {
      const fs::path name = dataset.name.substr(1);
      nodes[name] = array_metadata(dataset);
      for (fs::path group = name.parent_path(); !group.empty(); group = group.parent_path())
        nodes[group] = group_metadata({});
    }
    for (const OutputDataset& dataset : datasets_) {
      for (const std::string& dim : dataset.dims) {
        const std::string name = fs::path(dataset.name.substr(1)).replace_filename(dim);
        if (layout.coordinates.contains(dim) && !nodes.contains(name))
          nodes[name] =
              write_auxiliary(name, {dim, {dim}, {size_of(layout.coordinates.at(dim))}, layout.coordinates.at(dim)});
      }
      // Zarr's readers look for them only beside the array.
      for (const Auxiliary& variable : layout.auxiliaries) {
        const std::string name = fs::path(dataset.name.substr(1)).replace_filename(variable.name);
        if (!nodes.contains(name)) nodes[name] = write_auxiliary(name, variable);
      }
    }
    for (const auto& [name, node] : nodes.items()) write(work() / name / "zarr.json", json_text(node, 1));
    Attributes attributes = layout.attributes;
    std::ranges::copy(attributes_of(layout.provenance), std::back_inserter(attributes));
    OutputParts parts{{"/", part_of(group_metadata(attributes))}};
    for (const auto& [name, node] : nodes.items()) parts["/" + name] = part_of(node);
    attributes.push_back(attribute_of(parts));
    nlohmann::json root = group_metadata(attributes);
    root["consolidated_metadata"] = {{"kind", "inline"}, {"must_understand", false}, {"metadata", nodes}};
    write(work() / "zarr.json", json_text(root, 1));
  }

  // Gives its metadata. Text is one chunk.
  nlohmann::json write_auxiliary(const std::string& name, const Auxiliary& variable) {
    const Coordinates& coordinates = variable.values;
    Shape chunk = variable.shape;
    for (Index& length : chunk) length = std::max<Index>(length, 1);
    if (coordinates.source && !chunk.empty()) chunk = Grid::of_slabs(chunk, Index{1} << 20U).cell_shape();
    const DType type = coordinates.source ? coordinates.source->info().type : DType::kUint8;
    nlohmann::json metadata =
        array_metadata({name, {variable.shape, type, chunk}, {}, variable.dims, coordinates.attributes});
    const Metadata keys{.chunk = chunk, .key_prefix = "c", .separator = '/'};
    const Grid chunks(variable.shape, chunk);
    ThreadPool alone(1);
    ChunkCache no_chunks(0);
    std::string seal(kSealMark);
    for (Index i = 0; i < chunks.count(); ++i) {
      const Box cell = chunks.cell(i);
      const Box part = chunks.clipped_cell(i);
      std::string bytes =
          coordinates.source ? std::string(cell.count() * size_of(type), '\0') : encode_strings(coordinates.labels);
      if (coordinates.source)
        read_into(*coordinates.source, part, part, reinterpret_cast<std::byte*>(bytes.data()), cell,
                  {alone, no_chunks});
      const std::string key = keys.key_of(cell.start);
      write(work() / name / key, bytes);
      seal += seal_line(key, bytes.size(), checksum_of(bytes, 0));
    }
    write(work() / name / kSealFile, seal);
    if (!coordinates.source)
      metadata.update({{"data_type", "string"},
                       {"fill_value", ""},
                       {"codecs", nlohmann::json::parse(R"([{"name": "vlen-utf8", "configuration": {}}])")}});
    return metadata;
  }

  [[nodiscard]] std::string key_of(const ChunkId& id) const {
    const DatasetInfo& info = datasets_[id.dataset].info;
    const Metadata keys{.chunk = info.chunk, .key_prefix = "c", .separator = '/'};
    return keys.key_of(Grid(info.shape, info.chunk).cell(id.chunk).start);
  }

  [[nodiscard]] fs::path file_of(const ChunkId& id) const override {
    return work() / datasets_[id.dataset].name.substr(1) / key_of(id);
  }

  [[nodiscard]] std::string encoded(const ChunkId& id, ConstBytes cell) const override {
    const OutputDataset& dataset = datasets_[id.dataset];
    const auto [codec, level] = dataset.compression;
    if (codec == Compression::Codec::kNone) return {reinterpret_cast<const char*>(cell.data()), cell.size()};
    const Bytes room(encoded_bound(cell.size()));
    const Filter::Id filter = codec == Compression::Codec::kGzip   ? Filter::kGzipFile
                              : codec == Compression::Codec::kZstd ? Filter::kZstd
                                                                   : Filter::kBlosc;
    return {reinterpret_cast<const char*>(room.data()),
            compress(filter, level, size_of(dataset.info.type), cell, room.span())};
  }
};

}  // namespace

std::unique_ptr<OutputWriter> store_writer(const OutputPaths& paths, std::vector<OutputDataset> datasets) {
  return std::make_unique<StoreWriter>(paths, std::move(datasets));
}

}  // namespace ferry::detail::zarr

#include "formats/hdf5/output_structure.hpp"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "core/error.hpp"

namespace ferry::detail {

OutputStructure OutputStructure::of(const File& output, const std::vector<OutputDataset>& datasets,
                                    std::vector<std::size_t> offsets, std::size_t size, h5::Extents data) {
  data[size] = 0;
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    const DatasetInfo& info = datasets[i].info;
    if (info.chunk.empty() && volume(info.shape) > 0)
      data.emplace(offsets[i], Box::whole(info.shape).count() * size_of(info.type));
  }
  std::vector<Piece> pieces;
  std::size_t at = 0;
  for (const auto& [offset, length] : data) {
    if (offset > at)
      output.read(pieces.emplace_back(Piece{at, std::string(offset - at, '\0')}).bytes.data(), offset - at, at);
    at = std::max(at, offset + length);
  }
  return {size, std::move(offsets), std::move(pieces)};
}

void OutputStructure::write(const File& output, std::size_t kept) const {
  for (const Piece& piece : pieces) output.write(piece.bytes.data(), piece.bytes.size(), piece.offset);
  output.truncate(std::max(size, kept));
}

void OutputStructure::save(const fs::path& path) const {
  nlohmann::json json{{"size", size}, {"offsets", offsets}, {"netcdf", is_netcdf}};
  for (const Piece& piece : pieces) {
    json["pieces"].push_back(
        {{"offset", piece.offset}, {"bytes", nlohmann::json::binary({piece.bytes.begin(), piece.bytes.end()})}});
  }
  const std::vector<std::uint8_t> bytes = nlohmann::json::to_cbor(json);
  fs::remove(path);
  const File file(path, O_RDWR | O_CREAT | O_EXCL);
  file.write(bytes.data(), bytes.size(), 0);
  file.sync();
}

OutputStructure OutputStructure::load(const fs::path& path) try {
  const nlohmann::json json = nlohmann::json::from_cbor(read_file(path));
  OutputStructure structure{json.at("size"), json.at("offsets"), {}, json.value("netcdf", false)};
  for (const nlohmann::json& piece : json.at("pieces")) {
    const auto& bytes = piece.at("bytes").get_binary();
    structure.pieces.push_back({piece.at("offset"), {bytes.begin(), bytes.end()}});
  }
  return structure;
} catch (const nlohmann::json::exception&) {
  fail("'{}' is damaged; remove it, and run the job with --overwrite", path.string());
}

}  // namespace ferry::detail

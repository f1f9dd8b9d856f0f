#include "store/output_pattern.hpp"

#include <fcntl.h>

#include <algorithm>

namespace ferry::detail {
namespace {

constexpr std::array kVaryingParts{&Provenance::job, &Provenance::inputs, &Provenance::fingerprint};

}  // namespace

OutputPattern::OutputPattern(const fs::path& path, const OutputLayout& layout, std::vector<std::size_t> offsets)
    : datasets_(layout.datasets),
      provenance_(layout.provenance),
      has_coordinates_(!layout.coordinates.empty()),
      offsets_(std::move(offsets)),
      size_(fs::file_size(path)) {
  std::map<std::size_t, std::size_t> data{{size_, 0}};  // Offsets and lengths.
  for (std::size_t i = 0; i < offsets_.size(); ++i) {
    const DatasetInfo& info = datasets_[i].info;
    if (info.chunk.empty() && volume(info.shape) > 0)
      data[offsets_[i]] = Box::whole(info.shape).count() * size_of(info.type);
  }
  const File file(path, O_RDONLY);
  std::size_t at = 0;
  for (const auto& [offset, length] : data) {
    if (offset > at)
      file.read(pieces_.emplace_back(Piece{at, std::string(offset - at, '\0')}).bytes.data(), offset - at, at);
    at = offset + length;
  }
  // A string of variable length lies in the global heap as it is, under no checksum.
  for (const auto part : kVaryingParts) {
    std::vector<Text> found;
    for (std::size_t piece = 0; piece < pieces_.size(); ++piece) {
      for (at = 0; (at = pieces_[piece].bytes.find(provenance_.*part, at)) != std::string::npos; ++at)
        found.push_back({part, piece, at});
    }
    if (found.size() == 1) texts_.push_back(found[0]);
  }
}

bool OutputPattern::suits(const OutputLayout& layout) const {
  const auto is_as_long = [&](const Text& text) {
    return (layout.provenance.*text.part).size() == (provenance_.*text.part).size();
  };
  return texts_.size() == kVaryingParts.size() && std::all_of(texts_.begin(), texts_.end(), is_as_long) &&
         !has_coordinates_ && layout.coordinates.empty() && layout.provenance.kernels == provenance_.kernels &&
         layout.datasets == datasets_;
}

void OutputPattern::write(const File& file, const Provenance& provenance, std::size_t kept) const {
  std::vector<Piece> pieces = pieces_;
  for (const Text& text : texts_)
    pieces[text.piece].bytes.replace(text.at, (provenance.*text.part).size(), provenance.*text.part);
  for (const Piece& piece : pieces) file.write(piece.bytes.data(), piece.bytes.size(), piece.offset);
  file.truncate(std::max(size_, kept));
}

}  // namespace ferry::detail

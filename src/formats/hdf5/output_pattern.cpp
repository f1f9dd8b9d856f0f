#include "formats/hdf5/output_pattern.hpp"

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
      structure_(OutputStructure::of(File(path, O_RDONLY), datasets_, std::move(offsets), fs::file_size(path))) {
  // A string of variable length lies in the global heap as it is, under no checksum.
  for (const auto part : kVaryingParts) {
    std::vector<Text> found;
    for (std::size_t piece = 0; piece < structure_.pieces.size(); ++piece) {
      for (std::size_t at = 0; (at = structure_.pieces[piece].bytes.find(provenance_.*part, at)) != std::string::npos;
           ++at)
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
         !has_coordinates_ && layout.coordinates.empty() && layout.attributes.empty() &&
         layout.provenance.kernels == provenance_.kernels &&
         layout.provenance.dependencies == provenance_.dependencies && layout.datasets == datasets_;
}

void OutputPattern::write(const File& file, const Provenance& provenance) const {
  OutputStructure structure = structure_;
  for (const Text& text : texts_)
    structure.pieces[text.piece].bytes.replace(text.at, (provenance.*text.part).size(), provenance.*text.part);
  structure.write(file);
}

}  // namespace ferry::detail

#include "bus/gpu_decoder.hpp"

#include <cstring>
#include "compile/runtime/common/ferry/decode_tables.h"

namespace ferry::detail {
namespace {

std::shared_ptr<const Kernel> decoding_kernel(const std::string& name, Device& device, KernelCache& kernel_cache) {
  return kernel_cache.load("ferry::decoding::" + name, "#include <ferry/decode.h>\n", device);
}

unsigned as_unsigned(auto value) { return static_cast<unsigned>(value); }

// Nothing if its part has too many axes.
std::optional<decoding::Chunk> record_of(const EncodedChunk& chunk, std::size_t at) {
  const std::size_t element_bytes = size_of(chunk.type);
  const Placement from = Placement::dense(chunk.cell).of(chunk.part, chunk.cell);
  decoding::Chunk record{as_unsigned(at),
                         as_unsigned(chunk.cell.count()),
                         as_unsigned(element_bytes),
                         as_unsigned(chunk.blocks.block_bytes / element_bytes),
                         static_cast<decoding::Shuffle>(chunk.blocks.shuffle),
                         as_unsigned(from.offset),
                         as_unsigned(chunk.placement.offset),
                         as_unsigned(chunk.part.count()),
                         {},
                         {},
                         {}};
  int axes = 0;
  for (std::size_t i = chunk.part.size.size(); i-- > 0;) {
    const unsigned length = as_unsigned(chunk.part.size[i]);
    if (length == 1) continue;
    const int last = axes - 1;
    if (axes > 0 && Index{record.lengths[last]} * record.from_strides[last] == from.strides[i] &&
        Index{record.lengths[last]} * record.to_strides[last] == chunk.placement.strides[i]) {
      record.lengths[last] *= length;
      continue;
    }
    if (axes == decoding::kMaxAxes) return std::nullopt;
    record.lengths[axes] = length;
    record.from_strides[axes] = as_unsigned(from.strides[i]);
    record.to_strides[axes++] = as_unsigned(chunk.placement.strides[i]);
  }
  return record;
}

}  // namespace

std::optional<EncodedUpload> EncodedUpload::read(const Source& source, const Box& box, const BusSize& size,
                                                 std::byte* pinned) {
  EncodedTile tile{{pinned, size.encoded_bytes}, size.chunk_bytes};
  if (box.empty() || !source.read_encoded(box, Placement::dense(box), tile)) return std::nullopt;

  EncodedUpload upload;
  std::vector<decoding::Block> blocks;
  std::vector<decoding::Chunk> chunks;
  std::size_t decoded = 0;
  for (EncodedChunk& chunk : tile.chunks) {
    const auto record = record_of(chunk, decoded);
    if (!record) return std::nullopt;
    for (const Lz4Chunk::Block& block : chunk.blocks.blocks) {
      blocks.push_back({as_unsigned(chunk.at + block.from), as_unsigned(block.stored_bytes), as_unsigned(decoded),
                        as_unsigned(block.bytes), as_unsigned(chunks.size()), block.is_plain});
      decoded += block.bytes;
    }
    chunks.push_back(*record);
    upload.largest_part_ = std::max(upload.largest_part_, record->count);
    upload.names_.push_back(std::move(chunk.name));
  }
  const std::span block_table = std::as_bytes(std::span(blocks));
  const std::span chunk_table = std::as_bytes(std::span(chunks));
  upload.pinned_ = pinned;
  upload.blocks_ = as_unsigned(blocks.size());
  upload.block_table_ = static_cast<std::size_t>(round_up(static_cast<Index>(tile.bytes), 16));
  upload.chunk_table_ = upload.block_table_ + block_table.size();
  upload.findings_ = upload.chunk_table_ + chunk_table.size();
  upload.bytes_ = upload.findings_ + sizeof(decoding::Findings);
  if (upload.bytes_ > size.encoded_bytes) return std::nullopt;
  std::ranges::copy(block_table, pinned + upload.block_table_);
  std::ranges::copy(chunk_table, pinned + upload.chunk_table_);
  const decoding::Findings none;
  std::memcpy(pinned + upload.findings_, &none, sizeof(decoding::Findings));
  return upload;
}

void EncodedUpload::check() const {
  decoding::Findings findings;
  std::memcpy(&findings, pinned_ + findings_, sizeof findings);
  if (findings.damaged != decoding::kNoDamage)
    fail("cannot read {}: its LZ4 data is damaged", names_.at(findings.damaged));
}

GpuDecoder::GpuDecoder(const BusSize& size, Device& device, KernelCache& kernel_cache)
    : inflate_(decoding_kernel("inflate_blocks", device, kernel_cache)),
      place_(decoding_kernel("place_elements", device, kernel_cache)),
      encoded_(device.allocate(size.encoded_bytes)),
      chunks_(device.allocate(size.chunk_bytes)) {}

void GpuDecoder::decode(Stream& stream, const EncodedUpload& upload, std::byte* tile) const {
  const auto launch = [&](const Kernel& kernel, Index x, Index y, auto... values) {
    std::array addresses{static_cast<void*>(&values)...};
    stream.launch(kernel, {{x, y, 1}, true, Dim3{decoding::kThreads, 1, 1}}, addresses);
  };
  std::byte* const encoded = encoded_.get();
  const unsigned chunks = as_unsigned(upload.names_.size());
  launch(*inflate_, ceil_div(upload.blocks_, decoding::kThreads / 32), 1, chunks_.get(), encoded,
         encoded + upload.block_table_, upload.blocks_, encoded + upload.findings_);
  launch(*place_, ceil_div(upload.largest_part_, Index{8} * decoding::kThreads), std::min<Index>(chunks, kMaxGrid[1]),
         tile, chunks_.get(), encoded + upload.chunk_table_, chunks);
  stream.copy_out(upload.pinned_ + upload.findings_, encoded + upload.findings_, sizeof(decoding::Findings));
}

}  // namespace ferry::detail

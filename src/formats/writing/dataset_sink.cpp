#include "formats/writing/dataset_sink.hpp"

namespace ferry::detail {

RawArray ChunkedSink::pieces_of(Index chunk) const {
  return {pieces_, static_cast<std::size_t>(chunk) * chunk_bytes(), grid_.clipped_cell(chunk), size_of(info_.type)};
}

void ChunkedSink::encode(Index chunk, const std::function<void(std::byte*, const Box&)>& fill) {
  const Box cell = grid_.cell(chunk);
  const Bytes data(chunk_bytes());
  if (cell != grid_.clipped_cell(chunk)) std::fill_n(data.data(), data.size(), std::byte{});
  fill(data.data(), cell);
  store_(chunk, data.span());
}

void ChunkedSink::write(Index /*tile*/, const Box& core, const std::byte* data, const Box& data_box) {
  const std::vector<Index> chunks = grid_.touching(core);
  thread_pool_.for_each(chunks.size(), [&](std::size_t i) {
    const Box whole = grid_.clipped_cell(chunks[i]);
    const Box part = intersect(whole, core);
    if (part == whole) {
      return encode(chunks[i], [&](std::byte* to, const Box& cell) {
        copy_runs(to, data, Runs(part, cell, data_box, size_of(info_.type)));
      });
    }
    pieces_of(chunks[i]).write(part, data, data_box);
  });
}

void ChunkedSink::encode_from_pieces(Index chunk) {
  encode(chunk, [&](std::byte* to, const Box& cell) { pieces_of(chunk).read(to, cell); });
}

}  // namespace ferry::detail

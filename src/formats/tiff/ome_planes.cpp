#include "formats/tiff/ome_planes.hpp"

#include "core/error.hpp"
#include "io/absent.hpp"

namespace ferry::detail::tiff {
namespace {

DatasetInfo info_of_planes(const PlaneTable& table) {
  const DatasetInfo& first = table.members[0]->info();
  DatasetInfo info{table.stack, first.type};
  info.shape.insert(info.shape.end(), first.shape.begin() + 1, first.shape.end());
  for (const SourcePtr& member : table.members) {
    const DatasetInfo& own = member->info();
    if (own.chunk.empty()) continue;
    Shape chunk(table.stack.size(), 1);
    chunk.insert(chunk.end(), own.chunk.begin() + 1, own.chunk.end());
    if (info.chunk.empty()) info.chunk = chunk;
    if (chunk == info.chunk) continue;
    info.is_ragged = true;
    info.stored_chunk_bytes = std::max(info.stored_chunk_bytes, own.chunk_bytes());
  }
  return info;
}

class Planes final : public Source {
 public:
  explicit Planes(PlaneTable table) : Source(info_of_planes(table)), table_(std::move(table)) {}

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    if (box.empty()) return;
    const Box stack{{box.start.begin(), box.start.end() - 4}, {box.size.begin(), box.size.end() - 4}};
    const std::size_t plane_bytes = box.count() / stack.count() * size_of(info().type);
    const std::vector<Run> runs = runs_in(stack);
    context.thread_pool.for_each(runs.size(), [&](std::size_t i) {
      Box pages{{box.start.end() - 4, box.start.end()}, {box.size.end() - 4, box.size.end()}};
      pages.start.insert(pages.start.begin(), runs[i].from.page);
      pages.size.insert(pages.size.begin(), runs[i].count);
      table_.members[runs[i].from.member]->read(pages, to + (runs[i].to * plane_bytes), context);
    });
  }

 private:
  /// Consecutive pages of one file.
  struct Run {
    PlaneAt from;
    std::size_t to;
    Index count;
  };

  [[nodiscard]] std::vector<Run> runs_in(const Box& stack) const {
    std::vector<Run> runs;
    for (std::size_t i = 0; i < stack.count(); ++i) {
      const Shape position = position_in(stack, static_cast<Index>(i));
      Index number = 0;
      for (std::size_t k = 0; k < position.size(); ++k) number = (number * table_.stack[k]) + position[k];
      const std::optional<PlaneAt>& plane = table_.planes[number];
      if (!plane) fail("{}", table_.lack_of(number));
      if (runs.empty() || *plane != PlaneAt{runs.back().from.member, runs.back().from.page + runs.back().count})
        runs.push_back({*plane, i, 0});
      ++runs.back().count;
    }
    return runs;
  }

  PlaneTable table_;
};

}  // namespace

std::string PlaneTable::name_of(Index plane) const {
  const Shape position = position_in(Box::whole(stack), plane);
  Strings parts;
  for (std::size_t i = 0; i < stack.size(); ++i) parts.push_back(fmt::format("{}={}", dims[i], position[i]));
  return join(parts);
}

std::string PlaneTable::lack_of(Index plane) const {
  return fmt::format("'{}' has no page for the plane at {}", file.string(), name_of(plane));
}

std::vector<Piece> PlaneTable::absent_pieces(const DatasetInfo& whole) const {
  constexpr std::size_t kMostPieces = 1000;
  std::vector<Piece> pieces;
  for (auto at = planes.begin(); pieces.size() < kMostPieces;) {
    at = std::find(at, planes.end(), std::nullopt);
    if (at == planes.end()) break;
    const Index first = at - planes.begin();
    const Index length = std::find_if(at, planes.end(), [](const auto& plane) { return plane.has_value(); }) - at;
    // The largest box that starts there: whole along the faster axes, and a range along one.
    const Shape position = position_in(Box::whole(stack), first);
    std::vector<Picks> place;
    for (const Index size : whole.shape) place.push_back(Picks::all(size));
    Index count = 1;
    bool may_grow = true;
    for (std::size_t i = stack.size(); i-- > 0;) {
      place[i] = {position[i], 1, may_grow ? std::min(length / count, stack[i] - position[i]) : 1};
      may_grow = may_grow && place[i].count == stack[i];
      count *= place[i].count;
    }
    pieces.push_back(absent_piece(whole, std::move(place), {lack_of(first)}));
    at += count;
  }
  return pieces;
}

SourcePtr source_of_planes(PlaneTable table) { return std::make_shared<Planes>(std::move(table)); }

SourcePtr reshaped(const SourcePtr& source, const Shape& shape) {
  Piece all{source, {}};
  for (const Index length : shape) all.place.push_back(Picks::all(length));
  return mosaic(shape, source->info().type, {all});
}

}  // namespace ferry::detail::tiff

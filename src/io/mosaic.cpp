#include "io/mosaic.hpp"
#include "io/absent.hpp"
#include "io/recipe.hpp"
#include "io/stored_form.hpp"

namespace ferry::detail {
namespace {

DatasetInfo info_of_mosaic(DatasetInfo info, const std::vector<Piece>& pieces) {
  for (std::size_t i = 0; pieces.size() > 1 && i < info.shape.size(); ++i)
    info.part.push_back(pieces[0].place[i].count * pieces[0].place[i].step);
  info.has_plain_chunks = true;
  for (const Piece& piece : pieces) {
    const DatasetInfo& own = piece.source->info();
    info.record = own.record;
    info.is_lz4 = info.is_lz4 || own.is_lz4;
    info.stored_chunk_bytes = std::max(info.stored_chunk_bytes, own.chunk_bytes());
    if (own.chunk.empty()) continue;
    info.has_plain_chunks = info.has_plain_chunks && own.has_plain_chunks;
    Shape chunk;
    std::size_t k = 0;
    for (const Picks& axis : piece.place) {
      chunk.push_back(axis.count == 1 ? 1 : own.chunk[k++] * axis.step);
      info.is_ragged = info.is_ragged || axis.start % chunk.back() >= axis.step;
    }
    if (info.chunk.empty()) info.chunk = chunk;
    info.is_ragged = info.is_ragged || own.is_ragged || chunk != info.chunk;
  }
  return info;
}

class Mosaic final : public Source {
 public:
  Mosaic(const DatasetInfo& info, std::vector<Piece> pieces, const Element& fill)
      : Source(info_of_mosaic(info, pieces)), pieces_(std::move(pieces)), fill_(fill) {
    for (std::size_t i = 0; i < info.shape.size() && !along_; ++i) {
      const auto overlaps = [&](const Piece& a, const Piece& b) { return last_of(a, i) >= b.place[i].start; };
      if (std::adjacent_find(pieces_.begin(), pieces_.end(), overlaps) == pieces_.end()) along_ = i;
    }
    Index covered = 0;
    for (const Piece& piece : pieces_) covered += volume(piece.source->info().shape);
    has_gaps_ = !along_ || covered < volume(info.shape);
    for (const Piece& piece : pieces_) {
      if (absence_in(*piece.source)) incomplete_.push_back(&piece);
    }
  }

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    if (has_gaps_) fill_elements(to, box.count(), fill_, size_of(info().type));
    const auto read_piece = [&](const Piece& piece) {
      for_each_part(piece, box,
                    [&](const Box& from, const Box& part) { read_into(*piece.source, from, part, to, box, context); });
    };
    const std::span<const Piece> pieces = pieces_near(box);
    if (along_) return context.thread_pool.for_each(pieces.size(), [&](std::size_t k) { read_piece(pieces[k]); });
    std::ranges::for_each(pieces, read_piece);
  }

  [[nodiscard]] bool read_encoded(const Box& box, const Placement& to, EncodedTile& tile) const override {
    if (!along_) return false;  // Pieces may cover each other, and the GPU decodes in no order.
    bool is_read = true;
    std::size_t covered = 0;
    for (const Piece& piece : pieces_near(box)) {
      for_each_part(piece, box, [&](const Box& from, const Box& part) {
        Placement placement{to.of(part, box).offset, {}};
        for (std::size_t i = 0; i < to.strides.size(); ++i) {
          if (piece.place[i].count > 1) placement.strides.push_back(to.strides[i]);
        }
        is_read = is_read && piece.source->read_encoded(from, placement, tile);
        covered += part.count();
      });
    }
    return is_read && covered == box.count();
  }

  [[nodiscard]] std::optional<Absence> find_absence(const Box& box) const override {
    for (const Piece* piece : incomplete_) {
      const Box inside = part_in(*piece, box);
      if (inside.empty()) continue;
      Box own;
      for (std::size_t i = 0; i < inside.size.size(); ++i) {
        if (piece->place[i].count == 1) continue;
        own.start.push_back(inside.start[i]);
        own.size.push_back(inside.size[i]);
      }
      if (auto absence = piece->source->find_absence(own)) return absence;
    }
    return std::nullopt;
  }

  [[nodiscard]] Recipe recipe() const override {
    Recipe recipe{.kind = Recipe::Kind::kMosaic, .info = info(), .fill = fill_};
    for (const Piece& piece : pieces_) {
      recipe.parts.push_back(piece.source->recipe());
      recipe.picks.push_back(piece.place);
    }
    return recipe;
  }

  // The first piece that has the index speaks for all.
  [[nodiscard]] IndexRange chunk_at(std::size_t axis, Index index) const override {
    Box plane = Box::whole(info().shape);
    plane.start[axis] = index;
    plane.size[axis] = 1;
    for (const Piece& piece : pieces_near(plane)) {
      const Box inside = part_in(piece, plane);
      if (inside.empty()) continue;
      const Picks& place = piece.place[axis];
      if (place.count == 1) return {index, index + 1};
      if (place.step != 1) break;
      const auto own_axis = std::count_if(piece.place.begin(), piece.place.begin() + static_cast<Index>(axis),
                                          [](const Picks& each) { return each.count > 1; });
      const IndexRange chunk = piece.source->chunk_at(static_cast<std::size_t>(own_axis), inside.start[axis]);
      return {place.start + chunk.first, place.start + std::min(chunk.end, place.count)};
    }
    return Source::chunk_at(axis, index);
  }

 private:
  // What fills a gap has no stored value, and the GPU converts parts in no order.
  [[nodiscard]] std::shared_ptr<const StoredForm> make_stored_form() const override {
    const auto is_converted = [](const Piece& piece) { return piece.source->stored_form() != nullptr; };
    if (has_gaps_ || std::ranges::none_of(pieces_, is_converted)) return nullptr;
    auto form = std::make_shared<StoredForm>();
    std::map<DType, std::vector<Piece>> by_type;
    for (const Piece& piece : pieces_) {
      const StoredForm own = stored_form_of(piece.source);
      for (const auto& [type, values] : own.values) by_type[type].push_back({values, piece.place});
      for (const Conversion& conversion : own.conversions) {
        if (form->conversions.empty() || form->conversions.back() != conversion)
          form->conversions.push_back(conversion);
      }
    }
    for (auto& [type, pieces] : by_type) form->values[type] = mosaic(info().shape, type, std::move(pieces));
    form->divide = [this](const Box& box) { return divide(box); };
    return form;
  }

  [[nodiscard]] std::vector<StoredPart> divide(const Box& box) const {
    std::vector<StoredPart> parts;
    for (const Piece& piece : pieces_near(box)) {
      for_each_part(piece, box, [&](const Box& from, const Box& part) {
        for (const StoredPart& inner : stored_parts(*piece.source, from)) {
          Box& placed = parts.emplace_back(StoredPart{part, inner.conversion}).box;
          for (std::size_t i = 0, k = 0; i < part.size.size(); ++i) {
            if (piece.place[i].count == 1) continue;
            placed.start[i] += inner.box.start[k] - from.start[k];
            placed.size[i] = inner.box.size[k++];
          }
        }
      });
    }
    return parts;
  }

  [[nodiscard]] std::span<const Piece> pieces_near(const Box& box) const {
    if (!along_) return pieces_;
    const std::size_t i = *along_;
    const auto first = std::partition_point(pieces_.begin(), pieces_.end(),
                                            [&](const Piece& p) { return last_of(p, i) < box.start[i]; });
    return {first, std::partition_point(first, pieces_.end(),
                                        [&](const Piece& p) { return p.place[i].start < box.start[i] + box.size[i]; })};
  }

  static Index last_of(const Piece& piece, std::size_t i) { return piece.place[i].at(piece.place[i].count - 1); }

  // In the piece's own indices.
  static Box part_in(const Piece& piece, const Box& box) {
    Box inside = box;
    for (std::size_t i = 0; i < box.size.size(); ++i) {
      const Picks& axis = piece.place[i];
      const auto first_from = [&](Index at) {
        return std::min(axis.count, ceil_div(std::max<Index>(0, at - axis.start), axis.step));
      };
      inside.start[i] = first_from(box.start[i]);
      inside.size[i] = first_from(box.start[i] + box.size[i]) - inside.start[i];
    }
    return inside;
  }

  // Calls `visit` with boxes of the piece, and the parts of `box` that they are. Along an axis with a step, each index
  // comes by itself.
  static void for_each_part(const Piece& piece, const Box& box,
                            const std::function<void(const Box&, const Box&)>& visit) {
    const Box inside = part_in(piece, box);
    Shape repeats;
    for (std::size_t i = 0; i < box.size.size(); ++i) repeats.push_back(piece.place[i].step == 1 ? 1 : inside.size[i]);
    for (Index number = 0; !inside.empty() && number < volume(repeats); ++number) {
      Box part{position_in({inside.start, repeats}, number), inside.size};
      Box from;
      for (std::size_t i = 0; i < box.size.size(); ++i) {
        part.size[i] /= repeats[i];
        if (piece.place[i].count > 1) {
          from.start.push_back(part.start[i]);
          from.size.push_back(part.size[i]);
        }
        part.start[i] = piece.place[i].at(part.start[i]);
      }
      visit(from, part);
    }
  }

  std::vector<Piece> pieces_;
  std::vector<const Piece*> incomplete_;  // Those with an absent part.
  Element fill_;
  std::optional<std::size_t> along_;  // An axis along which the pieces follow each other.
  bool has_gaps_ = true;
};

}  // namespace

SourcePtr mosaic(Shape shape, DType type, std::vector<Piece> pieces, const Element& fill) {
  std::erase_if(pieces, [](const Piece& piece) { return volume(piece.source->info().shape) == 0; });
  for (Piece& piece : pieces) piece.source = squeezed(piece.source);
  return std::make_shared<Mosaic>(DatasetInfo{std::move(shape), type}, std::move(pieces), fill);
}

}  // namespace ferry::detail

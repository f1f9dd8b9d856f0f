#include "plan/cost.hpp"

#include <numeric>

#include "plan/footprint.hpp"

namespace ferry::detail {
namespace {

// Nanoseconds. Calls count for a few times what they take in the page cache, since any real file system is slower.
constexpr double kByte = 0.15;
constexpr double kByteBeyondTheCache = 0.25;
constexpr double kNewByte = 0.5;  // Of memory or a file.
constexpr double kDecodedByte = 1.5;
constexpr double kRunInMemory = 12;
constexpr double kLoneElement = 2;  // A run of that length.
constexpr double kPiece = 700;
constexpr double kRead = 1500;
constexpr double kWrite = 4000;
constexpr double kChunk = 5000;
constexpr double kTile = 10000;
constexpr double kOpen = 200000;
constexpr double kFilesKeptOpen = 128;
constexpr double kSmallGap = 8192;  // RawArray reads across it.

/// The boxes that a pass's tiles have of one array.
class Boxes {
 public:
  Boxes(const Array& array, const Tiling& tiling, Extent extent)
      : shape_(array.shape),
        core_(array.box_in(tiling.largest_region(Extent::kCore)).size),
        size_(array.box_in(tiling.largest_region(extent)).size),
        width_(static_cast<double>(size_of(array.type))) {
    for (const Tiling::Axis& axis : tiling.axes) {
      if (!tiling.cuts(array, axis)) repeats_ *= static_cast<double>(ceil_div(tiling.sizes[axis.dim], axis.length));
    }
  }

  [[nodiscard]] double bytes() const {
    double all = repeats_ * width_;
    for (std::size_t i = 0; i < shape_.size(); ++i) all *= ratio(size_[i], core_[i]) * static_cast<double>(shape_[i]);
    return all;
  }
  [[nodiscard]] double cells(const Shape& cell) const {
    double count = 1;
    for (std::size_t i = 0; i < shape_.size(); ++i) count *= static_cast<double>(ceil_div(shape_[i], cell[i]));
    return count;
  }
  /// The pieces into which a grid cuts them.
  [[nodiscard]] double pieces(const Shape& cell) const {
    double count = repeats_;
    for (std::size_t i = 0; i < shape_.size(); ++i) count *= pieces_along(i, cell[i]);
    return count;
  }
  [[nodiscard]] bool hold_whole(const Shape& cell) const { return pieces(cell) <= cells(cell); }

  /// The time to move those pieces between cells in memory and the tiles.
  [[nodiscard]] double copying(const Shape& cell) const {
    std::size_t dim = shape_.size() - 1;
    while (dim > 0 && size_[dim] == std::min(cell[dim], shape_[dim])) --dim;
    const double runs = runs_along(dim, cell);
    return (runs * (bytes() < 1.5 * runs * width_ ? kLoneElement : kRunInMemory)) + (pieces(cell) * kPiece);
  }
  /// The same with cells in a file.
  [[nodiscard]] double writing(const Shape& cell) const { return runs_along(last_cut(cell), cell) * kWrite; }
  [[nodiscard]] double reading(const Shape& cell) const {
    const std::size_t dim = last_cut(cell);
    const double runs = runs_along(dim, cell);
    const Shape row(cell.begin() + static_cast<Index>(dim), cell.end());
    const double gap = (static_cast<double>(volume(row)) * width_) - (bytes() / runs);
    if (dim == 0 || gap > kSmallGap) return runs * kRead;
    return (runs * ((gap * kByte) + kRunInMemory)) + (runs_along(dim - 1, cell) * kRead);
  }

 private:
  static double ratio(Index a, Index b) { return static_cast<double>(a) / static_cast<double>(b); }

  [[nodiscard]] double pieces_along(std::size_t i, Index cell) const {
    const Index tiles = ceil_div(shape_[i], core_[i]);
    const Index cells = ceil_div(shape_[i], cell);
    const Index shared_edges = (shape_[i] - 1) / std::lcm(core_[i], cell);
    if (size_[i] == core_[i]) return static_cast<double>(tiles + cells - 1 - shared_edges);
    const double each = core_[i] % cell == 0
                            ? ratio(core_[i], cell) + static_cast<double>(2 * ceil_div(size_[i] - core_[i], 2 * cell))
                            : ratio(size_[i] - 1, cell) + 1;
    return static_cast<double>(tiles) * std::min(each, static_cast<double>(cells));
  }

  // The last dim along which a piece is not all of its cell.
  [[nodiscard]] std::size_t last_cut(const Shape& cell) const {
    std::size_t dim = shape_.size() - 1;
    while (dim > 0 && (core_[dim] == shape_[dim] || core_[dim] % cell[dim] == 0)) --dim;
    return dim;
  }

  // If a run goes along `dim`, through all later dims of its piece.
  [[nodiscard]] double runs_along(std::size_t dim, const Shape& cell) const {
    double count = repeats_;
    for (std::size_t i = 0; i < shape_.size(); ++i) count *= pieces_along(i, i < dim ? 1 : cell[i]);
    return count;
  }

  Shape shape_;
  Shape core_;
  Shape size_;
  double width_;
  double repeats_ = 1;
};

class Model {
 public:
  Model(const Program& program, const Pass& pass, const Machine& machine)
      : program_(program),
        pass_(pass),
        machine_(machine),
        keeps_chunks_(pass.chunk_cache_bytes >= chunk_cache_wanted(program, pass)) {}

  Cost estimate() {
    const auto bytes = static_cast<double>(working_set(pass_));
    const auto tiles = static_cast<double>(pass_.tiling.count());
    cost_.total = (tiles * (kTile + (bytes * (bytes > (4 << 20) && !machine_.is_gpu ? kByteBeyondTheCache : kByte)))) +
                  (static_cast<double>(pass_.memory.host) * kNewByte);
    for (const Op& op : pass_.ops) {
      if (const auto* load = std::get_if<op::Load>(&op)) read(pass_.slots[load->slot]);
    }
    for (const Result& result : pass_.results) write(result);
    return cost_;
  }

 private:
  void add(ArrayId id, double needed, double waste) {
    cost_.total += needed + waste;
    cost_.waste[id] += waste;
  }

  // A view of the same shape, such as a roll, reads about the same boxes of its base.
  [[nodiscard]] ArrayId behind(ArrayId id) const {
    const Array& array = program_.arrays[id];
    const bool is_alike =
        array.view && array.view->bases.size() == 1 && program_.arrays[array.view->bases[0]].shape == array.shape;
    return is_alike ? behind(array.view->bases[0]) : id;
  }

  void read(const Slot& slot) {
    const ArrayId id = behind(slot.array);
    const Array& array = program_.arrays[id];
    if (array.shape.empty() || slot.bytes == 0) return;
    const Boxes boxes(program_.arrays[slot.array], pass_.tiling, slot.extent);
    add(id, boxes.bytes() * kByte, 0);
    if (const auto left = pass_.left.find(id); left != pass_.left.end()) {
      const bool is_in_memory = array.bytes() / machine_.ranks < machine_.host_bytes / 2;
      // Earlier passes' tiles depend on the machine, and those of a floating-point sum must not.
      const Shape& cell = pass_.fixed_order ? array.shape : left->second;
      add(id, 0, boxes.copying(cell) + (is_in_memory ? 0 : boxes.reading(cell)));
    } else if (array.stored) {
      read_stored(id, boxes, keeps_chunks_ && id == slot.array);
    }
  }

  void read_stored(ArrayId id, const Boxes& boxes, bool keeps_chunks) {
    const DatasetInfo& stored = *program_.arrays[id].stored;
    const bool has_parts = stored.part.size() == stored.shape.size();
    if (has_parts) {
      const double files = boxes.cells(stored.part);
      add(id, files * kOpen, (boxes.pieces(stored.part) - files) * (files > kFilesKeptOpen ? kOpen : kRead));
    }
    if (stored.chunk.empty()) return add(id, 0, boxes.reading(has_parts ? stored.part : stored.shape));
    const double each = kChunk + (static_cast<double>(stored.chunk_bytes()) * kDecodedByte);
    const double chunks = boxes.cells(stored.chunk);
    add(id, chunks * each,
        boxes.copying(stored.chunk) + (keeps_chunks ? 0 : (boxes.pieces(stored.chunk) - chunks) * each));
  }

  void write(const Result& result) {
    const Array& array = program_.arrays[result.array];
    const std::size_t bytes = pass_.slots[result.slot].bytes;
    if (array.shape.empty() || bytes == 0) return;
    const Boxes boxes(array, pass_.tiling, Extent::kCore);
    if (result.across_tiles && !result.accumulates) add(result.array, boxes.bytes() * kNewByte, 0);
    for (const Storage storage : result.storages) {
      add(result.array, boxes.bytes() * kNewByte, 0);
      if (storage != Storage::kOutput) continue;
      if (array.chunk.empty()) {
        add(result.array, 0, boxes.writing(array.shape));
      } else {  // A chunk that straddles tiles is put together in a file.
        add(result.array, 0,
            boxes.copying(array.chunk) +
                (boxes.hold_whole(array.chunk) ? 0 : boxes.writing(array.chunk) + (2 * boxes.bytes() * kNewByte)));
      }
    }
  }

  const Program& program_;
  const Pass& pass_;
  const Machine& machine_;
  bool keeps_chunks_;
  Cost cost_;
};

}  // namespace

double Cost::all_waste() const {
  return std::accumulate(waste.begin(), waste.end(), 0.0,
                         [](double sum, const auto& entry) { return sum + entry.second; });
}

Cost cost_of(const Program& program, const Pass& pass, const Machine& machine) {
  return Model(program, pass, machine).estimate();
}

Machine reference_machine(const Machine& machine) {
  return {.is_gpu = machine.is_gpu,
          .workers = 2,
          .host_bytes = machine.reference_bytes,
          .device_bytes = machine.is_memory_given ? machine.reference_bytes : 4 * machine.reference_bytes,
          .reference_bytes = machine.reference_bytes,
          .is_memory_given = machine.is_memory_given,
          .revision = machine.revision};
}

}  // namespace ferry::detail

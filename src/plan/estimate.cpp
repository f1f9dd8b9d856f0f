#include "plan/estimate.hpp"

#include "core/checked.hpp"
#include "plan/footprint.hpp"
#include "plan/read_ahead.hpp"
#include "plan/tile_boxes.hpp"

namespace ferry::detail {
namespace {

constexpr double kFilesKeptOpen = 128;
// With a single worker, nothing is computed while a tile is read or written.
constexpr double kWithoutOverlap = 1.5;
// Below this share of the time, no candidate could save a margin's worth.
constexpr double kTolerableWaste = 1.0 / 3;

class WorkCounter {
 public:
  WorkCounter(const Program& program, const Pass& pass, const Machine& machine)
      : program_(program),
        pass_(pass),
        machine_(machine),
        profile_(*machine.nominal.profile),
        tiles_(static_cast<double>(pass.tiling.count())),
        keeps_chunks_(pass.chunk_cache_bytes >= chunk_cache_wanted(program, pass)) {}

  Estimate count() {
    Work& work = estimate_.work;
    work.tiles = tiles_;
    work.allocated_bytes = static_cast<double>(pass_.memory.host);
    const std::size_t bytes = working_set(pass_);
    (bytes > profile_.device.cache_bytes ? work.memory_bytes : work.cached_bytes) = tiles_ * static_cast<double>(bytes);
    for (const Slot& slot : pass_.slots) {
      if (slot.owner == Slot::Owner::kRank) cross_the_bus(&Work::to_device_bytes, slot, machine_.ranks);
    }
    for (const Op& op : pass_.ops) {
      if (const auto* load = std::get_if<op::Load>(&op)) read(pass_.slots[load->slot]);
      if (const auto* call = std::get_if<op::Invoke>(&op); call != nullptr && !program_.steps[call->step].as<Copy>())
        work.launches += tiles_;
    }
    for (const Result& result : pass_.results) write(result);

    const bool overlaps = pass_.workers >= std::min(MemoryBudget::kFewestWorkers, machine_.workers);
    estimate_.seconds = seconds(work, profile_);
    estimate_.waiting = overlaps ? 0 : (kWithoutOverlap - 1) * estimate_.seconds;
    return std::move(estimate_);
  }

 private:
  void need(const Work& work) { estimate_.work.add(work); }
  void waste(ArrayId id, const Work& work) {
    need(work);
    estimate_.waste[id] += seconds(work, profile_);
  }

  // Pinned buffers are too large for the host's cache, so what crosses also goes through its memory once more.
  void cross_the_bus(double Work::* direction, const Slot& slot, double times) {
    if (!machine_.is_gpu || pass_.on_host) return;
    Work work{.copied_bytes = times * static_cast<double>(slot.bytes), .bus_copies = times};
    work.*direction = work.copied_bytes;
    need(work);
  }

  // A view of the same shape, such as a roll, reads about the same boxes of its base.
  [[nodiscard]] ArrayId behind(ArrayId id) const {
    const Array& array = program_.arrays[id];
    const bool is_alike =
        array.view && array.view->bases.size() == 1 && program_.arrays[array.view->bases[0]].shape == array.shape;
    return is_alike ? behind(array.view->bases[0]) : id;
  }

  void read(const Slot& slot) {
    cross_the_bus(&Work::to_device_bytes, slot, tiles_);
    const ArrayId id = behind(slot.array);
    if (program_.arrays[id].shape.empty() || slot.bytes == 0) return;
    const TileBoxes boxes(program_.arrays[slot.array], pass_.tiling, slot.extent);
    if (const auto left = pass_.left.find(id); left != pass_.left.end()) {
      read_earlier_result(id, boxes, left->second);
    } else if (program_.arrays[id].stored) {
      read_dataset(id, checked(program_.arrays[id].stored), boxes, keeps_chunks_ && id == slot.array);
    } else {
      need({.copied_bytes = boxes.bytes()});
    }
  }

  void read_earlier_result(ArrayId id, const TileBoxes& boxes, const Shape& its_tile) {
    const Array& array = program_.arrays[id];
    // Earlier passes' tiles depend on the machine, and those that bits depend on must not.
    const Shape& cell = pass_.has_fixed_tiles ? array.shape : its_tile;
    waste(id, boxes.copying(cell));
    if (array.bytes() / static_cast<std::size_t>(machine_.ranks) >= buffer_share(machine_.host_bytes)) {
      need({.read_bytes = boxes.bytes()});
      return waste(id, boxes.reading(cell));
    }
    need({.copied_bytes = boxes.bytes()});
    // Ranks have even shares of either pass's tiles. Those meet on one rank only if both are cut along the same dims.
    const Shape own = array.box_in(pass_.tiling.largest_region(Extent::kCore)).size;
    bool is_cut_alike = true;
    for (std::size_t i = 0; i < own.size(); ++i)
      is_cut_alike = is_cut_alike && (own[i] < array.shape[i]) == (its_tile[i] < array.shape[i]);
    if (is_cut_alike) return;
    need({.network_bytes = elsewhere() * boxes.bytes()});
    waste(id,
          {.messages = std::min(elsewhere() * boxes.pieces(cell), messages_of_recut(boxes.bytes(), machine_.ranks))});
  }

  void read_dataset(ArrayId id, const DatasetInfo& stored, const TileBoxes& boxes, bool keeps_chunks) {
    need({.read_bytes = boxes.bytes()});
    const bool has_parts = stored.part.size() == stored.shape.size();
    if (has_parts) {
      const double files = boxes.cells(stored.part);
      const double again = boxes.pieces(stored.part) - files;
      need({.opens = files});
      waste(id, files > kFilesKeptOpen ? Work{.opens = again} : Work{.reads = again});
    }
    if (stored.chunk.empty()) return waste(id, boxes.reading(has_parts ? stored.part : stored.shape));
    const Work each{.chunks = 1, .decoded_bytes = static_cast<double>(stored.chunk_bytes())};
    const double chunks = boxes.cells(stored.chunk);
    need(each * chunks);
    waste(id, boxes.copying(stored.chunk) + (each * (keeps_chunks ? 0 : boxes.pieces(stored.chunk) - chunks)));
  }

  void write(const Result& result) {
    const Array& array = program_.arrays[result.array];
    const Slot& slot = pass_.slots[result.slot];
    cross_the_bus(&Work::from_device_bytes, slot, result.accumulates ? pass_.workers * machine_.ranks : tiles_);
    if (result.across_tiles) {  // Each other rank sends its total, and gets the result.
      const double messages = 2.0 * (machine_.ranks - 1);
      need({.messages = messages, .network_bytes = messages * static_cast<double>(array.bytes())});
    }
    if (array.shape.empty() || slot.bytes == 0) return;
    const TileBoxes boxes(array, pass_.tiling, Extent::kCore);
    if (result.across_tiles && !result.accumulates) need({.allocated_bytes = boxes.bytes()});
    for (const Storage storage : result.storages) {
      need(storage == Storage::kMemory ? Work{.allocated_bytes = boxes.bytes()} : Work{.written_bytes = boxes.bytes()});
      if (storage == Storage::kOutput) waste(result.array, writing_to_its_file(array, boxes));
    }
  }

  static Work writing_to_its_file(const Array& array, const TileBoxes& boxes) {
    if (array.chunk.empty()) return boxes.writing(array.shape);
    if (boxes.hold_whole(array.chunk)) return boxes.copying(array.chunk);
    // A chunk that straddles tiles is put together in a file, and read from that into new memory.
    return boxes.copying(array.chunk) + boxes.writing(array.chunk) +
           Work{.written_bytes = boxes.bytes(), .allocated_bytes = boxes.bytes()};
  }

  // The share of an array that other ranks hold.
  [[nodiscard]] double elsewhere() const { return 1 - (1.0 / machine_.ranks); }

  const Program& program_;
  const Pass& pass_;
  const Machine& machine_;
  const MachineProfile& profile_;
  double tiles_;
  bool keeps_chunks_;
  Estimate estimate_;
};

}  // namespace

void Estimate::add(const Estimate& other, double times) {
  work.add(other.work, times);
  seconds += other.seconds * times;
  waiting += other.waiting * times;
  for (const auto& [id, wasted] : other.waste) waste[id] += wasted * times;
}

bool Estimate::is_wasteful() const {
  double all = 0;
  for (const auto& entry : waste) all += entry.second;
  return all > std::max(kNoticeableSeconds, kTolerableWaste * seconds);
}

Estimate estimate_of(const Program& program, const Pass& pass, const Machine& machine) {
  return WorkCounter(program, pass, machine).count();
}

Estimate estimate_of(const Program& program, const Plan& plan) {
  Estimate all;
  for_each_pass(plan.stages, [&](const Pass& pass, Index rounds) {
    all.add(estimate_of(program, pass, plan.machine), static_cast<double>(rounds));
  });
  return all;
}

Work work_between_passes(std::size_t bytes, const MachineProfile& profile) {
  const auto all = static_cast<double>(bytes);
  const double crossing = profile.is_gpu ? all : 0;
  return {.copied_bytes = all + (2 * crossing),
          .allocated_bytes = all,
          .to_device_bytes = crossing,
          .from_device_bytes = crossing,
          .cached_bytes = all};
}

// On the CPU such tiles fall out of the cache. On a GPU too few fit for its copies to overlap its kernels.
double seconds_of_a_narrower_cut(std::size_t bytes, const MachineProfile& profile) {
  const auto all = static_cast<double>(bytes);
  if (!profile.is_gpu) return seconds({.memory_bytes = all}, profile) - seconds({.cached_bytes = all}, profile);
  return (kWithoutOverlap - 1) *
         seconds({.copied_bytes = all, .to_device_bytes = all, .from_device_bytes = all, .memory_bytes = all}, profile);
}

}  // namespace ferry::detail

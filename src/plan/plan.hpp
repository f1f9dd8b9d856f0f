// How a program will run: passes, their tiles, what each tile does, and where arrays are in between. A plan is the same
// on every rank.
#pragma once

#include "cost/nominal.hpp"
#include "plan/bus_size.hpp"
#include "plan/tiers.hpp"
#include "plan/tiling.hpp"
#include "program/program.hpp"

namespace ferry::detail {

/// What a plan is made for. A choice that can change bits sees only its `nominal` part.
struct Machine {
  NominalMachine nominal;
  bool is_gpu = nominal.is_gpu();
  int ranks = 1;
  int workers = 1;             ///< How many tiles a rank would like to have under way, each with a stream and buffers.
  std::size_t host_bytes = 0;  ///< For each rank.
  std::size_t device_bytes = 0;                      ///< For each rank, on a GPU.
  std::size_t pinned_bytes = std::size_t{1} << 30U;  ///< The cap on a GPU's slabs on the host.
  bool decodes_on_device = false;
};

/// One rank with the fewest workers and just the budget, as far as its model of GPU surely has that free. It stands in
/// for the real machine where bits could change.
Machine reference_machine(const NominalMachine& nominal);

struct Footprint {
  std::size_t host = 0;
  std::size_t device = 0;

  /// Sums stop at 2^62, which nothing can hold.
  void add(const Footprint& other, Index times = 1);
  [[nodiscard]] bool fits(const Machine& machine) const {
    return host <= machine.host_bytes && device <= machine.device_bytes;
  }
};

using SlotId = std::size_t;

/// A buffer on the device that holds a part of an array.
struct Slot {
  enum class Owner {
    kWorker,  ///< Each worker has one, and uses it for tile after tile.
    kRank,    ///< It holds the whole array, is loaded before the first tile, and is only read.
    kTile,    ///< Each tile has one, which lasts from round to round of a resident loop.
  };
  ArrayId array = 0;
  Extent extent = Extent::kWithHalo;
  Owner owner = Owner::kWorker;
  bool staged = false;  ///< Whether the host reads or writes it.
  std::size_t bytes = 0;

  // Above 0 if the GPU decodes its chunks: the room for them as they are stored, and for them whole and decoded.
  std::size_t encoded_bytes = 0;
  std::size_t chunk_bytes = 0;

  std::optional<SlotId> within;  ///< A slot of the same worker whose buffer it uses, at another time.
};

/// Where a version of an array goes. With kMemory all of it is on the cards and hosts, and with kScratch not all.
enum class Storage { kOutput, kMemory, kScratch };

namespace op {

/// From the array's storage.
struct Load {
  SlotId slot;
};
struct Fill {
  SlotId slot;
  Element value;
  bool once = false;  ///< Only before a worker's first tile.
};
/// What the two slots share. A `view` is only read, so it may point into the other slot in place of a copy.
struct Copy {
  SlotId to;
  SlotId from;
  bool view = false;
};
struct Invoke {
  StepId step;
  Extent extent;
  std::vector<SlotId> args;  ///< For each argument; meaningful for arrays.
  std::vector<SlotId> constants;
};

}  // namespace op

using Op = std::variant<op::Load, op::Fill, op::Copy, op::Invoke>;

/// An array that a pass leaves changed.
struct Result {
  ArrayId array = 0;
  SlotId slot = 0;
  /// If set, the slot holds one tile's contribution, which is combined with the array's earlier contents.
  const Reducer* reduce = nullptr;
  /// Whether several tiles contribute to one element. The result is then on every rank, and has no `storages`.
  bool across_tiles = false;
  std::vector<Storage> storages;
  bool replaces = false;  ///< Whether the earlier contents play no part in the reduction.
  /// Whether a worker's slot gathers all of its tiles' contributions, and is taken only after the last.
  bool accumulates = false;
  bool merges_on_card = false;  ///< Whether a GPU merges the contributions across tiles, and not its host.
  Tiers tiers;                  ///< Of the version that it leaves for later passes.
};

/// How a GPU makes a view from its bases.
struct CardView {
  enum class Way {
    kWindows,  ///< From the boxes of its base that a tile needs.
    kRows,     ///< Of a gather: a box for each place.
    kWhole,    ///< From bases that are among the pass's shared arrays.
  };
  Way way = Way::kWindows;
  double reach = 0;  ///< The elements of its base that it loads for each of its own.
};

/// The shape of the tiles in which each array is kept.
using Layouts = std::map<ArrayId, Shape>;

/// How a pass fetches what earlier passes have left on other ranks, or in the scratch folder.
struct ReadAhead {
  std::vector<SlotId> slots;  ///< None if each tile fetches for itself.
  Index tiles = 0;            ///< In a batch, at most.
  std::size_t bytes = 0;      ///< Of a batch.
  Index batches = 0;          ///< That a rank holds at once.
};

struct Pass {
  std::vector<StepId> steps;
  std::string why_it_ends;
  std::optional<StepId> part_of;  ///< The first step of the pass that it was divided from, for want of free memory.
  Tiling tiling;
  std::vector<Slot> slots;
  std::vector<Op> ops;  ///< What each tile does, in order, before its results are taken.
  std::vector<Result> results;
  std::vector<SlotId> checks;     ///< The host tests them before it takes the results.
  Layouts left;                   ///< Of the arrays that earlier passes have written.
  std::set<ArrayId> stale_halos;  ///< Resident arrays whose halos must be refreshed after it.
  std::set<ArrayId> last_use;  ///< Arrays whose contents were needed before it, or are its own, and are not after it.

  /// Whether its tiles can change bits. They then depend on the nominal machine alone.
  bool has_fixed_tiles = false;
  bool fixed_order = false;  ///< Whether it has a floating-point sum, whose tiles are also merged in a fixed order.
  bool on_host = false;      ///< Whether it only copies from storage to a file, and so leaves the device out.
  int workers = 1;
  ReadAhead read_ahead;
  std::size_t chunk_cache_bytes = 0;
  std::size_t extra_chunk_bytes = 0;  ///< For one oversized chunk of each input, on top of the memory.
  std::size_t workspace_bytes = 0;    ///< Of a GPU's libraries, for each worker.
  BusSize bus;                        ///< Of each worker, on a GPU.
  BusSize shared_bus;                 ///< For the slots that the rank owns.
  Footprint memory;                   ///< Of its buffers, on each rank.
  std::size_t held_bytes = 0;         ///< Of the arrays that are in each rank's memory meanwhile.

  std::map<ArrayId, CardView> card_views;  ///< The host makes all other views.
  std::size_t view_windows = 0;            ///< Buffers for their bases, on each worker.
  std::size_t view_window_bytes = 0;

  std::size_t card_bytes = 0;        ///< What arrays take of each rank's card meanwhile, beside the buffers.
  std::set<ArrayId> on_card;         ///< Those that it reads, also through views, of which a part is on the cards.
  std::vector<ArrayCache> caches;    ///< Those that it reads. Each is made unless it is there.
  std::set<ArrayId> dropped_caches;  ///< Of first contents that are not read from here on.
  bool keeps_shares = false;         ///< Whether each rank takes just its even share, since its card has those tiles.
};

/// Arrays that stay on their devices for all rounds of a loop. Each rank keeps its share of the tiles.
struct Residence {
  Tiling tiling;
  std::set<ArrayId> arrays;
  std::set<ArrayId> with_halos;  ///< Those whose halos some pass leaves stale.
  Pass enter;                    ///< Loads them.
  Pass snapshot;                 ///< Stores all that change, for a checkpoint.
  Pass leave;                    ///< Stores those that are needed afterwards.
  Footprint memory;              ///< Of the arrays, and of all of the loop's passes, which keep their buffers.
};

struct Loop;
using Stage = std::variant<Pass, Loop>;

struct Loop {
  Index count = 0;
  std::vector<Stage> body;
  std::optional<ArrayId> until;
  bool keeps_at_limit = false;
  std::optional<Residence> residence;
  std::string why_not_resident;
};

struct Plan {
  Machine machine;
  std::vector<Stage> stages;
  /// For each output, a pass that copies it to its file, in case no other has written it there.
  std::map<ArrayId, Pass> saves;
  CardContents left_on_card;
};

/// Where an earlier run has stopped, and the tiles that it has fixed.
struct Interruption {
  std::optional<StepId> first_step;  ///< Of the next pass; none for one that saves an output.
  Index stage = 0;                   ///< After the plan's stages comes one for each array, which saves it.
  std::optional<Tiling> tiling;      ///< Which that pass must keep, because some of its tiles are done.
  bool is_mid_round = false;         ///< If so, its loop cannot be resident.
  std::map<StepId, Tiling> sums;     ///< Of passes with a floating-point sum, by their first steps.
  std::vector<StepId> part;          ///< The steps of the next pass, if that was divided from another. It is so again.
};

/// Refuses a job that cannot be cut to fit the machine. `on_card` is what the segment before has left.
Plan make_plan(const Program& program, const Machine& machine, const Interruption& interruption = {},
               const CardContents& on_card = {});

/// The most that a rank holds at once, in buffers and in the arrays that the plan's own passes have made.
std::size_t peak_host_bytes(const Plan& plan);

/// Calls `visit(pass, rounds)` for each pass in order, a resident loop's first and last included.
void for_each_pass(const std::vector<Stage>& stages, const std::function<void(const Pass&, Index)>& visit,
                   Index rounds = 1);

}  // namespace ferry::detail

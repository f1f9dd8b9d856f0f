#include "plan/card_ways.hpp"

#include <bit>
#include <cmath>

#include "core/checked.hpp"
#include "kernels/box_layouts.cuh"
#include "plan/footprint.hpp"
#include "plan/gpu_buffers.hpp"
#include "plan/view_boxes.hpp"

namespace ferry::detail {
namespace {

using Way = CardView::Way;

// So few bytes for each tile cost the bus nothing, and are not worth compiling a kernel for.
constexpr std::size_t kLargestTotalForTheHost = 256;
// Copying a row takes about as long as starting its copy does.
constexpr double kShortestRowBytes = 1 << 18;
// Windows that overlap more than this would copy their base again and again.
constexpr double kMostWindowOverlap = 4;
// An input that is on the card in any case is not needed whole to save less than this share of it.
constexpr double kNegligibleShare = 1.0 / 32;
// A view's window is cut to this. It is large enough for a slab of any mask that a card can hold.
constexpr double kLargestWindowBytes = 1 << 26;

// Of an array's first contents.
double uploaded_width(const Array& array) {
  const auto own = static_cast<double>(size_of(array.type));
  return array.stored && !array.view ? std::min(own, stored_width(*array.stored)) : own;
}

double elements_of(const Shape& shape) { return static_cast<double>(volume(shape)); }
double bytes_of(const Array& array, const Shape& shape) {
  return elements_of(shape) * static_cast<double>(size_of(array.type));
}
bool suits_box_kernels(const Array& array) { return array.shape.size() <= fx::kMaxBoxAxes && array.bytes() > 0; }

// The slots that a pass fills from the arrays' contents.
std::vector<Slot> loaded_slots(const Pass& pass) {
  std::vector<Slot> slots;
  std::ranges::copy_if(pass.slots, std::back_inserter(slots),
                       [](const Slot& slot) { return slot.owner == Slot::Owner::kRank; });
  for (const Op& op : pass.ops) {
    if (const auto* load = std::get_if<op::Load>(&op)) slots.push_back(pass.slots[load->slot]);
  }
  return slots;
}

/// Where each array comes from, and how often a plan reads it.
struct ArrayUses {
  std::vector<bool> is_made;  ///< By some step, also if it is a view of such an array.
  std::vector<int> loads;

  ArrayUses(const Program& program, const Plan& plan) : is_made(program.arrays.size()), loads(program.arrays.size()) {
    for (const ArrayId id : program.segment.inherited) is_made[id] = true;
    for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
      for (const Result& result : pass.results) is_made[result.array] = true;
      for (const Slot& slot : loaded_slots(pass)) {
        ++loads[slot.array];
        for (const ArrayId base : arrays_behind(program.arrays, slot.array)) ++loads[base];
      }
    });
  }
};

class CardOffer {
 public:
  /// The pass may take `room` more than it does with so many `workers`.
  CardOffer(const Program& program, const Machine& machine, const ArrayUses& uses, Pass& pass, Index rounds,
            int workers, std::size_t room)
      : program_(program),
        machine_(machine),
        uses_(uses),
        pass_(pass),
        rounds_(static_cast<double>(rounds)),
        workers_(workers),
        room_(room) {}

  void make() {
    for (Result& result : pass_.results) offer_total(result);
    const double tiles = static_cast<double>(ceil_div(pass_.tiling.count(), machine_.ranks));
    for (const Slot& slot : loaded_slots(pass_)) {
      const Array& array = program_.arrays[slot.array];
      if (slot.owner == Slot::Owner::kRank) shared_.insert(slot.array);
      if (array.view)
        views_.push_back({slot.array, array.box_in(pass_.tiling.largest_region(slot.extent)).size,
                          slot.owner == Slot::Owner::kRank ? 1 : tiles});
    }
    for (const Load& load : views_) offer_view(load, 0);
  }

 private:
  /// Each rank loads boxes of this size so many times.
  struct Load {
    ArrayId array;
    Shape size;
    double times;
  };

  bool take(std::size_t bytes) { return bytes <= room_ && (room_ -= bytes, true); }

  void offer_total(Result& result) {
    const Array& array = program_.arrays[result.array];
    if (!result.across_tiles || pass_.slots[result.slot].bytes <= kLargestTotalForTheHost || !suits_box_kernels(array))
      return;
    Footprint nodes;
    nodes.add({0, array.bytes()}, nodes_on_card(program_, pass_, result, workers_));
    result.merges_on_card = take(nodes.device);
  }

  // Each level of views of views has a window, on each worker and for the shared arrays. A smaller one than is wanted
  // only takes more turns.
  bool take_window(double wanted, double least, std::size_t depth) {
    const auto copies = static_cast<std::size_t>(workers_) + 1;
    const std::size_t windows = std::max(pass_.view_windows, depth + 1);
    const std::size_t before = copies * pass_.view_windows * pass_.view_window_bytes;
    const std::size_t affordable = (before + (room_ / 4)) / (copies * windows);
    const auto bytes = std::max(pass_.view_window_bytes,
                                std::min(affordable, static_cast<std::size_t>(std::min(wanted, kLargestWindowBytes))));
    if (static_cast<double>(bytes) < least || !take((copies * windows * bytes) - before)) return false;
    pass_.view_windows = windows;
    pass_.view_window_bytes = bytes;
    return true;
  }

  [[nodiscard]] bool is_made(ArrayId id) const {
    const auto is = [&](ArrayId array) { return uses_.is_made[array]; };
    return is(id) || std::ranges::any_of(arrays_behind(program_.arrays, id), is);
  }

  // Whether the card should have all of a base, where the host's way would send so many bytes for each rank.
  [[nodiscard]] bool is_worth_sharing(ArrayId id, double bytes) const {
    const Array& base = program_.arrays[id];
    if (shared_.contains(id)) return true;
    if (machine_.ranks > 1) return static_cast<double>(base.bytes()) <= bytes;
    const bool is_read_elsewhere = uses_.loads[id] > 1 || !program_.segment.is_first;
    const double whole = elements_of(base.shape) * uploaded_width(base);
    return is_made(id) || bytes * rounds_ > whole * (is_read_elsewhere ? kNegligibleShare : 1);
  }

  [[nodiscard]] std::size_t bytes_to_share(ArrayId id) const {
    return shared_.contains(id) ? 0 : program_.arrays[id].bytes();
  }

  bool share(ArrayId id) {
    const Array& base = program_.arrays[id];
    if (!take(bytes_to_share(id))) return false;
    if (shared_.insert(id).second)
      pass_.slots.push_back(
          {.array = id, .extent = Extent::kWhole, .owner = Slot::Owner::kRank, .bytes = base.bytes()});
    offer_view({id, base.shape, 1}, 0);
    return true;
  }

  void offer_view(const Load& load, std::size_t depth) {
    const Array& array = program_.arrays[load.array];
    const auto suits = [&](ArrayId base) { return suits_box_kernels(program_.arrays[base]); };
    if (!array.view || !suits(load.array) || !std::ranges::all_of(array.view->bases, suits)) return;
    // One that is reached in two ways is made alike for both, with the windows that the deeper needs.
    const auto [known, is_new] = depths_.try_emplace(load.array, depth);
    if (!is_new && (depth <= known->second || !pass_.card_views.contains(load.array))) return;
    known->second = depth;
    const View& view = *array.view;
    const std::optional<CardView> made = view.as<View::Strided>() != nullptr       ? offer_strided(load, view, depth)
                                         : view.as<View::Gathered>() != nullptr    ? offer_gathered(load, view, depth)
                                         : view.as<View::Nonzero>() != nullptr     ? offer_places(load, view, depth)
                                         : view.as<View::Partitioned>() != nullptr ? offer_runs(view)
                                                                                   : std::nullopt;
    made ? void(pass_.card_views[load.array] = *made) : void(pass_.card_views.erase(load.array));
  }

  std::optional<CardView> offer_strided(const Load& load, const View& view, std::size_t depth) {
    const auto& form = std::get<View::Strided>(view.form);
    const Array& array = program_.arrays[load.array];
    const Array& base = program_.arrays[view.bases[0]];
    double positions = 1;
    double span = 0;
    for (std::size_t i = form.axis + strided_axes(array, base); i-- > form.axis;) {
      span += positions * static_cast<double>(load.size[i] - 1);
      positions *= static_cast<double>(array.shape[i]);
    }
    const double step = std::abs(static_cast<double>(form.step));
    if (step * positions > 0x1p60) return std::nullopt;
    Shape window = window_of(array, base, Box::whole(load.size)).size;
    window[form.axis] = static_cast<Index>(std::min((step * span) + 1, static_cast<double>(base.shape[form.axis])));
    const double shown = load.times * elements_of(load.size);
    const double copied = load.times * elements_of(window);
    if (copied > kMostWindowOverlap * std::max(shown, elements_of(base.shape) / machine_.ranks)) {
      if (!is_worth_sharing(view.bases[0], load.times * bytes_of(array, load.size)) || !share(view.bases[0]))
        return std::nullopt;
      return CardView{Way::kWhole};
    }
    const double wanted = bytes_of(base, window);
    if (!take_window(wanted, std::min(wanted, kLargestWindowBytes) / 8, depth) ||
        pass_.view_window_bytes < size_of(base.type))
      return std::nullopt;
    offer_view({view.bases[0], window, load.times}, depth + 1);
    // Beyond the ends of its base, a padded view shows the same elements again.
    const double once = elements_of(window_of(array, base, Box::whole(array.shape)).size) / elements_of(array.shape);
    return CardView{Way::kWindows, form.boundary == Boundary::kEdge ? std::min(once, copied / shown) : copied / shown};
  }

  std::optional<CardView> offer_gathered(const Load& load, const View& view, std::size_t depth) {
    const Array& array = program_.arrays[load.array];
    const Array& base = program_.arrays[view.bases[0]];
    const Array& places = program_.arrays[view.bases[1]];
    const Shape wanted = places_of(array, places, Box::whole(load.size)).size;
    const Shape row = row_of(array, places, Box::whole(load.size)).size;
    const double shown = load.times * bytes_of(array, load.size);
    const bool has_rows = std::get<View::Gathered>(view.form).axes.size() == 1 && wanted.size() <= 1 &&
                          bytes_of(base, row) >= kShortestRowBytes;
    const bool needs_all = !has_rows || (!is_made(view.bases[0]) && shown > bytes_of(base, base.shape));
    const double places_bytes = bytes_of(places, wanted);
    if (needs_all && is_worth_sharing(view.bases[0], shown + (load.times * places_bytes)) &&
        bytes_to_share(view.bases[0]) <= room_ &&
        take_window(places_bytes, std::max<double>(sizeof(Index), std::min(places_bytes, kLargestWindowBytes) / 8),
                    depth) &&
        share(view.bases[0])) {
      offer_view({view.bases[1], wanted, load.times}, depth + 1);
      return CardView{Way::kWhole};
    }
    if (!has_rows) return std::nullopt;
    offer_view({view.bases[0], row, load.times * elements_of(wanted)}, depth);
    return CardView{Way::kRows, 1};
  }

  std::optional<CardView> offer_places(const Load& load, const View& view, std::size_t depth) {
    const Array& mask = program_.arrays[view.bases[0]];
    const double all = bytes_of(mask, mask.shape);
    const double slab = std::min(all, std::max<double>(1 << 15, std::sqrt(all)));  // See slabs_of_mask.
    if (!take_window(std::min(all, slab * fx::PlacesLayout::kMaxSlabs), slab, depth)) return std::nullopt;
    return CardView{Way::kWindows, all / elements_of(program_.arrays[load.array].shape)};
  }

  // On several ranks, each would have to fetch all of the line.
  std::optional<CardView> offer_runs(const View& view) {
    const std::set<ArrayId> bases(view.bases.begin(), view.bases.end());
    std::size_t bytes = 0;
    for (const ArrayId id : bases) bytes += bytes_to_share(id);
    if (machine_.ranks > 1 || std::get<View::Partitioned>(view.form).fan > fx::DealLayout::kMaxFan || bytes > room_)
      return std::nullopt;
    for (const ArrayId id : bases) share(id);
    return CardView{Way::kWhole};
  }

  const Program& program_;
  const Machine& machine_;
  const ArrayUses& uses_;
  Pass& pass_;
  double rounds_;
  int workers_;
  std::size_t room_;
  std::vector<Load> views_;
  std::set<ArrayId> shared_;
  std::map<ArrayId, std::size_t> depths_;
};

/// Calls `visit(pass, rounds, residence)`. The last is null unless the pass's buffers count towards a resident loop's.
void visit_passes(std::vector<Stage>& stages, const std::function<void(Pass&, Index, Residence*)>& visit,
                  Index rounds = 1, Residence* residence = nullptr) {
  for (Stage& stage : stages) {
    if (auto* pass = std::get_if<Pass>(&stage)) {
      visit(*pass, rounds, residence);
    } else {
      Loop& loop = std::get<Loop>(stage);
      visit_passes(loop.body, visit, volume(Shape{rounds, loop.count}), loop.residence ? &*loop.residence : nullptr);
    }
  }
}

// The bytes that go up for each element of an array that `pass` loads, if nothing behind it is on the card.
double cost_of_element(const Program& program, const Pass& pass, ArrayId id) {
  const Array& array = program.arrays[id];
  const auto made = pass.card_views.find(id);
  if (made == pass.card_views.end())
    return pass.left.contains(id) ? static_cast<double>(size_of(array.type)) : uploaded_width(array);
  if (made->second.way == Way::kWhole) return 0;
  if (checked(array.view).as<View::Nonzero>() != nullptr) return INFINITY;  // The host tests a mask that it has kept.
  return made->second.reach * cost_of_element(program, pass, checked(array.view).bases[0]);
}

}  // namespace

void offer_work_to_card(const Program& program, Plan& plan) {
  const Machine& machine = plan.machine;
  if (!machine.is_gpu) return;
  const ArrayUses uses(program, plan);
  visit_passes(plan.stages, [&](Pass& pass, Index rounds, Residence* residence) {
    if (pass.on_host) return;
    const auto need = [&](int workers) { return footprint_of(program, pass, workers, machine).device; };
    // Crossing the bus once is worth more than the workers beyond those that overlap.
    const int fewest = residence != nullptr ? pass.workers : std::min(pass.workers, MemoryBudget::kFewestWorkers);
    // The buses may grow by a slab on the card.
    const std::size_t used =
        (residence != nullptr ? residence->memory.device : need(fewest)) + (machine.device_bytes / 16);
    if (used >= machine.device_bytes) return;
    CardOffer(program, machine, uses, pass, rounds, fewest, machine.device_bytes - used).make();
    const bool has_totals = std::ranges::any_of(pass.results, &Result::merges_on_card);
    if (!has_totals && pass.card_views.empty()) return;
    // Tiles from another rank's share would start nodes of their own, and each of those would have to come down.
    if (has_totals && pass.fixed_order && machine.ranks > 1) pass.keeps_shares = true;
    while (pass.workers > fewest && need(pass.workers) > machine.device_bytes) --pass.workers;
    const std::size_t before = std::exchange(pass.memory.device, need(pass.workers));
    pass.shared_bus = bus_of_shared_arrays(program, pass, machine);
    if (residence != nullptr) residence->memory.device += pass.memory.device - before;
  });
}

void return_views_to_host(const Program& program, Plan& plan) {
  constexpr double kWorthAKernel = 0.97;
  visit_passes(plan.stages, [&](Pass& pass, Index /*rounds*/, Residence* /*residence*/) {
    const auto is_on_card = [&](ArrayId id) { return pass.on_card.contains(id); };
    for (auto view = pass.card_views.begin(); view != pass.card_views.end();) {
      const ArrayId id = view->first;
      const ArrayId base = checked(program.arrays[id].view).bases[0];
      const bool stays =
          is_on_card(base) || std::ranges::any_of(arrays_behind(program.arrays, base), is_on_card) ||
          cost_of_element(program, pass, id) < kWorthAKernel * static_cast<double>(size_of(program.arrays[id].type));
      view = stays ? std::next(view) : pass.card_views.erase(view);
    }
  });
}

Index tile_window(const Pass& pass) {
  const bool has_tree = pass.fixed_order && std::ranges::any_of(pass.results, &Result::merges_on_card);
  return has_tree && pass.workers > 1 ? Index{2} * pass.workers : 0;
}

// Before the oldest tile, a node waits at each level. After it, each pair of tiles in the window has one at most. The
// earlier contents need one more at the end.
Index nodes_on_card(const Program& program, const Pass& pass, const Result& result, int workers) {
  const Index least = result.replaces ? 1 : 2;
  if (!result.reduce->needs_fixed_order(program.arrays[result.array].type)) return least;
  const Index tiles = pass.tiling.count();
  const auto levels = static_cast<Index>(std::bit_width(static_cast<std::size_t>(tiles))) - 1;
  return std::max(least, std::min(levels + (workers > 1 ? workers + 1 : 0), ceil_div(tiles, 2)));
}

std::size_t bytes_of_card_work(const Program& program, const Pass& pass, int workers) {
  Footprint total;
  for (const Result& result : pass.results) {
    if (result.merges_on_card)
      total.add({0, program.arrays[result.array].bytes()}, nodes_on_card(program, pass, result, workers));
  }
  total.add({0, pass.view_windows * pass.view_window_bytes}, workers + 1);
  return total.device;
}

}  // namespace ferry::detail

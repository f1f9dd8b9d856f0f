#include "plan/lives.hpp"

#include "core/checked.hpp"
#include "plan/card_ways.hpp"
#include "plan/tile_sums.hpp"

namespace ferry::detail {
namespace {

// Loops within so many later rounds are taken to repeat their first.
constexpr int kMostLaterRounds = 4;

class LifeWalk {
 public:
  LifeWalk(const Program& program, const Machine& machine)
      : program_(program), machine_(machine), present_(program.arrays.size(), kNone) {}

  Lives walk(std::vector<Stage>& stages) {
    for (const ArrayId id : program_.segment.inherited) life_of(id);
    for (Stage& stage : stages) {
      const std::size_t first = all_.moments.size();
      add(stage, 1);
      for (std::size_t i = first; i < all_.moments.size(); ++i) all_.moments[i].exit = now();
    }
    if (all_.moments.empty()) return {};
    for (ArrayId id = 0; id < present_.size(); ++id) {
      if (present_[id] == kNone) continue;
      Lifetime& life = all_.lives[present_[id]];
      life.period.last = now();
      life.is_kept = program_.segment.kept.contains(id);
      if (program_.segment.is_last && is_unsaved(id)) life.readings.push_back({now(), Kind::kHost, bytes_of(id)});
    }
    return std::move(all_);
  }

 private:
  using Kind = Reading::Kind;
  static constexpr std::size_t kNone = SIZE_MAX;

  [[nodiscard]] std::size_t now() const { return all_.moments.size() - 1; }
  [[nodiscard]] double bytes_of(ArrayId id) const { return static_cast<double>(program_.arrays[id].bytes()); }
  [[nodiscard]] bool is_unsaved(ArrayId id) const {
    return program_.arrays[id].spec.role == Role::kOutput && !saved_.contains(id);
  }

  Lifetime& life_of(ArrayId id) {
    if (present_[id] == kNone) {
      present_[id] = all_.lives.size();
      all_.lives.push_back({.array = id});
    }
    return all_.lives[present_[id]];
  }

  // First contents are never freed, and a copy of them may still be read.
  void end_version(ArrayId id) {
    if (present_[id] == kNone) return;
    Lifetime& life = all_.lives[present_[id]];
    life.period.last = now();
    if (life.result != nullptr || program_.segment.inherited.contains(id)) present_[id] = kNone;
  }

  void add(Stage& stage, double runs) {
    if (auto* pass = std::get_if<Pass>(&stage)) return add(*pass, runs);
    Loop& loop = std::get<Loop>(stage);
    if (loop.residence) {
      residence_ = &*loop.residence;
      entry_ = all_.moments.size();
      add(residence_->enter, runs);
    }
    const bool has_later = loop.count > 1 && later_rounds_ < kMostLaterRounds;
    const auto count = static_cast<double>(loop.count);
    for (Stage& inner : loop.body) add(inner, has_later ? runs : runs * count);
    if (has_later) {
      ++later_rounds_;
      keeps_shared_ = loop.residence.has_value();
      for (Stage& inner : loop.body) add(inner, runs * (count - 1));
      keeps_shared_ = false;
      --later_rounds_;
    }
    if (loop.residence) add(loop.residence->leave, runs);
    residence_ = nullptr;
  }

  void add(Pass& pass, double runs) {
    const std::size_t moment = all_.moments.size();
    all_.moments.push_back({&pass, residence_, runs, residence_ != nullptr ? entry_ : moment});
    const auto busy_ranks = static_cast<double>(std::min<Index>(machine_.ranks, pass.tiling.count()));
    for (const Slot& slot : pass.slots) {
      if (slot.owner != Slot::Owner::kRank) continue;
      read(slot.array, Kind::kWhole, runs * busy_ranks * bytes_of(slot.array), keeps_shared_);
    }
    for (const Op& op : pass.ops) {
      if (const auto* load = std::get_if<op::Load>(&op)) {
        const Slot& slot = pass.slots[load->slot];
        read(slot.array, Kind::kTiles, runs * bytes_loaded(pass, slot), false);
      }
    }
    note_results(pass, runs);
    for (const ArrayId id : pass.last_use) {
      if (!is_unsaved(id)) end_version(id);
    }
  }

  [[nodiscard]] double bytes_loaded(const Pass& pass, const Slot& slot) const {
    const Array& array = program_.arrays[slot.array];
    if (!machine_.is_gpu || (!pass.tiling.has_halo() && pass.tiling.followers.empty() &&
                             pass.tiling.axes_of(array) == pass.tiling.axes.size()))
      return bytes_of(slot.array);
    return static_cast<double>(TileSums(array, pass.tiling, slot.extent).elements()) *
           static_cast<double>(size_of(array.type));
  }

  // With `only_if_new`, a resident loop's pass still has what it has loaded in the round before.
  void read(ArrayId id, Kind kind, double bytes, bool only_if_new) {
    const Array& array = program_.arrays[id];
    const Kind indirect = kind == Kind::kHost ? kind : Kind::kOther;
    if (array.view && !array.view->bases.empty()) return read_through(id, *array.view, indirect, bytes, only_if_new);
    if (present_[id] == kNone && is_alias(program_, id) && !has_version(checked(array.copy_of)))
      return read(checked(array.copy_of), indirect, bytes, only_if_new);
    Lifetime& life = life_of(id);
    if (only_if_new && life.period.first <= entry_) return;
    life.readings.push_back({now(), kind, bytes});
  }

  // A base that the card needs whole is read as one of the pass's shared arrays.
  void read_through(ArrayId id, const View& view, Kind kind, double bytes, bool only_if_new) {
    const auto& on_card = all_.moments.back().pass->card_views;
    const auto made = kind == Kind::kHost ? on_card.end() : on_card.find(id);
    const double share = bytes / std::max(1.0, bytes_of(id));
    if (made == on_card.end()) {
      for (const ArrayId base : view.bases)
        read(base, Kind::kHost, share * std::min(bytes_of(id), bytes_of(base)), only_if_new);
      return;
    }
    const auto [way, reach] = made->second;
    const ArrayId base = view.bases[0];
    const double elements = bytes / static_cast<double>(size_of(program_.arrays[id].type));
    if (way != CardView::Way::kWhole)
      read(base, kind, elements * reach * static_cast<double>(size_of(program_.arrays[base].type)), only_if_new);
    if (view.as<View::Gathered>() != nullptr)
      read(view.bases[1], way == CardView::Way::kRows ? Kind::kHost : kind, share * bytes_of(view.bases[1]),
           only_if_new);
  }

  [[nodiscard]] bool has_version(ArrayId id) const {
    return present_[id] != kNone &&
           (all_.lives[present_[id]].result != nullptr || program_.segment.inherited.contains(id));
  }

  // A pass never overwrites what it reads, so an array's old and new versions are held together until it ends.
  void note_results(Pass& pass, double runs) {
    for (Result& result : pass.results) {
      const ArrayId id = result.array;
      if (result.reduce != nullptr && !result.replaces)
        read(id, may_stay_on_card(result, machine_) ? Kind::kOther : Kind::kHost, runs * bytes_of(id), false);
      const bool is_output = std::ranges::count(result.storages, Storage::kOutput) > 0;
      if (is_output) saved_.insert(id);
      end_version(id);
      if (!result.across_tiles && result.storages.size() == (is_output ? 1 : 0)) continue;
      present_[id] = all_.lives.size();
      all_.lives.push_back({.array = id, .result = &result, .period = {now(), now()}});
    }
  }

  const Program& program_;
  const Machine& machine_;
  Lives all_;
  std::vector<std::size_t> present_;  // Each array's life.
  std::set<ArrayId> saved_;
  Residence* residence_ = nullptr;
  std::size_t entry_ = 0;
  bool keeps_shared_ = false;
  int later_rounds_ = 0;
};

}  // namespace

Lives lives_in(const Program& program, std::vector<Stage>& stages, const Machine& machine) {
  return LifeWalk(program, machine).walk(stages);
}

}  // namespace ferry::detail

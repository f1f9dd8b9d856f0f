#include "plan/describe.hpp"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>
#include "plan/gpu_buffers.hpp"

namespace ferry::detail {
namespace {

const char* name_of(Role role) { return role == Role::kInput ? "input" : role == Role::kOutput ? "output" : "scratch"; }

/// The part of an array that waits in one place.
struct Portion {
  const char* key;
  const char* words;
  double fraction;
};

// `share` is the largest. What a cache lacks is in no place of its own.
std::vector<Portion> portions_of(Tiers tiers, TileRange share, bool is_cache) {
  std::vector<Portion> portions;
  const auto add = [&](const char* key, const char* words, TileRange tiles) {
    if (tiles.size() > 0)
      portions.push_back({key, words, static_cast<double>(tiles.size()) / static_cast<double>(share.size())});
  };
  add("card", "the cards", tiers.on_card(share));
  add("memory", "the ranks' memory", tiers.on_host(share));
  if (!is_cache) add("scratch", "the scratch folder", tiers.in_file(share));
  return portions;
}

std::vector<Portion> portions_of(const Result& result, const Pass& pass, int ranks) {
  if (std::ranges::count(result.storages, Storage::kOutput) == std::ssize(result.storages)) return {};
  return portions_of(result.tiers, share_of(0, ranks, pass.tiling.count()), false);
}

std::vector<Portion> portions_of(const ArrayCache& cache, int ranks) {
  return portions_of(cache.tiers, cache.share(0, ranks), true);
}

void describe_portions(const std::vector<Portion>& portions, Strings& places) {
  for (const Portion& portion : portions) {
    places.push_back(portion.fraction == 1
                         ? portion.words
                         : fmt::format("{} ({:.0f}%)", portion.words, std::clamp(100 * portion.fraction, 1.0, 99.0)));
  }
}

// One that compute steps need between their kernels, or a value that a program has built and no line of a job names.
bool is_hidden(const Array& array) {
  const bool is_made_up = array.spec.role == Role::kScratch && array.spec.name.place.line == 0;
  return !is_identifier(array.name()) || !array.is_shaped || is_made_up;
}

std::string describe_memory(const Footprint& memory, const Machine& machine) {
  return format_bytes(memory.host) +
         (machine.is_gpu ? " on the host and " + format_bytes(memory.device) + " on the GPU" : "");
}

std::string describe_tiles(const Program& program, const Tiling& tiling) {
  Strings axes;
  for (const Tiling::Axis& axis : tiling.axes) {
    axes.push_back(fmt::format("{}={}{}", program.dims[axis.dim].shown_name(), axis.length,
                               axis.halo > 0 ? fmt::format(" (halo {})", axis.halo) : ""));
  }
  return axes.empty() ? "1 tile, uncut" : fmt::format("{} of {}", counted(tiling.count(), "tile"), join(axes));
}

std::string describe_result(const Program& program, const Pass& pass, const Result& result, int ranks) {
  const char* own_place = program.arrays[result.array].spec.is_output_in_memory() ? "the caller's memory" : "its file";
  Strings storages;
  if (result.across_tiles) storages.push_back(fmt::format("a {} over all tiles", result.reduce->name));
  if (std::ranges::count(result.storages, Storage::kOutput) > 0) storages.emplace_back(own_place);
  describe_portions(portions_of(result, pass, ranks), storages);
  return fmt::format("{} to {}", program.arrays[result.array].shown_name(), join(storages, " and "));
}

// Braces would make an array of each pair first, and copy the values as the object grows. A plan may have many passes.
template <class... Items>
nlohmann::ordered_json object_of(const std::array<const char*, sizeof...(Items)>& keys, Items&&... items) {
  auto object = nlohmann::ordered_json::object();
  auto& entries = object.get_ref<nlohmann::ordered_json::object_t&>();
  entries.reserve(keys.size());
  (entries.emplace_back(keys[entries.size()], std::forward<Items>(items)), ...);
  return object;
}

class Narrator {
 public:
  Narrator(const Program& program, const Machine& machine, int& passes)
      : program_(program), machine_(machine), passes_(passes) {}

  void tell(const std::vector<Stage>& stages, const std::string& indent) {
    for (const Stage& stage : stages) std::visit([&](const auto& one) { tell(one, indent); }, stage);
  }

  Strings lines;

 private:
  void tell_results(const Pass& pass, const std::string& prefix) {
    Strings results;
    for (const Result& result : pass.results)
      results.push_back(describe_result(program_, pass, result, machine_.ranks));
    if (!results.empty()) lines.push_back(prefix + join(results, "; "));
  }

  // Each is told with the first pass that reads it.
  void tell_caches(const Pass& pass, const std::string& prefix) {
    Strings caches;
    for (const ArrayCache& cache : pass.caches) {
      if (!cached_.emplace(cache.array, cache.is_of_version).second) continue;
      Strings places;
      describe_portions(portions_of(cache, machine_.ranks), places);
      caches.push_back(fmt::format("{} {} {}", program_.arrays[cache.array].shown_name(),
                                   cache.tiers.card > 0 ? "on" : "in", join(places, " and ")));
    }
    if (!caches.empty()) lines.push_back(prefix + join(caches, "; "));
  }

  void tell_gpu_buffers(const Pass& pass, const std::string& prefix) {
    Strings shared;
    Strings decoded;
    for (const Slot& slot : pass.slots) {
      if (slot.owner == Slot::Owner::kRank && !pass.tiling.axes.empty())
        shared.push_back(program_.arrays[slot.array].shown_name());
      if (slot.encoded_bytes > 0) decoded.push_back(program_.arrays[slot.array].shown_name());
    }
    Strings parts{format_bytes(pinned_bytes(pass)) + " pinned"};
    if (pass.workspace_bytes > 0) parts.push_back(format_bytes(pass.workers * pass.workspace_bytes) + " of workspaces");
    if (!shared.empty()) parts.push_back("uploads once " + join(shared));
    if (!decoded.empty()) parts.push_back("decodes " + join(decoded));
    Strings merged;
    for (const Result& result : pass.results) {
      if (result.merges_on_card) merged.push_back(program_.arrays[result.array].shown_name());
    }
    if (!merged.empty()) parts.push_back("merges " + join(merged));
    if (!pass.card_views.empty()) parts.push_back("makes " + counted(std::ssize(pass.card_views), "view"));
    lines.push_back(prefix + join(parts, "; "));
  }

  void tell(const Pass& pass, const std::string& indent) {
    Strings steps;
    for (const StepId id : pass.steps) steps.push_back(program_.steps[id].label);
    lines.push_back(fmt::format("{}pass {}: {}", indent, ++passes_, join(steps)));
    lines.push_back(fmt::format("{}  tiles:  {}, {} at a time on a rank", indent, describe_tiles(program_, pass.tiling),
                                pass.workers));
    lines.push_back(fmt::format("{}  memory: {} for buffers{}", indent, describe_memory(pass.memory, machine_),
                                pass.held_bytes + pass.card_bytes > 0
                                    ? fmt::format(", and {} for arrays between passes",
                                                  describe_memory({pass.held_bytes, pass.card_bytes}, machine_))
                                    : ""));
    if (pass.extra_chunk_bytes > 0)
      lines.back() += fmt::format(", and {} beyond --memory for large chunks", format_bytes(pass.extra_chunk_bytes));
    if (machine_.is_gpu) tell_gpu_buffers(pass, indent + "  GPU:    ");
    tell_caches(pass, indent + "  keeps:  ");
    tell_results(pass, indent + "  writes: ");
    if (!pass.why_it_ends.empty()) lines.push_back(fmt::format("{}  ends:   {}", indent, pass.why_it_ends));
  }

  void tell(const Loop& loop, const std::string& indent) {
    std::string how = "tiles are loaded again in each round, because " + loop.why_not_resident;
    if (loop.residence) {
      Strings names;
      for (const ArrayId id : loop.residence->arrays) names.push_back(program_.arrays[id].shown_name());
      how = fmt::format("tiles stay on their devices ({}), in {}", join(names),
                        describe_memory(loop.residence->memory, machine_));
    }
    lines.push_back(fmt::format("{}repeat {}{}: {}", indent, loop.until ? "at most " : "", loop.count, how));
    if (loop.residence) tell_caches(loop.residence->enter, indent + "  keeps: ");
    tell(loop.body, indent + "  ");
    if (loop.residence) tell_results(loop.residence->leave, indent + "  then: ");
  }

  const Program& program_;
  const Machine& machine_;
  int& passes_;
  std::set<std::pair<ArrayId, bool>> cached_;
};

}  // namespace

Strings describe_arrays(const Program& program) {
  std::size_t width = 0;
  for (const Array& array : program.arrays) width = std::max(width, is_hidden(array) ? 0 : array.shown_name().size());
  Strings lines;
  for (const Array& array : program.arrays) {
    if (is_hidden(array)) continue;
    const Shape shape = program.bounds_of(array.seen_dims());
    Strings lengths;
    const char* at_most = "";
    for (const DimId dim : array.seen_dims()) {
      if (program.dims[dim].bound) at_most = "at most ";
      lengths.push_back(fmt::format("{}{}", program.dims[dim].bound ? at_most : "", shape[lengths.size()]));
    }
    lines.push_back(fmt::format(
        "  {:7} {:{}}  {} {} = ({}), {}{}{}", name_of(array.spec.role), array.shown_name(), width,
        name_of(array.stored_type()), program.names_of(array.seen_dims()), join(lengths), at_most,
        format_bytes(static_cast<double>(volume(shape)) * static_cast<double>(size_of(array.stored_type()))),
        array.spec.file.value.empty() ? "" : fmt::format(", {}:{}", array.spec.file.value, array.spec.dataset.value)));
  }
  return lines;
}

Strings describe_stages(const Program& program, const Plan& plan, const std::string& indent, int& passes) {
  Narrator narrator(program, plan.machine, passes);
  narrator.tell(plan.stages, indent);
  if (const auto& find = program.segment.find) {
    narrator.lines.push_back(fmt::format("{}find the length of '{}', at most {}", indent,
                                         program.dims[find->dim].shown_name(), find->bound));
  }
  return narrator.lines;
}

std::string describe_plan(const Program& program, const Plan& plan) {
  int passes = 0;
  Strings lines = describe_arrays(program);
  std::ranges::move(describe_stages(program, plan, "  ", passes), std::back_inserter(lines));
  return join(lines, "\n");
}

Strings warnings_of(const Program& program, const Plan& plan) {
  Strings warnings;
  for_each_pass(plan.stages, [&](const Pass& pass, Index rounds) {
    if (!plan.machine.is_gpu || !pass.has_fixed_tiles || rounds < 2 || pass.tiling.count() >= plan.machine.ranks ||
        !warnings.empty() || !program.tile.empty())
      return;
    const auto is_worth_sharing = [&](const Slot& slot) {
      return volume(program.arrays[slot.array].shape) >= Index{1} << 22U;
    };
    if (std::ranges::none_of(pass.slots, is_worth_sharing)) return;
    warnings.push_back(fmt::format("{} is in a loop with {}, whose {} cannot occupy {} GPUs; --tile makes smaller ones",
                                   program.steps[pass.steps.back()].label,
                                   pass.fixed_order ? "a floating-point sum" : "a library's call",
                                   counted(pass.tiling.count(), "tile"), plan.machine.ranks));
  });
  return warnings;
}

nlohmann::ordered_json arrays_to_json(const Program& program) {
  auto json = nlohmann::ordered_json::array();
  for (const Array& array : program.arrays) {
    if (is_hidden(array)) continue;
    Strings dims;
    for (const DimId dim : array.seen_dims()) dims.push_back(program.dims[dim].shown_name());
    json.push_back({{"name", array.shown_name()},
                    {"role", name_of(array.spec.role)},
                    {"dtype", name_of(array.stored_type())},
                    {"dims", dims},
                    {"shape", program.bounds_of(array.seen_dims())}});
  }
  return json;
}

nlohmann::ordered_json passes_to_json(const Program& program, const Plan& plan) {
  using Json = nlohmann::ordered_json;
  Json json = Json::array();
  for_each_pass(plan.stages, [&](const Pass& pass, Index rounds) {
    if (pass.steps.empty()) return;
    const bool resident = std::any_of(pass.slots.begin(), pass.slots.end(),
                                      [](const Slot& slot) { return slot.owner == Slot::Owner::kTile; });
    Json entry = object_of(
        {"steps", "rounds", "resident", "tiles", "tile", "halo", "keeps", "writes", "memory", "ends"}, Json::array(),
        rounds, resident, pass.tiling.count(), Json::object(), Json::object(), Json::object(), Json::object(),
        object_of({"host", "device"}, pass.memory.host + pass.held_bytes, pass.memory.device + pass.card_bytes),
        pass.why_it_ends);
    for (const StepId id : pass.steps) entry["steps"].push_back(program.steps[id].label);
    for (const Tiling::Axis& axis : pass.tiling.axes) {
      entry["tile"][program.dims[axis.dim].shown_name()] = axis.length;
      entry["halo"][program.dims[axis.dim].shown_name()] = axis.halo;
    }
    for (const ArrayCache& cache : pass.caches) {
      Json& places = entry["keeps"][program.arrays[cache.array].shown_name()] = Json::array();
      for (const Portion& portion : portions_of(cache, plan.machine.ranks)) places.push_back(portion.key);
    }
    // An ordered object looks through all of its keys for each new one, so they are appended.
    auto& writes = entry["writes"].get_ref<Json::object_t&>();
    for (const Result& result : pass.results) {
      Json storages = Json::array();
      if (result.across_tiles) storages.push_back("memory");
      if (std::ranges::count(result.storages, Storage::kOutput) > 0) storages.push_back("output");
      for (const Portion& portion : portions_of(result, pass, plan.machine.ranks)) storages.push_back(portion.key);
      writes.emplace_back(program.arrays[result.array].shown_name(), std::move(storages));
    }
    json.push_back(std::move(entry));
  });
  return json;
}

}  // namespace ferry::detail

#include "cluster/placement.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/checked.hpp"

namespace ferry::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuInfo, ordinal, name, uuid, bus_id, arch, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(VisibleResources::Gpu, info, near)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(VisibleResources, host, node, cores, core_quota, pinned, memory, gpus, why_no_gpu,
                                   gpu_was_granted, has_broken_driver)

namespace {

bool slurm_granted_a_gpu() {
  const auto is_set = [](const char* name) {
    const std::string value = environment(name).value_or("");
    return !value.empty() && (value != "0" || std::string_view(name) != "SLURM_GPUS_ON_NODE");
  };
  return is_set("SLURM_STEP_GPUS") || is_set("SLURM_JOB_GPUS") || is_set("SLURM_GPUS_ON_NODE");
}

VisibleResources look_around(const World& world, DeviceChoice choice) {
  VisibleResources offer;
  offer.host = host_name();
  offer.node = world.node_of(world.rank());
  offer.cores = allowed_cores();
  offer.core_quota = core_quota();
  offer.pinned = is_one_core_of_many(offer.cores);
  offer.memory = available_memory();
  if (choice == DeviceChoice::kCpu) return offer;
  const GpuList list = list_gpus();
  for (const GpuInfo& gpu : list.gpus) offer.gpus.push_back({gpu, cores_near(gpu.bus_id)});
  offer.why_no_gpu = list.why_none;
  offer.has_broken_driver = list.is_broken;
  offer.gpu_was_granted = slurm_granted_a_gpu();
  return offer;
}

bool use_gpus(const std::vector<VisibleResources>& visible, DeviceChoice choice) {
  if (choice == DeviceChoice::kCpu) return false;
  const auto has_gpu = [](const VisibleResources& offer) { return !offer.gpus.empty(); };
  const auto with = std::find_if(visible.begin(), visible.end(), has_gpu);
  for (std::size_t rank = 0; rank < visible.size(); ++rank) {
    const VisibleResources& offer = visible[rank];
    if (has_gpu(offer)) continue;
    if (offer.gpu_was_granted) {
      fail("Slurm granted rank {} on {} a GPU, but it cannot be opened: {}. Pass --device cpu to do without", rank,
           offer.host, offer.why_no_gpu);
    }
    if (choice == DeviceChoice::kCuda)
      refuse({}, "--device cuda: rank {} on {} has no GPU: {}", rank, offer.host, offer.why_no_gpu);
    if (with != visible.end()) {
      refuse({}, "rank {} has a GPU, and rank {} on {} has none ({}); give every rank one, or pass --device cpu",
             with - visible.begin(), rank, offer.host, offer.why_no_gpu);
    }
  }
  return with != visible.end();
}

Cores common(const Cores& a, const Cores& b) {
  Cores both;
  std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::inserter(both, both.end()));
  return both;
}

// Each rank takes the least used GPU that it sees, and of those one near its cores. GPUs are told apart by UUID,
// because each rank may number them differently. Ranks with the least choice go first.
void assign_gpus(const std::vector<VisibleResources>& visible, std::vector<std::size_t> ranks,
                 std::vector<RankResources>& assigned) {
  std::stable_sort(ranks.begin(), ranks.end(),
                   [&](auto a, auto b) { return visible[a].gpus.size() < visible[b].gpus.size(); });
  std::map<std::string, int> users;
  for (const std::size_t rank : ranks) {
    const VisibleResources& offer = visible[rank];
    const auto cost = [&](const VisibleResources::Gpu& gpu) {
      return std::pair(users[gpu.info.uuid], common(gpu.near, offer.cores).empty());
    };
    const VisibleResources::Gpu& gpu = *std::min_element(
        offer.gpus.begin(), offer.gpus.end(), [&](const auto& a, const auto& b) { return cost(a) < cost(b); });
    ++users[gpu.info.uuid];
    assigned[rank].gpu = gpu.info;
    if (const Cores near = common(gpu.near, offer.cores); !near.empty()) assigned[rank].cores = near;
  }
  for (const std::size_t rank : ranks) assigned[rank].gpu_sharers = users[checked(assigned[rank].gpu).uuid];
}

// A core that several ranks may use counts for each as its fraction.
void share_node(const std::vector<VisibleResources>& visible, const std::vector<std::size_t>& ranks,
                std::vector<RankResources>& assigned) {
  std::map<int, int> users;
  for (const std::size_t rank : ranks) {
    for (const int core : assigned[rank].cores) ++users[core];
  }
  for (const std::size_t rank : ranks) {
    double share = 1e-6;
    for (const int core : assigned[rank].cores) share += 1.0 / users[core];
    assigned[rank].threads =
        std::max(1, std::min(static_cast<int>(share), visible[rank].core_quota / static_cast<int>(ranks.size())));
    assigned[rank].memory = visible[rank].memory / ranks.size();
  }
}

}  // namespace

std::vector<RankResources> assign_resources(const std::vector<VisibleResources>& visible, DeviceChoice choice) {
  const bool on_gpus = use_gpus(visible, choice);
  std::vector<RankResources> assigned(visible.size());
  std::map<int, std::vector<std::size_t>> nodes;
  for (std::size_t rank = 0; rank < visible.size(); ++rank) {
    assigned[rank].host = visible[rank].host;
    assigned[rank].cores = visible[rank].cores;
    assigned[rank].pinned = visible[rank].pinned;
    assigned[rank].why_no_gpu = visible[rank].why_no_gpu;
    assigned[rank].has_broken_driver = visible[rank].has_broken_driver;
    nodes[visible[rank].node].push_back(rank);
  }
  for (const auto& [node, ranks] : nodes) {
    if (on_gpus) assign_gpus(visible, ranks, assigned);
    share_node(visible, ranks, assigned);
  }
  return assigned;
}

std::vector<RankResources> acquire_resources(const World& world, DeviceChoice choice) {
  std::vector<RankResources> assigned;
  world.gather_on_all(
      [&] {
        std::string mine;
        nlohmann::json::to_cbor(look_around(world, choice), mine);
        return mine;
      },
      [&](const World::Texts& texts) {
        std::vector<VisibleResources> visible;
        for (const std::string_view text : texts)
          visible.push_back(nlohmann::json::from_cbor(text).get<VisibleResources>());
        assigned = assign_resources(visible, choice);
        bind_to(assigned.at(static_cast<std::size_t>(world.rank())).cores);
      });
  return assigned;
}

}  // namespace ferry::detail

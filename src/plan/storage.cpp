#include "plan/storage.hpp"

namespace ferry::detail {
namespace {

class StoragePlanner {
 public:
  StoragePlanner(const Program& program, const Machine& machine, std::size_t spare)
      : program_(program), machine_(machine), spare_(spare), held_(program.arrays.size()) {}

  void walk(std::vector<Stage>& stages) {
    for (Stage& stage : stages) {
      if (auto* pass = std::get_if<Pass>(&stage)) {
        place(*pass);
        continue;
      }
      Loop& loop = std::get<Loop>(stage);
      if (loop.residence) place(loop.residence->enter);
      walk(loop.body);
      if (depth_++ < 4) walk(loop.body);  // A later round starts with what the last one left.
      --depth_;
      if (loop.residence) place(loop.residence->leave);
    }
  }

 private:
  void hold(ArrayId array, std::size_t bytes) { held_bytes_ += bytes - std::exchange(held_[array], bytes); }

  // A pass never overwrites what it reads, so an array's old and new versions are held together until it ends.
  void place(Pass& pass) {
    std::map<ArrayId, std::size_t> next;
    std::size_t total = held_bytes_;
    for (Result& result : pass.results) {
      const Array& array = program_.arrays[result.array];
      next[result.array] = result.across_tiles ? array.bytes() : 0;
      for (Storage& storage : result.storages) {
        if (storage != Storage::kMemory) continue;
        Footprint share;
        share.add({array.bytes_in(pass.tiling.largest_region(Extent::kCore)), 0},
                  ceil_div(pass.tiling.count(), machine_.ranks));
        if (total + share.host > spare_) {
          storage = Storage::kScratch;
        } else {
          total += next[result.array] = share.host;
        }
      }
    }
    pass.held_bytes = std::max(pass.held_bytes, total);
    for (const auto& [array, bytes] : next) hold(array, bytes);
    for (const Result& result : pass.results) {
      if (std::count(result.storages.begin(), result.storages.end(), Storage::kOutput) > 0) saved_.insert(result.array);
    }
    for (const ArrayId array : pass.last_use) {
      if (program_.arrays[array].spec.role != Role::kOutput || saved_.contains(array)) hold(array, 0);
    }
  }

  const Program& program_;
  const Machine& machine_;
  std::size_t spare_;
  std::vector<std::size_t> held_;
  std::size_t held_bytes_ = 0;
  std::set<ArrayId> saved_;
  int depth_ = 0;
};

std::size_t peak_buffers(const std::vector<Stage>& stages) {
  std::size_t peak = 0;
  for (const Stage& stage : stages) {
    const auto* loop = std::get_if<Loop>(&stage);
    peak = std::max(peak, loop == nullptr   ? std::get<Pass>(stage).memory.host
                          : loop->residence ? loop->residence->memory.host
                                            : peak_buffers(loop->body));
  }
  return peak;
}

}  // namespace

std::size_t peak_host_bytes(const Plan& plan) {
  std::size_t buffers = peak_buffers(plan.stages);
  std::size_t held = 0;
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) { held = std::max(held, pass.held_bytes); });
  for (const auto& save : plan.saves) buffers = std::max(buffers, save.second.memory.host);
  return buffers + held;
}

void assign_storage(const Program& program, Plan& plan) {
  StoragePlanner(program, plan.machine,
                 plan.machine.host_bytes - std::min(plan.machine.host_bytes, peak_buffers(plan.stages)))
      .walk(plan.stages);
}

}  // namespace ferry::detail

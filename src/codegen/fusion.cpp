#include "codegen/fusion.hpp"

#include <algorithm>
#include <unordered_set>

namespace ferry::detail::codegen {
namespace {

using ArraySet = std::unordered_set<ArrayId>;

/// When a task runs. A stage ends with its reductions, and can be one pass; within it, tiers follow each other.
using Time = std::pair<int, int>;
constexpr int kReducing = INT32_MAX - 1;
constexpr int kCopying = kReducing + 1;

// A task tries to join only so many of the latest kernels over its dims, which keeps the time linear.
constexpr std::size_t kMostOpenKernels = 32;

bool reduces(const Task& task) {
  if (task.store() != nullptr) return task.store()->reducer != nullptr;
  return std::ranges::any_of(task.step()->args, [](const Argument& argument) {
    return argument.array() != nullptr && std::holds_alternative<access::Reduce>(argument.array()->access);
  });
}

/// The fusions that run at one time.
class Tier {
 public:
  /// Adds a store to a kernel that can take it, if there is one. `removed` is null unless it reduces.
  bool join(const Lowering& lowering, const Task& task, const Dims& space, const Dims* removed) {
    const auto found = open_.find(key_of(*task.store(), space));
    if (found == open_.end()) return false;
    const Terms& values = task.store()->values;
    for (Open& open : found->second) {
      if (open.is_full || (removed != nullptr && *removed != open.removed)) continue;
      Dims uncut = joined(lowering.facts().uncut(values), open.uncut);
      if (!lowering.fits(uncut)) continue;
      Fusion& fusion = fusions[open.place];
      KernelSize size = open.size + size_of_store(lowering, task);
      if (size.is_too_large()) {
        Terms all = fusion.values();
        all.insert(all.end(), values.begin(), values.end());
        size = lowering.facts().exact_size(all) + KernelSize{0, fusion.tasks.size() + 1};
        open.is_full = size.is_half_full();
        if (size.is_too_large()) continue;
      }
      fusion.tasks.push_back(&task);
      open.uncut = std::move(uncut);
      open.size = size;
      return true;
    }
    return false;
  }

  void start(const Lowering& lowering, const Task& task, const Dims& space, const Dims& removed) {
    fusions.push_back({space, {&task}});
    const Store* store = task.store();
    if (store == nullptr) return;
    std::vector<Open>& all = open_[key_of(*store, space)];
    if (all.size() == kMostOpenKernels) all.erase(all.begin());
    all.push_back({fusions.size() - 1, removed, lowering.facts().uncut(store->values), size_of_store(lowering, task)});
  }

  std::vector<Fusion> fusions;

 private:
  /// A kernel's dims, and its groups and their labels.
  using Key = std::pair<Dims, std::optional<std::pair<DimId, TermId>>>;
  struct Open {
    std::size_t place = 0;
    Dims removed;
    Dims uncut;
    KernelSize size;
    bool is_full = false;
  };

  static Key key_of(const Store& store, const Dims& space) {
    return {space, store.group ? std::optional(std::pair(*store.group, store.values.back())) : std::nullopt};
  }
  static KernelSize size_of_store(const Lowering& lowering, const Task& task) {
    return lowering.facts().size_bound(task.store()->values) + KernelSize{0, 1};
  }

  std::map<Key, std::vector<Open>> open_;
};

class Scheduler {
 public:
  Scheduler(Lowering& lowering, std::vector<Task>& results, const std::vector<ArrayId>& checks)
      : lowering_(lowering), graph_(lowering.graph()), program_(graph_.program()), checks_(checks) {
    const ArraySet read = arrays_read(needed_by(results));
    for (const Task& task : lowering.tasks()) temporaries_.insert(task.writes.begin(), task.writes.end());
    for (Task& result : results) {
      if (const ArrayId target = result.writes[0]; read.contains(target)) {
        go_through_a_copy(result);
      } else if (const auto source = copied_temporary(result)) {
        schedule_.replaced.emplace(*source, target);
      }
    }
    tasks_ = needed_by(results);
    std::erase_if(tasks_, [&](const Task* task) {
      const auto source = copied_temporary(*task);
      return source && schedule_.array(*source) == task->writes[0];
    });
  }

  Schedule run() {
    const std::vector<Time> times = assign_times();
    const ArraySet awaited = arrays_read(tasks_);
    std::map<Time, Tier> tiers;
    for (const bool reductions : {true, false}) {
      for (std::size_t i = 0; i < tasks_.size(); ++i) {
        if (reduces(*tasks_[i]) == reductions) place(*tasks_[i], times[i], awaited, tiers);
      }
    }
    for (auto& [time, tier] : tiers) {
      // Small ones first: the large ones are more likely to share a pass with what follows.
      std::ranges::stable_sort(tier.fusions, {}, [](const Fusion& fusion) { return fusion.space.size(); });
      std::ranges::move(tier.fusions, std::back_inserter(schedule_.fusions));
    }
    put_side_work_first();
    return std::move(schedule_);
  }

 private:
  static ArraySet arrays_read(const std::vector<const Task*>& tasks) {
    ArraySet read;
    for (const Task* task : tasks) read.insert(task->reads.begin(), task->reads.end());
    return read;
  }

  // An array that is also read keeps its old contents until everything has read them.
  void go_through_a_copy(Task& result) {
    graph_.resume(*result.assignment);
    const ArrayId target = result.writes[0];
    const TermId value = graph_.apply(program_.arrays[target].type, kIdentity, result.store()->values);
    const ArrayId copy = lowering_.stored(value, Dims(program_.arrays[target].dims));
    result = lowering_.task_of({target, {lowering_.lowered(graph_.load(copy))}});
    copies_.insert(target);
  }

  void place(const Task& task, const Time& time, const ArraySet& awaited, std::map<Time, Tier>& tiers) const {
    const Store* store = task.store();
    const Dims& written = program_.arrays[task.writes[0]].dims;
    const bool is_total = store != nullptr && store->reducer != nullptr;
    const Dims space = is_total ? lowering_.facts().natural_order(store->values) : written;
    const Dims removed = without(space, written);
    // A store that nothing waits for can share its terms with a reduction.
    const bool is_free = store != nullptr && !is_total && time.second != kCopying && !awaited.contains(store->target) &&
                         !lowering_.facts()[store->values[0]].has_shift;
    if (is_free && tiers[{time.first, kReducing}].join(lowering_, task, space, nullptr)) return;
    Tier& tier = tiers[time];
    if (store == nullptr || !tier.join(lowering_, task, space, is_total ? &removed : nullptr))
      tier.start(lowering_, task, space, removed);
  }

  // A filter's weights, say, would otherwise end a pass over the data at each step towards them.
  void put_side_work_first() {
    std::unordered_map<ArrayId, Index> behind;  // The elements of the largest array or loop that each depends on.
    std::vector<Index> sizes;
    for (const Fusion& fusion : schedule_.fusions) {
      Index size = graph_.size_of(fusion.space);
      for (const Task* task : fusion.tasks) {
        for (const ArrayId id : task->reads) size = std::max({size, behind[id], volume(program_.arrays[id].shape)});
      }
      for (const Task* task : fusion.tasks) {
        for (const ArrayId id : task->writes) behind[id] = size;
      }
      sizes.push_back(size);
    }
    const Index largest = sizes.empty() ? 0 : std::ranges::max(sizes);
    std::vector<Fusion> first;
    std::vector<Fusion> later;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      Fusion& fusion = schedule_.fusions[i];
      const bool overwrites = std::ranges::any_of(fusion.tasks, [&](const Task* task) { return is_copy_back(*task); });
      (sizes[i] < largest / 3 && !overwrites ? first : later).push_back(std::move(fusion));
    }
    std::ranges::move(later, std::back_inserter(first));
    schedule_.fusions = std::move(first);
  }

  // The lowering's tasks that the results depend on, and then the results.
  [[nodiscard]] std::vector<const Task*> needed_by(const std::vector<Task>& results) const {
    ArraySet wanted(checks_.begin(), checks_.end());
    for (const Task& task : results) wanted.insert(task.reads.begin(), task.reads.end());
    std::vector<const Task*> tasks;
    for (auto task = lowering_.tasks().rbegin(); task != lowering_.tasks().rend(); ++task) {
      if (std::ranges::none_of(task->writes, [&](ArrayId id) { return wanted.contains(id); })) continue;
      wanted.insert(task->reads.begin(), task->reads.end());
      tasks.push_back(&*task);
    }
    std::ranges::reverse(tasks);
    for (const Task& task : results) tasks.push_back(&task);
    return tasks;
  }

  [[nodiscard]] std::optional<ArrayId> copied_temporary(const Task& task) const {
    const Store* store = task.store();
    if (store == nullptr || store->reducer != nullptr) return std::nullopt;
    const Term& term = graph_[store->values[0]];
    const Dims& dims = program_.arrays[store->target].dims;
    const bool is_copy = term.form == Term::Form::kLoad && term.shifts.empty() &&
                         program_.arrays[term.array].dims == dims && std::ranges::equal(dims, term.along);
    return is_copy && temporaries_.contains(term.array) ? std::optional(term.array) : std::nullopt;
  }

  [[nodiscard]] bool is_copy_back(const Task& task) const {
    return task.store() != nullptr && copies_.contains(task.store()->target);
  }

  [[nodiscard]] std::vector<Time> assign_times() const {
    std::vector<Time> times;
    std::unordered_map<ArrayId, Time> ready;
    std::unordered_map<ArrayId, int> last_read;
    for (const Task* task : tasks_) {
      Time time;
      for (const ArrayId array : task->reads) time = std::max(time, ready[array]);
      for (const ArrayId array : task->reads) last_read[array] = std::max(last_read[array], time.first);
      times.emplace_back(time.first, reduces(*task) ? kReducing : time.second);
      if (is_copy_back(*task)) continue;
      for (const ArrayId array : task->writes)
        ready[array] = reduces(*task) ? Time{time.first + 1, 0} : Time{time.first, time.second + 1};
    }
    for (std::size_t i = 0; i < tasks_.size(); ++i) {
      if (is_copy_back(*tasks_[i])) times[i] = {std::max(times[i].first, last_read[tasks_[i]->writes[0]]), kCopying};
    }
    return times;
  }

  Lowering& lowering_;
  Graph& graph_;
  const Program& program_;
  const std::vector<ArrayId>& checks_;
  ArraySet temporaries_;
  std::vector<const Task*> tasks_;
  ArraySet copies_;
  Schedule schedule_;
};

}  // namespace

Terms Fusion::values() const {
  Terms all;
  for (const Task* task : tasks) all.insert(all.end(), task->store()->values.begin(), task->store()->values.end());
  return all;
}

Schedule schedule(Lowering& lowering, std::vector<Task>& results, const std::vector<ArrayId>& checks) {
  return Scheduler(lowering, results, checks).run();
}

}  // namespace ferry::detail::codegen

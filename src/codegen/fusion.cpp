#include "codegen/fusion.hpp"

#include <algorithm>

namespace ferry::detail::codegen {
namespace {

/// When a task runs. A stage ends with its reductions, and can be one pass; within it, tiers follow each other.
using Time = std::pair<int, int>;
constexpr int kReducing = 1 << 20;
constexpr int kCopying = kReducing + 1;

// Each has a pointer, and before CUDA 12.1 a kernel's parameters have 4 KiB.
constexpr std::size_t kMaxFusedStores = 256;

bool reduces(const Task& task) {
  if (task.store() != nullptr) return task.store()->reducer != nullptr;
  return std::ranges::any_of(std::get<Step>(task.work).args, [](const Argument& argument) {
    return argument.array() != nullptr && std::holds_alternative<access::Reduce>(argument.array()->access);
  });
}

class Scheduler {
 public:
  Scheduler(Graph& graph, std::vector<Task> results, std::set<ArrayId> checks)
      : graph_(graph), program_(graph.program()), checks_(std::move(checks)) {
    std::set<ArrayId> read;
    for (const Task& task : needed_by(results)) read.merge(graph.arrays_read(task));
    for (const Task& task : graph.tasks()) temporaries_.insert(task.arrays_written().front());
    // An array that is also read keeps its old contents until everything has read them.
    for (Task& result : results) {
      graph.begin(result.assignment);
      auto& store = std::get<Store>(result.work);
      if (read.contains(store.target)) {
        const Array target = program_.arrays[store.target];
        store.values = {graph.load(graph.stored(graph.apply(target.type, kIdentity, store.values), target.dims))};
        copies_.insert(store.target);
      } else if (const auto source = copied_temporary(result); source && !schedule_.replaced.contains(*source)) {
        schedule_.replaced[*source] = store.target;
      }
    }
    tasks_ = needed_by(results);
    std::erase_if(tasks_, [&](const Task& task) {
      const auto source = copied_temporary(task);
      return source && schedule_.array(*source) == task.store()->target;
    });
  }

  Schedule run() {
    const std::vector<Time> times = assign_times();
    std::map<Time, std::vector<Fusion>> tiers;
    std::set<ArrayId> awaited;
    for (const Task& task : tasks_) awaited.merge(graph_.arrays_read(task));
    for (const bool reductions : {true, false}) {
      for (std::size_t i = 0; i < tasks_.size(); ++i) {
        const Task& task = tasks_[i];
        if (reduces(task) != reductions) continue;
        // A store that nothing waits for can share its terms with a reduction.
        const Store* store = task.store();
        const bool is_free = !reductions && store != nullptr && times[i].second != kCopying &&
                             !awaited.contains(store->target) && !graph_.has_shift(store->values[0]);
        if (is_free && join(tiers[{times[i].first, kReducing}], task)) continue;
        if (!join(tiers[times[i]], task)) tiers[times[i]].push_back({space_of(task), {task}});
      }
    }
    for (auto& [time, fusions] : tiers) {
      // Small ones first: the large ones are more likely to share a pass with what follows.
      std::ranges::stable_sort(fusions, {}, [](const Fusion& fusion) { return fusion.space.size(); });
      schedule_.fusions.insert(schedule_.fusions.end(), fusions.begin(), fusions.end());
    }
    if (program_.revision >= 3) put_side_work_first();
    return std::move(schedule_);
  }

 private:
  // A filter's weights, say, would otherwise end a pass over the data at each step towards them.
  void put_side_work_first() {
    std::map<ArrayId, Index> behind;  // The elements of the largest array or loop that each depends on.
    std::vector<Index> sizes;
    for (const Fusion& fusion : schedule_.fusions) {
      Index size = graph_.size_of(fusion.space);
      for (const Task& task : fusion.tasks) {
        for (const ArrayId id : graph_.arrays_read(task))
          size = std::max({size, behind[id], volume(program_.arrays[id].shape)});
      }
      for (const Task& task : fusion.tasks) {
        for (const ArrayId id : task.arrays_written()) behind[id] = size;
      }
      sizes.push_back(size);
    }
    const Index largest = sizes.empty() ? 0 : std::ranges::max(sizes);
    std::vector<Fusion> first;
    std::vector<Fusion> later;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      Fusion& fusion = schedule_.fusions[i];
      const bool overwrites = std::ranges::any_of(fusion.tasks, [&](const Task& task) { return is_copy_back(task); });
      (sizes[i] < largest / 3 && !overwrites ? first : later).push_back(std::move(fusion));
    }
    first.insert(first.end(), later.begin(), later.end());
    schedule_.fusions = std::move(first);
  }

  // The graph's tasks that the results depend on, and then the results.
  [[nodiscard]] std::vector<Task> needed_by(std::vector<Task> results) const {
    std::set<ArrayId> wanted = checks_;
    for (const Task& task : results) wanted.merge(graph_.arrays_read(task));
    std::vector<Task> tasks;
    for (auto task = graph_.tasks().rbegin(); task != graph_.tasks().rend(); ++task) {
      if (std::ranges::none_of(task->arrays_written(), [&](ArrayId id) { return wanted.contains(id); })) continue;
      wanted.merge(graph_.arrays_read(*task));
      tasks.push_back(*task);
    }
    results.insert(results.begin(), tasks.rbegin(), tasks.rend());
    return results;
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
    std::map<ArrayId, Time> ready;
    std::map<ArrayId, int> last_read;
    for (const Task& task : tasks_) {
      Time time;
      const std::set<ArrayId> read = graph_.arrays_read(task);
      for (const ArrayId array : read) time = std::max(time, ready[array]);
      for (const ArrayId array : read) last_read[array] = std::max(last_read[array], time.first);
      times.emplace_back(time.first, reduces(task) ? kReducing : time.second);
      if (is_copy_back(task)) continue;
      for (const ArrayId array : task.arrays_written())
        ready[array] = reduces(task) ? Time{time.first + 1, 0} : Time{time.first, time.second + 1};
    }
    for (std::size_t i = 0; i < tasks_.size(); ++i) {
      if (is_copy_back(tasks_[i]))
        times[i] = {std::max(times[i].first, last_read[tasks_[i].store()->target]), kCopying};
    }
    return times;
  }

  [[nodiscard]] const Dims& dims_written(const Task& task) const {
    return program_.arrays[task.arrays_written().front()].dims;
  }

  [[nodiscard]] Dims space_of(const Task& task) const {
    return task.store() != nullptr && reduces(task) ? graph_.natural_order(task.store()->values) : dims_written(task);
  }

  [[nodiscard]] Dims removed_by(const Task& task) const { return without(space_of(task), dims_written(task)); }

  [[nodiscard]] static std::optional<std::pair<DimId, TermId>> groups_of(const Task& task) {
    const Store& store = *task.store();
    return store.group ? std::optional(std::pair(*store.group, store.values.back())) : std::nullopt;
  }

  [[nodiscard]] bool fits_together(const Fusion& fusion, const Task& task) const {
    Dims uncut = graph_.uncut(task.store()->values);
    for (const Task& other : fusion.tasks) uncut = joined(uncut, graph_.uncut(other.store()->values));
    return graph_.fits(uncut);
  }

  bool join(std::vector<Fusion>& fusions, const Task& task) const {
    for (Fusion& fusion : fusions) {
      const Task& first = fusion.tasks.front();
      if (task.store() == nullptr || first.store() == nullptr || fusion.space != space_of(task) ||
          (reduces(task) && removed_by(task) != removed_by(first)) || groups_of(task) != groups_of(first) ||
          !fits_together(fusion, task) || (fusion.tasks.size() == kMaxFusedStores && program_.revision >= 3))
        continue;
      fusion.tasks.push_back(task);
      return true;
    }
    return false;
  }

  Graph& graph_;
  const Program& program_;
  std::set<ArrayId> checks_;
  std::set<ArrayId> temporaries_;
  std::vector<Task> tasks_;
  std::set<ArrayId> copies_;
  Schedule schedule_;
};

}  // namespace

Schedule schedule(Graph& graph, const std::vector<Task>& results, const std::set<ArrayId>& checks) {
  return Scheduler(graph, results, checks).run();
}

}  // namespace ferry::detail::codegen

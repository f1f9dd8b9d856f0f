#include "resume/earlier_formats.hpp"

#include <fmt/ranges.h>

#include <regex>

#include "core/grid.hpp"
#include "core/json.hpp"
#include "plan/narrow_plan.hpp"
#include "resume/plan_record.hpp"
#include "store/finished_boxes.hpp"

namespace ferry::detail {
namespace {

Tiling earlier_tiling(const nlohmann::json& json) {
  Tiling tiling;
  for (const nlohmann::json& axis : json.at("axes"))
    tiling.axes.push_back({axis.at("dim"), axis.at("length"), axis.at("margin")});
  for (const nlohmann::json& f : json.at("followers"))
    tiling.followers.push_back({f.at("dim"), f.at("leader"), f.at("scale"), f.at("extra")});
  return tiling_along(json.at("sizes").get<Shape>(), tiling.axes, tiling.followers);
}

bool has_condition_to_meet(const Stage& stage) {
  const auto* loop = std::get_if<Loop>(&stage);
  return loop != nullptr &&
         ((loop->until && !loop->keeps_at_limit) || std::ranges::any_of(loop->body, has_condition_to_meet));
}

// The releases went on after a loop's last round, whether its `until` held or not.
bool has_left_a_loop(const Plan& plan, Index stage) {
  const auto current = plan.stages.begin() + std::min(stage, std::ssize(plan.stages));
  const auto* loop = current == plan.stages.end() ? nullptr : std::get_if<Loop>(&*current);
  return std::any_of(plan.stages.begin(), current, has_condition_to_meet) ||
         (loop != nullptr && std::ranges::any_of(loop->body, has_condition_to_meet));
}

std::vector<StepId> steps_of(const Stage& stage) {
  if (const auto* pass = std::get_if<Pass>(&stage)) return pass->steps;
  std::vector<StepId> steps;
  for (const Stage& inner : std::get<Loop>(stage).body) std::ranges::copy(steps_of(inner), std::back_inserter(steps));
  std::ranges::sort(steps);
  return steps;
}

// Whether both lists of stages have done the same steps at a position, and have the same pass under way if it is begun.
bool agree_up_to(const std::vector<Stage>& a, const std::vector<Stage>& b, std::span<const Index> position,
                 bool is_begun) {
  if (position.empty()) return true;
  const auto at = static_cast<std::size_t>(position[0]);
  if (at >= std::min(a.size(), b.size())) return false;
  const bool is_within = is_begun || position.size() > 1;
  for (std::size_t i = 0; i < at + (is_within ? 1 : 0); ++i) {
    if (a[i].index() != b[i].index() || steps_of(a[i]) != steps_of(b[i])) return false;
  }
  if (position.size() < 3) return true;
  return std::holds_alternative<Loop>(a[at]) &&
         agree_up_to(std::get<Loop>(a[at]).body, std::get<Loop>(b[at]).body, position.subspan(2), is_begun);
}

// Today's program in the numbers that a release would have given it. The releases had no checks.
class EarlierPlan {
 public:
  /// The work goes on under `plan`. `grouped` is the plan whose passes may be the release's.
  EarlierPlan(const Checkpoint& earlier, const Program& program, const Plan& plan, const Plan& grouped)
      : earlier_(earlier), program_(program), plan_(plan), grouped_(grouped) {
    for (ArrayId id = 0; id < program.arrays.size(); ++id) {
      if (!program.arrays[id].check) arrays_.push_back(id);
    }
    for (StepId id = 0; id < program.steps.size(); ++id) {
      if (program.steps[id].checks.empty() || !program.steps[id].writes.empty()) steps_.push_back(id);
    }
  }

  [[nodiscard]] std::optional<Checkpoint> checkpoint() const {
    if ((earlier_.format == 1 ? digest_in_format_1() : digest_in_format_2()) != earlier_.plan.digest)
      return std::nullopt;
    const bool is_saving = earlier_.position[0] >= std::ssize(grouped_.stages);
    if (!is_saving && !agree_up_to(grouped_.stages, plan_.stages, earlier_.position, earlier_.done.count() > 0))
      return std::nullopt;
    Checkpoint now = renumbered();
    const auto is_certain = [&](const auto& saved) { return has_certain_meaning(saved.first); };
    if (!std::ranges::all_of(now.arrays, is_certain) || !std::ranges::all_of(now.results, is_certain))
      return std::nullopt;
    if (now.done.count() == 0) return now;
    const Pass* pass = pass_at(plan_, now.position);
    if (pass == nullptr || !may_be_cut_so(*pass, now)) return std::nullopt;
    for (const Result& result : pass->results) {
      if (result.storages != std::vector{Storage::kOutput} && !now.results.contains(result.array)) return std::nullopt;
      if (std::ranges::count(result.storages, Storage::kOutput) > 0)
        now.boxes[result.array].add(boxes_of_tiles(program_.arrays[result.array], now.tiling, now.done));
    }
    return now;
  }

 private:
  // Nothing for a step that only checks.
  static std::optional<std::size_t> number_in(const std::vector<std::size_t>& ids, std::size_t id) {
    const auto found = std::ranges::lower_bound(ids, id);
    return found == ids.end() || *found != id ? std::nullopt : std::optional<std::size_t>(found - ids.begin());
  }

  [[nodiscard]] std::string numbers_of(const std::set<ArrayId>& ids) const {
    Strings numbers;
    for (const ArrayId id : ids) numbers.push_back(std::to_string(number_in(arrays_, id).value_or(arrays_.size())));
    return join(numbers, ",");
  }

  [[nodiscard]] std::string digest_in_format_2() const {
    std::string text;
    for_each_pass(grouped_.stages, [&](const Pass& pass, Index /*rounds*/) {
      for (const StepId id : pass.steps) {
        const Step& step = program_.steps[id];
        if (const auto number = number_in(steps_, id))
          text += fmt::format("{}:{}>{};", *number, numbers_of(step.tiled), numbers_of(step.writes));
      }
      if (!pass.steps.empty()) text += "\n";
    });
    for (const ArrayId id : arrays_)
      text += fmt::format("{}:{};", name_of(program_.arrays[id].type), fmt::join(program_.arrays[id].dims, ","));
    return digest(text);
  }

  // It covers labels, the tiles of sums, and the tiles in which each output would have been copied to its file.
  [[nodiscard]] std::string digest_in_format_1() const {
    std::string text;
    for_each_pass(grouped_.stages, [&](const Pass& pass, Index /*rounds*/) {
      if (pass.steps.empty()) return;
      for (const StepId id : pass.steps) {
        if (const auto number = number_in(steps_, id)) text += fmt::format("{} {};", *number, program_.steps[id].label);
      }
      const bool is_under_way = earlier_.done.count() > 0 && earlier_.first_step == number_in(steps_, pass.steps[0]);
      for (const Tiling::Axis& axis : (is_under_way ? earlier_.tiling : pass.tiling).axes)
        text += pass.fixed_order ? fmt::format("{}={},", axis.dim, axis.length) : "";
      text += "\n";
    });
    for (const auto& save : plan_.saves) text += slabs_in_format_1(program_.arrays[save.first]) + "\n";
    for (std::size_t number = 0; number < arrays_.size(); ++number) {
      text += name_in_format_1(number) + ",";
    }
    return digest(text);
  }

  // A temporary had its formula's name and its own number, and a loop's condition was `until#LINE.STEP`.
  [[nodiscard]] std::string name_in_format_1(std::size_t number) const {
    static const std::regex condition(R"(until \(line (\d+), after step (\d+)\))");
    const Array& array = program_.arrays[arrays_[number]];
    std::string name = array.temporary_of.value_or(array.name());
    if (name == "until") {  // With several conditions this may be another's, and the digests then differ.
      for (const Array& other : program_.arrays) name = std::regex_match(other.name(), condition) ? other.name() : name;
    }
    name = std::regex_replace(name, condition, "until#$1.$2");
    return array.temporary_of ? fmt::format("{}#{}", name, number) : name;
  }

  [[nodiscard]] std::string slabs_in_format_1(const Array& array) const {
    std::size_t bytes = std::size_t{1} << 20U;
    if (const Strings words = split(earlier_.settings, " "); words.size() > 1 && words[0] == "--memory")
      bytes = std::min<std::size_t>(bytes, std::stoull(words[1]) / 8);
    const Shape unit = array.chunk.empty() && array.stored ? array.stored->chunk : array.chunk;
    const Shape slab = Grid::of_slabs(array.shape, static_cast<Index>(bytes / size_of(array.type)), unit).cell_shape();
    std::string text;
    for (std::size_t i = 0; i < slab.size(); ++i) {
      if (slab[i] < array.shape[i]) text += fmt::format("{}={},", array.dims[i], slab[i]);
    }
    return text;
  }

  // A pass is known by its first step, which today may be one that only checks.
  [[nodiscard]] std::vector<StepId> pass_with(const Plan& plan, std::size_t number) const {
    std::vector<StepId> steps{steps_.at(number)};
    for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
      if (std::ranges::count(pass.steps, steps_[number]) > 0) steps = pass.steps;
    });
    return steps;
  }

  [[nodiscard]] Checkpoint renumbered() const {
    Checkpoint now = earlier_;
    now.format = kJournalFormat;
    now.plan = record_of(program_, plan_);
    now.arrays.clear();
    now.results.clear();
    now.finished.clear();
    for (const auto& [id, saved] : earlier_.arrays) now.arrays[arrays_.at(id)] = saved;
    for (const auto& [id, file] : earlier_.results) now.results[arrays_.at(id)] = file;
    for (const ArrayId id : earlier_.finished) now.finished.insert(arrays_.at(id));
    for (const auto& [step, tiling] : earlier_.plan.sums) {
      if (const auto steps = pass_with(plan_, step); steps == pass_with(grouped_, step))
        now.plan.sums[steps[0]] = tiling;
    }
    if (earlier_.first_step) now.first_step = pass_with(plan_, *earlier_.first_step)[0];
    if (const Index save = now.position[0] - std::ssize(grouped_.stages); save >= 0)
      now.position[0] = std::ssize(plan_.stages) + static_cast<Index>(arrays_.at(static_cast<std::size_t>(save)));
    return now;
  }

  // The job says what its own arrays hold. No digest covers what a temporary holds, so the only one that is trusted is
  // a formula's only total, if that is a plain one of the job's own arrays.
  [[nodiscard]] bool has_certain_meaning(ArrayId id) const {
    const Array& array = program_.arrays[id];
    if (earlier_.format == 1 && array.formula_dims) return false;  // Its digest leaves out the order of dims.
    if (!array.temporary_of) return true;
    const auto is_beside_it = [&](ArrayId other) {
      const Array& temporary = program_.arrays[other];
      return other != id && !temporary.check && temporary.temporary_of == array.temporary_of;
    };
    bool is_total = false;
    for (const Step& step : program_.steps) {
      if (std::ranges::any_of(step.reduce, [&](const auto& total) { return is_beside_it(total.first); })) return false;
      const auto total = step.reduce.find(id);
      if (total == step.reduce.end()) continue;
      for (const auto* read : {&step.tiled, &step.whole, &step.gathered, &step.scalars}) {
        if (std::ranges::any_of(*read, is_beside_it)) return false;
      }
      is_total = total->second->fields == 1 && total->second->needs_fixed_order(array.type);
    }
    return is_total;
  }

  // The planner gives tiles of those lengths the halos that today's steps need.
  [[nodiscard]] bool may_be_cut_so(const Pass& pass, const Checkpoint& now) const try {
    if (pass.steps.empty()) return !now.first_step;
    const Plan adopted =
        make_plan(program_, plan_.machine,
                  {.first_step = pass.steps[0], .is_mid_round = true, .sums = {{pass.steps[0], now.tiling}}});
    return now.first_step == pass.steps[0] && pass_at(adopted, now.position)->tiling == now.tiling;
  } catch (const Error&) {
    return false;
  }

  const Checkpoint& earlier_;
  const Program& program_;
  const Plan& plan_;
  const Plan& grouped_;
  std::vector<ArrayId> arrays_;  // By their earlier numbers.
  std::vector<StepId> steps_;
};

// The releases joined fewer steps. Their work is still of use if that makes no difference to what has been done.
std::optional<Checkpoint> carried_over(const Checkpoint& earlier, const Program& program, const Plan& plan) {
  if (auto now = EarlierPlan(earlier, program, plan, plan).checkpoint()) return now;
  try {
    const Plan narrow = make_narrow_plan(program, plan.machine);
    return EarlierPlan(earlier, program, plan, narrow).checkpoint();
  } catch (const Error&) {
    return std::nullopt;
  }
}

// All of the outputs are written, whatever the plan was, and some may have their names.
Checkpoint completed(Checkpoint now, const Program& program, const Plan& plan) {
  static_cast<RunState&>(now) = {
      .run = now.run, .position = {std::ssize(plan.stages) + std::ssize(program.arrays)}, .tiles = now.tiles};
  now.format = kJournalFormat;
  now.plan = record_of(program, plan);
  for (const auto& save : plan.saves) now.finished.insert(save.first);
  return now;
}

}  // namespace

Checkpoint parse_earlier_checkpoint(std::string_view text) {
  const nlohmann::json json = parse_json(text);
  Checkpoint checkpoint;
  // A release that resumed work of format 1 added lines of format 2 under the old header.
  checkpoint.format = json.contains("sums") ? 2 : 1;
  const Strings words = split(json.at("settings").get<std::string>(), " ");  // `--device cpu`, and then the others.
  checkpoint.device = words.at(1);
  checkpoint.settings = join({words.begin() + 2, words.end()}, " ");
  json.at("run").get_to(checkpoint.run);
  json.at("position").get_to(checkpoint.position);
  if (json.contains("first_step")) checkpoint.first_step = json["first_step"].get<StepId>();
  checkpoint.tiling = earlier_tiling(json.at("tiling"));
  for (const nlohmann::json& range : json.at("done").at("ranges"))
    checkpoint.done.add(TileRange{range.at("first"), range.at("last")});
  json.at("results").get_to(checkpoint.results);
  json.at("tiles").get_to(checkpoint.tiles);
  for (const nlohmann::json& pair : json.at("arrays"))
    checkpoint.arrays[pair.at(0)] = {pair.at(1).at("file"), earlier_tiling(pair.at(1).at("tiling"))};
  json.at("finished").get_to(checkpoint.finished);
  json.at("is_last").get_to(checkpoint.is_last);
  json.at("passes").get_to(checkpoint.plan.digest);
  for (const nlohmann::json& pair : json.value("sums", nlohmann::json::array()))
    checkpoint.plan.sums[pair.at(0)] = earlier_tiling(pair.at(1));
  json.at("lengths").get_to(checkpoint.work.lengths);
  return checkpoint;
}

Migration migrated(const Checkpoint& earlier, const Program& program, const Plan& plan) {
  std::optional<Checkpoint> now;
  if (program.segment.is_last)  // The releases found lengths in jobs of their own.
    now = earlier.is_last ? completed(earlier, program, plan) : carried_over(earlier, program, plan);
  if (!now) return {.why_not = std::string(kEarlierPlan)};
  if (!has_left_a_loop(plan, now->position.front())) return {now};
  return {.why_not =
              fmt::format("ferry has corrected {}, and it is past such a loop", subject_of(Correction::kUntilNotMet))};
}

fs::path earlier_found_folder(const fs::path& first_output) { return partial_path(first_output, ".found"); }

std::vector<fs::path> earlier_found_work(const fs::path& first_output) {
  constexpr std::string_view kEnding = ".partial";
  std::vector<fs::path> outputs;
  std::error_code missing;
  for (const fs::directory_entry& file : fs::directory_iterator(earlier_found_folder(first_output), missing)) {
    if (file.path().extension() == kEnding) outputs.push_back(fs::path(file.path()).replace_extension());
  }
  return outputs;
}

}  // namespace ferry::detail

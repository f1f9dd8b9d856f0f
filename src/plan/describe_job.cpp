#include "plan/describe_job.hpp"

#include "plan/describe.hpp"

namespace ferry::detail {

void JobDescription::add(const Program& program, const Plan& plan) {
  const Segment& segment = program.segment;
  if (segment.is_first) *this = {};
  const auto indent = [](std::size_t depth) { return std::string(2 * (depth + 1), ' '); };
  if (segment.loops.size() > depth_) {
    const Segment::Loop& loop = segment.loops.back();
    lines_.push_back(fmt::format("{}repeat {}{}: each round is planned for the lengths that it finds", indent(depth_),
                                 loop.has_until ? "at most " : "", loop.count));
  }
  depth_ = segment.loops.size();
  std::ranges::move(describe_stages(program, plan, indent(depth_), passes_told_), std::back_inserter(lines_));

  Index rounds = 1;
  for (const Segment::Loop& loop : segment.loops) rounds = volume(Shape{rounds, loop.count});
  for (nlohmann::ordered_json& pass : passes_to_json(program, plan)) {
    pass["rounds"] = volume(Shape{rounds, pass["rounds"].get<Index>()});
    passes_.push_back(std::move(pass));
  }
  if (!segment.find) return;
  if (finds_.empty()) lines_before_trials_ = lines_.size();
  finds_.push_back({{"dim", program.dims[segment.find->dim].shown_name()},
                    {"at_most", segment.find->bound},
                    {"after_passes", passes_.size()},
                    {"rounds", rounds}});
}

void JobDescription::forget_trials() {
  if (finds_.empty()) return;
  lines_.resize(lines_before_trials_);
  passes_.erase(passes_.begin() + finds_[0]["after_passes"].get<Index>(), passes_.end());
  finds_.erase(finds_.begin() + 1, finds_.end());
}

std::string JobDescription::text(const Program& whole) const {
  Strings lines = describe_arrays(whole);
  lines.insert(lines.end(), lines_.begin(), lines_.end());
  return join(lines, "\n");
}

void JobDescription::move_json_to(nlohmann::ordered_json& object, const Program& whole) {
  // An ordered object copies all of its values when it grows, so the keys come first.
  for (const char* key : {"arrays", "passes", "finds"}) object[key] = nullptr;
  object["arrays"] = arrays_to_json(whole);
  object["passes"] = std::move(passes_);
  object["finds"] = std::move(finds_);
}

}  // namespace ferry::detail

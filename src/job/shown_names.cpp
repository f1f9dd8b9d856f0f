#include "job/shown_names.hpp"

#include <unordered_map>

namespace ferry::detail {
namespace {

std::unordered_map<std::string, std::string> told_apart(const ShownNames::Pairs& pairs) {
  std::unordered_map<std::string, int> uses;
  std::unordered_map<std::string, std::string> by_name;
  for (const auto& [name, words] : pairs) {
    std::string own = words;
    for (int& count = uses[words]; count++ > 0;) {
      own = fmt::format("{} ({})", words, count);
      if (uses.try_emplace(own, 1).second) break;
    }
    by_name.emplace(name, std::move(own));
  }
  return by_name;
}

}  // namespace

void show_names_as(Job& job, const ShownNames& shown) {
  const auto dims = told_apart(shown.dims);
  job.shown_dims = {dims.begin(), dims.end()};
  const auto arrays = told_apart(shown.arrays);
  const auto give_words = [&](const Name& name, std::string& words) {
    if (const auto found = arrays.find(name.value); found != arrays.end()) words = found->second;
  };
  for (ArraySpec& array : job.arrays) give_words(array.name, array.shown);
  for (StepSpec& step : job.steps) {
    if (auto* compute = std::get_if<ComputeSpec>(&step)) give_words(compute->target, compute->shown);
  }
}

}  // namespace ferry::detail

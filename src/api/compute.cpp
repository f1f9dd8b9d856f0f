// Formulas in text, on arrays with named dims. Each is bound as a job of one step.
#include "api/evaluation.hpp"

#include "core/checked.hpp"

namespace ferry {
namespace detail {
namespace {

constexpr const char* kResult = "#result";

Name checked_name(const std::string& name) {
  if (!is_identifier(name)) refuse({}, "'{}' cannot be a name in a formula", name);
  return {name};
}

class Computation {
 public:
  Computation(ferry::Stream& stream, const Queue::Where& where) : queue_(queue_of(stream)), where_(where) {}

  void add_input(const std::string& name, const NamedArray& given) {
    queue_.check(given.array, false, fmt::format("'{}'", name));
    if (!given.array.type().number()) refuse({}, "'{}' holds records; pick a field", name);
    ArraySpec spec{.name = checked_name(name), .dims = Located<std::vector<Name>>{}};
    for (const std::string& dim : given.dims) {
      if (std::ranges::count(given.dims, dim) > 1) refuse({}, "'{}' has the dim '{}' twice", name, dim);
      spec.dims->value.push_back(checked_name(dim));
    }
    job_.arrays.push_back(std::move(spec));
    stored_[name] = {given.array.shape(), checked(given.array.type().number())};
    inputs_[job_.arrays.size() - 1] = queue_.for_kernels(given.array, where_);
  }

  void add_size(const std::string& name, Index size) {
    job_.sizes.emplace_back(checked_name(name), parse_expr(std::to_string(size), {}));
  }

  NamedArray run(std::string_view formula) {
    const ComputeSpec step{1, {kResult}, parse_expr(std::string(formula), {})};
    job_.steps.emplace_back(step);
    job_.note_into_dims(step.value);
    job_.arrays.push_back({.name = {kResult}, .role = Role::kOutput});
    return evaluate_job(job_, stored_, inputs_, {job_.arrays.size() - 1}, queue_, where_).front();
  }

 private:
  Queue& queue_;
  const Queue::Where& where_;
  Job job_;
  std::map<std::string, DatasetInfo> stored_;
  std::map<ArrayId, ferry::Array> inputs_;
};

}  // namespace
}  // namespace detail

NamedArray Stream::compute(std::string_view formula, const std::map<std::string, NamedArray>& arrays,
                           const std::map<std::string, Index>& sizes, Where where) {
  detail::Computation computation(*this, where);
  for (const auto& [name, array] : arrays) computation.add_input(name, array);
  for (const auto& [name, size] : sizes) computation.add_size(name, size);
  return computation.run(formula);
}

}  // namespace ferry

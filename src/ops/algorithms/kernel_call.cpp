#include "ops/algorithms/kernel_call.hpp"

#include "compile/kernel_files.hpp"
#include "core/promotion.hpp"

namespace ferry::detail::ops {
namespace {

// Only for a check: the compiler has the last word on types, but could not tell two lengths apart.
Strings parameter_names(std::string_view text, const std::string& function) {
  const std::string opening = fmt::format("void {}(", function);
  const std::size_t start = text.find(opening);
  if (start == std::string_view::npos) fail("src/kernels/{0}.cuh must define 'void {0}(...)'", function);
  Strings names;
  std::string declaration;
  int depth = 0;
  for (const char c : text.substr(start + opening.size())) {
    depth += c == '<' || c == '(' ? 1 : c == '>' || c == ')' ? -1 : 0;
    if (depth > 0 || (depth == 0 && c != ',')) {
      declaration += c;
      continue;
    }
    if (const Strings words = split(std::exchange(declaration, {}), " \n*&/"); !words.empty())
      names.push_back(words.back());
    if (depth < 0) break;
  }
  return names;
}

}  // namespace

void KernelCall::template_type(DType type) { template_arguments_.push_back(storage_type(type)); }

void KernelCall::template_number(Index value) { template_arguments_.push_back(std::to_string(value)); }

void KernelCall::template_reducer(const Reducer& reducer, DType type) {
  definitions_ += reducer.definition;
  template_arguments_.push_back(reducer_ = struct_of(reducer, type));
}

void KernelCall::read(const std::string& name, ArrayId id, const std::optional<Access>& access) {
  pass(name, pointer(id, Intent::kIn, {}, access));
}

void KernelCall::write(const std::string& name, ArrayId id, const std::optional<Access>& access) {
  pass(name, pointer(id, Intent::kOut, {}, access));
}

void KernelCall::write_totals(const std::string& name, ArrayId id) {
  pass(name, pointer(id, Intent::kOut, total_type()));
}

void KernelCall::omit(const std::string& name) { pass(name, "nullptr"); }

void KernelCall::load(const std::string& name, ArrayId id) {
  pass(name, fmt::format("[=](long at) {{ return {}; }}", element_at(id)));
}

void KernelCall::load_as_total(const std::string& name, const std::vector<ArrayId>& ids) {
  Strings elements;
  for (const ArrayId id : ids) elements.push_back(element_at(id));
  pass(name, fmt::format("[=](long at) -> {} {{ return {}::of({}); }}", total_type(), reducer_, join(elements)));
}

void KernelCall::load_total(const std::string& name, ArrayId id) {
  pass(name, fmt::format("[=](long at) {{ return {}[at]; }}", pointer(id, Intent::kIn, total_type())));
}

void KernelCall::store(const std::string& name, ArrayId id) {
  const DType type = graph_.program().arrays[id].type;
  pass(name, fmt::format("[=](long at, auto value) {{ {}[at] = {}; }}", pointer(id, Intent::kOut),
                         type == DType::kFloat16 ? "fx::narrow(fx::to_half(value))"
                                                 : fmt::format("fx::to<{}>(value)", value_type(type))));
}

void KernelCall::length(const std::string& name, const Dims& dims) { pass(name, scalar(length_argument(dims))); }

void KernelCall::offset(const std::string& name, DimId dim) { pass(name, scalar(offset_argument(dim))); }

void KernelCall::number(const std::string& name, Index value) { pass(name, scalar(number_argument(Integer{value}))); }

void KernelCall::value(const std::string& name, TermId id) {
  const Term& term = graph_[id];
  if (!term.dims.empty()) fail("the call of fx::{} passes '{}' as one value, but that has dims", name_, name);
  const bool is_number = term.form == Term::Form::kConstant && !is_complex(term.type) && term.type != DType::kFloat16;
  const std::string given =
      is_number ? scalar(number_argument(term.number, term.type)) : element_at(lowering_.stored(id, {}), "0");
  pass(name, fmt::format("fx::to<{}>({})", value_type(term.type), given));
}

void KernelCall::add_flat_loop(const Dims& split, const Dims& iterations) {
  constexpr Index kThreads = 256;
  constexpr Index kMostBlocks = 4096;
  // Less work than this is not worth handing to another of the CPU's threads.
  constexpr Index kGrain = 32768;
  const bool is_gpu = lowering_.is_gpu();
  names_.insert(names_.begin(), "loop");
  values_.insert(values_.begin(), is_gpu ? "fx::FlatLoop{}" : "fx::FlatLoop{block, blocks}");
  add_step(split,
           {.threads = is_gpu ? GeneratedKernel::Threads{iterations, 1, 1, kMostBlocks * kThreads, kThreads}
                              : GeneratedKernel::Threads{iterations, kGrain, 1, 256}},
           {is_gpu, is_gpu ? kThreads : 0});
}

void KernelCall::add_cuda_kernel(const Dims& split, const GeneratedKernel::Threads& threads,
                                 Index dynamic_shared_bytes) {
  add_step(split, {.threads = threads, .is_cuda = true, .shared_bytes = dynamic_shared_bytes},
           {lowering_.is_gpu(), threads.block});
}

std::string KernelCall::pointer(ArrayId id, Intent intent, const std::string& element,
                                const std::optional<Access>& access) {
  const Array& array = graph_.program().arrays[id];
  std::string name = fmt::format("a{}", parameters_.args().size());
  parameters_.add_array(name, element.empty() ? storage_type(array.type) : element,
                        array_argument(id, intent, access.value_or(access_to(array, {}, followers_))));
  return name;
}

std::string KernelCall::scalar(const Argument& argument) {
  std::string name = fmt::format("k{}", parameters_.args().size());
  parameters_.add_number(name, argument);
  return name;
}

std::string KernelCall::element_at(ArrayId id, std::string_view at) {
  const std::string element = fmt::format("{}[{}]", pointer(id, Intent::kIn), at);
  return graph_.program().arrays[id].type == DType::kFloat16 ? "fx::widen(" + element + ")" : element;
}

std::string KernelCall::total_type() const {
  if (reducer_.empty()) fail("the call of fx::{} has totals, so it needs template_reducer() before them", name_);
  return reducer_ + "::Total";
}

void KernelCall::pass(const std::string& name, const std::string& value) {
  names_.push_back(name);
  values_.push_back(value);
}

void KernelCall::check_names() const {
  const Strings declared = parameter_names(kernel_file("kernels/" + name_ + ".cuh"), name_);
  if (declared != names_)
    fail("in src/kernels/{0}.cuh, fx::{0} takes ({1}), but its call gives ({2})", name_, join(declared), join(names_));
}

void KernelCall::add_step(const Dims& split, GeneratedKernel kernel, const KernelForm& form) {
  check_names();
  Strings arguments;
  for (std::size_t i = 0; i < names_.size(); ++i) arguments.push_back(fmt::format("/*{}=*/{}", names_[i], values_[i]));
  const std::string call =
      fmt::format("fx::{}{}(\n    {});\n", name_,
                  template_arguments_.empty() ? "" : "<" + join(template_arguments_) + ">", join(arguments, ",\n    "));
  kernel.code = parameters_.kernel_text(form, call, include_kernel(name_) + definitions_);
  lowering_.call({.label = label_,
                  .action = std::move(kernel),
                  .args = parameters_.args(),
                  .split = {split.begin(), split.end()}});
}

Follower blocks_of(Graph& graph, DimId dim, Index length) {
  const DimId blocks =
      graph.hidden_dim(ceil_div(graph.size_of({dim}), length),
                       fmt::format("blocks of {} along {}", length, graph.program().dims[dim].shown_name()));
  graph.program().dims[dim].has_fixed_size = graph.program().dims[blocks].has_fixed_size = true;
  return {dim, blocks, length};
}

}  // namespace ferry::detail::ops

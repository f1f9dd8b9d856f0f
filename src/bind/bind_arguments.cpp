// Matches a step's `args` with its function's parameters.
#include "bind/bind.hpp"
#include "program/argument_rules.hpp"
#include "program/scope.hpp"

namespace ferry::detail {
namespace {

using Type = ExprNode::Type;

// Notes what an expression depends on, and refuses its unknown names.
void note_names(const Program& program, Step& step, const Expr& expr) {
  for_each_name(expr.root, [&](const ExprNode& node) {
    Scalars scalars;
    if (const auto scalar = scalar_named(program, node)) {
      step.scalars.insert(*scalar);
      scalars[*scalar] = {};
    }
    scope_of(program, {}, &scalars)(expr, node);
    const std::string& name = node.type == Type::kName ? node.text : node.operands[0].text;
    const bool of_array = node.type == Type::kAttribute && node.text == "size";
    if (const auto dim = program.find_dim(name); dim && !of_array) step.dims.insert(*dim);
    if (const auto id = program.find_array(name); id && of_array)
      step.dims.insert(program.arrays[*id].dims.begin(), program.arrays[*id].dims.end());
  });
}

std::string prototype_of(const KernelSpec& spec, const Signature& signature) {
  Strings types;
  for (const Parameter& parameter : signature) types.push_back(parameter.spelling);
  return fmt::format("{}({})", spec.kernel.value, join(types));
}

class ArgumentBinder {
 public:
  ArgumentBinder(const Program& program, Step& step, const Expr& expr, const Parameter& parameter, std::string where)
      : program_(program), step_(step), expr_(expr), parameter_(parameter), where_(std::move(where)) {}

  [[nodiscard]] decltype(Argument::value) value() const {
    const ExprNode& root = expr_.root;
    const bool is_whole = root.type == Type::kAttribute && root.text == "whole";
    const ExprNode& name = is_whole ? root.operands[0] : root;
    const auto id = name.type == Type::kName ? program_.find_array(name.text) : std::nullopt;
    if (root.type == Type::kName && root.text == "stream" && !id && !program_.find_dim("stream") &&
        !program_.params.contains("stream"))
      return stream();
    if (parameter_.is_opaque)
      refuse(expr_.place, "{} is '{}'; ferry can pass only numbers, and pointers to arrays", where_,
             parameter_.spelling);
    if (is_whole && !id) static_cast<void>(program_.array_named({name.text, expr_.place}));
    if (!id) return number();

    const Array& array = program_.arrays[*id];
    if (parameter_.is_pointer) {
      check(array);
      return ArrayArgument{*id, Intent::kIn, is_whole ? access::Whole{} : Access{}};
    }
    if (!array.dims.empty() && (is_whole || !program_.find_dim(name.text)))
      reject(fmt::format("a number, but '{}' is an array", name.text));
    if (array.dims.empty() && parameter_.points_to(array.type) && parameter_.bytes == size_of(array.type))
      return ElementArgument{*id};
    return number();
  }

 private:
  [[noreturn]] void reject(const std::string& reason) const {
    refuse(expr_.place, "{} is '{}', {}", where_, parameter_.spelling, reason);
  }

  [[nodiscard]] StreamArgument stream() const {
    if (check_stream(parameter_)) reject("but 'stream' is a cudaStream_t");
    auto* call = std::get_if<HostCall>(&step_.action);
    if (call == nullptr) refuse(expr_.place, "only a host function can take 'stream'");
    call->takes_stream = true;
    return {};
  }

  [[nodiscard]] Expr number() const {
    note_names(program_, step_, expr_);
    if (!check_number(parameter_)) return expr_;
    Parameter as_const = parameter_;
    as_const.is_const = true;
    reject(fmt::format("but '{}' is a number, not an array{}", expr_.source,
                       check_number(as_const) ? "" : "; a number can stand only for a const pointer"));
  }

  void check(const Array& array) const {
    const auto mismatch = array.record.empty()
                              ? check_array(parameter_, array.type, volume(array.shape))
                              : check_records(parameter_, static_cast<std::size_t>(array.element_length()));
    if (mismatch == Mismatch::kRecordSize) {
      reject(fmt::format(
          "of {} bytes, but '{}' holds records of {}; declare a struct with their members, or pick one with 'field'",
          parameter_.bytes, array.name(), array.element_length()));
    }
    if (mismatch == Mismatch::kVectorLength) {
      reject(fmt::format("which takes {} elements at a time, but '{}' has {}", parameter_.vector_width(array.type),
                         array.name(), volume(array.shape)));
    }
    if (mismatch) {
      reject(fmt::format("but '{}' is {}{}", array.name(), name_of(array.type),
                         parameter_.type
                             ? fmt::format("; give it 'dtype: {}', or change the function", name_of(*parameter_.type))
                             : ""));
    }
  }

  const Program& program_;
  Step& step_;
  const Expr& expr_;
  const Parameter& parameter_;
  std::string where_;
};

void bind_intents(const Program& program, Step& step) {
  std::set<ArrayId> writable;
  for (const Argument& argument : step.args) {
    const ArrayArgument* array = argument.array();
    if (array != nullptr && !array->is_whole() && !argument.parameter.is_const &&
        program.arrays[array->id].spec.role != Role::kInput)
      writable.insert(array->id);
  }
  std::set<ArrayId> written = step.spec()->writes ? std::set<ArrayId>{} : writable;
  for (const Name& name : step.spec()->writes.value_or(std::vector<Name>{})) {
    const ArrayId id = program.array_named(name);
    if (program.arrays[id].spec.role == Role::kInput) {
      refuse(name.place,
             "'{0}' is an input, and inputs are never changed; write to an output or scratch array with 'init: {0}'",
             name.value);
    }
    if (!writable.contains(id))
      refuse(name.place, "'{}' is in 'writes', but the step does not take it by a non-const pointer", name.value);
    written.insert(id);
  }
  for (Argument& argument : step.args) {
    auto* array = std::get_if<ArrayArgument>(&argument.value);
    if (array != nullptr && !array->is_whole() && written.contains(array->id)) array->intent = Intent::kInOut;
  }
}

void bind_launch(const Program& program, Step& step) {
  const KernelSpec& spec = *step.spec();
  std::vector<Expr> all = spec.threads;
  all.insert(all.end(), spec.grid.begin(), spec.grid.end());
  if (step.is_kernel() && all.empty()) refuse(spec.kernel.place, "a kernel needs 'threads', or 'grid'");
  all.insert(all.end(), spec.block.begin(), spec.block.end());
  if (spec.shared) all.push_back(*spec.shared);
  if (!step.is_kernel() && (!all.empty() || !spec.constants.empty())) {
    refuse(all.empty() ? spec.constants[0].first.place : all[0].place,
           "a host function is called once for each tile, and takes no 'threads', 'grid', 'block', 'shared' or "
           "'constants'");
  }
  for (const Expr& expr : all) note_names(program, step, expr);
}

// A Python function takes whatever it is given. On a GPU nothing keeps it from writing to an input.
void bind_python_arguments(const Program& program, Step& step, bool is_on_gpu) {
  const KernelSpec& spec = *step.spec();
  for (const Expr& expr : spec.args.value) {
    const bool is_whole = expr.root.type == Type::kAttribute && expr.root.text == "whole";
    const ExprNode& name = is_whole ? expr.root.operands[0] : expr.root;
    const auto id = name.type == Type::kName ? program.find_array(name.text) : std::nullopt;
    if (!id) {
      note_names(program, step, expr);
      step.args.push_back({expr, {.spelling = "number", .type = DType::kFloat64, .bytes = sizeof(double)}, expr.place});
      continue;
    }
    const Array& array = program.arrays[*id];
    if (!array.record.empty()) refuse(expr.place, "'{}' holds records; pick a member with 'field'", array.name());
    const bool is_read = is_whole || array.spec.role == Role::kInput;
    step.args.push_back({ArrayArgument{*id, Intent::kIn, is_whole ? access::Whole{} : Access{}},
                         {.spelling = "array", .is_pointer = true, .is_const = is_read && !is_on_gpu},
                         expr.place});
  }
  bind_intents(program, step);
  bind_cut(program, step);
  if (step.writes.empty())
    refuse(spec.kernel.place, "{} writes nothing; give it an output in 'args', or store its result with 'returns'",
           step.label);
}

}  // namespace

void bind_step(const Program& program, Step& step, const Callee& callee) {
  if (step.spec()->origin == Origin::kPython) {
    const bool is_on_gpu = callee.is_for_a_gpu && step.spec()->python.takes_device_arrays;
    step.action = HostCall{*step.spec(), is_on_gpu};
    return bind_python_arguments(program, step, is_on_gpu);
  }
  if (callee.is_host_function) step.action = HostCall{*step.spec()};
  const KernelSpec& spec = *step.spec();
  const Signature& signature = callee.signature;
  const std::string prototype = prototype_of(spec, signature);
  if (spec.args.value.size() != signature.size()) {
    refuse(spec.args.place, "{} takes {}, but 'args' has {}", prototype, counted(std::ssize(signature), "argument"),
           spec.args.value.size());
  }
  for (std::size_t i = 0; i < signature.size(); ++i) {
    const Expr& expr = spec.args.value[i];
    if (auto texture = bind_texture(program, spec, callee, expr, signature[i])) {
      step.args.push_back(std::move(*texture));
      continue;
    }
    const ArgumentBinder binder(program, step, expr, signature[i], fmt::format("parameter {} of {}", i + 1, prototype));
    step.args.push_back({binder.value(), signature[i], expr.place});
  }
  for (const auto& [name, sampling] : spec.textures) {
    const auto is_it = [&, id = program.array_named(name)](const Argument& each) {
      return each.texture && each.array()->id == id;
    };
    if (std::ranges::none_of(step.args, is_it))
      refuse(name.place, "'{}' is in 'textures', but {} does not take it as a cudaTextureObject_t", name.value,
             prototype);
  }
  for (const auto& [symbol, name] : spec.constants) step.constants.push_back(program.array_named(name));
  bind_launch(program, step);
  bind_intents(program, step);
  bind_cut(program, step);
}

}  // namespace ferry::detail

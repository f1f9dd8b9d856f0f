#include <fmt/format.h>

#include "bind/bind.hpp"
#include "bind/output_packing.hpp"
#include "core/checked.hpp"
#include "program/scope.hpp"

namespace ferry::detail {
namespace {

DimId declare_dim(Program& program, const Name& name, Index size, const std::string& origin,
                  Dim::Kind kind = Dim::Kind::kNamed) {
  if (program.params.contains(name.value))
    refuse(name.place, "'{}' names both a param and a dim; rename one", name.value);
  const auto known = program.find_dim(name.value);
  if (!known) {
    program.dims.push_back({name.value, size, origin, kind});
    program.index_names();
    return program.dims.size() - 1;
  }
  if (const Dim& dim = program.dims[*known]; dim.size != size) {
    refuse(name.place, "the dim '{}' is {} in {}, but {} in {}; one name has one size", name.value, size, origin,
           dim.size, dim.origin);
  }
  return *known;
}

Element element_of(const Located<Number>& number, const Array& array) {
  if (const auto element = to_element(number.value, array.type)) return *element;
  refuse(number.place, "{} does not fit '{}', which is {}", to_string(number.value), array.name(), name_of(array.type));
}

void bind_input(Program& program, Array& array, const std::map<std::string, DatasetInfo>& stored) {
  const ArraySpec& spec = array.spec;
  if (spec.values) {
    const auto& numbers = spec.values->numbers;
    const bool whole = std::all_of(numbers.begin(), numbers.end(),
                                   [](const auto& n) { return std::holds_alternative<Integer>(n.value); });
    array.shape = spec.values->shape;
    array.type = spec.type.value_or(whole && !numbers.empty() ? DType::kInt64 : DType::kFloat64);
    for (const Located<Number>& number : numbers) array.values.push_back(element_of(number, array));
  } else {
    array.stored = stored.at(array.name());
    array.shape = array.stored->shape;
    array.record = array.stored->record;
    array.type = spec.type.value_or(array.stored->type);
  }
  if (spec.dims && spec.dims->value.size() != array.shape.size()) {
    refuse(spec.dims->place, "'{}' has the shape ({}), so 'dims' needs {}, not {}", array.name(),
           fmt::join(array.shape, ", "), counted(std::ssize(array.shape), "name"), spec.dims->value.size());
  }
  for (std::size_t i = 0; i < array.shape.size(); ++i) {
    const Dim::Kind kind = spec.is_unsliced_selector                         ? Dim::Kind::kUnsliced
                           : spec.dims && !spec.dims->value[i].value.empty() ? Dim::Kind::kNamed
                                                                             : Dim::Kind::kUnnamed;
    const std::size_t from_end = array.shape.size() - i;
    const std::string made_up = kind == Dim::Kind::kUnsliced ? "the unsliced axis of " + array.name()
                                : from_end == 1              ? fmt::format("the last axis ({})", array.shape[i])
                                                : fmt::format("axis {} from the end ({})", from_end, array.shape[i]);
    array.dims.push_back(
        declare_dim(program, kind == Dim::Kind::kNamed ? checked(spec.dims).value[i] : Name{made_up, spec.name.place},
                    array.shape[i], fmt::format("'{}'", array.name()), kind));
  }
}

const Name* pending_dim_of(const Program& program, const ArraySpec& spec) {
  for (std::size_t i = 0; spec.dims && i < spec.dims->value.size(); ++i) {
    const auto dim = program.find_dim(spec.dims->value[i].value);
    if (dim && program.dims[*dim].making == Dim::Making::kPending) return &spec.dims->value[i];
  }
  return nullptr;
}

void set_shape(Program& program, Array& array, const std::vector<DimId>& dims, DType type) {
  array.type = array.spec.type.value_or(type);
  if (array.spec.is_packed)
    array.packed_type = std::exchange(array.type, array.spec.unpacked_type.value_or(DType::kFloat64));
  array.dims = array.spec.dims ? std::vector<DimId>{} : dims;
  if (array.spec.dims) {
    for (const Name& name : array.spec.dims->value) array.dims.push_back(program.dim_named(name));
  }
  array.shape = program.shape_of(array.dims);
  array.is_shaped = true;
}

[[noreturn]] void refuse_unshaped(const Program& program, const ArraySpec& spec) {
  if (const Name* dim = pending_dim_of(program, spec))
    refuse(dim->place, "'{}' has the dim '{}', which no step has made by then", spec.name.value, dim->value);
  if (spec.like)
    refuse(spec.like->place, "'{}' is like '{}', which has no dims and type by then", spec.name.value,
           spec.like->value);
  refuse(spec.name.place, "'{}' needs {}, or 'like', or a compute step that assigns it", spec.name.value,
         spec.dims   ? "a 'dtype'"
         : spec.type ? "'dims'"
                     : "'dims' and 'dtype'");
}

}  // namespace

void bind_init(const Program& program, Array& array) {
  if (!array.spec.init) return;
  const Expr& init = *array.spec.init;
  const auto id = init.root.type == ExprNode::Type::kName ? program.find_array(init.root.text) : std::nullopt;
  if (!id) {
    array.fill = element_of({evaluate(init, scope_of(program)), init.place}, array);
    return;
  }
  const Array& other = program.arrays[*id];
  if (other.spec.role != Role::kInput)
    refuse(init.place, "'init' takes a number or an input, and '{}' is not an input", other.name());
  if (other.shape != array.shape ||
      (other.dims != array.dims && std::is_permutation(other.dims.begin(), other.dims.end(), array.dims.begin()))) {
    refuse(init.place, "'{}' with dims {} cannot start as a copy of '{}' with dims {}", array.name(),
           program.names_of(array.dims), other.name(), program.names_of(other.dims));
  }
  array.copy_of = id;
  array.stored = other.stored;
}

void settle_shapes(Program& program) {
  for (bool changed = true; std::exchange(changed, false);) {
    std::erase_if(program.unsettled, [&](ArrayId id) { return program.arrays[id].is_shaped; });
    for (const ArrayId id : program.unsettled) {
      Array& array = program.arrays[id];
      if (array.is_shaped || pending_dim_of(program, array.spec) != nullptr) continue;
      const Array& other = array.spec.like ? program.arrays[program.array_named(*array.spec.like)] : array;
      if (!other.is_shaped && !(array.spec.dims && array.spec.type)) continue;
      std::vector<DimId> dims = other.dims;
      dims.resize(other.rank());
      // One that has packing of its own is like the other as that is stored.
      set_shape(program, array, dims, array.spec.is_packed || array.spec.pack ? other.stored_type() : other.type);
      if (!array.spec.dims) array.order_of_appearance = other.order_of_appearance;
      if (!other.record.empty() && !array.spec.type) {
        array.record = other.record;
        array.dims.push_back(other.dims.back());
        array.shape.push_back(other.shape.back());
      }
      changed = true;
    }
  }
}

void bind_arrays(Program& program, const Job& job, const std::map<std::string, DatasetInfo>& stored) {
  for (const ArraySpec& spec : job.arrays) {
    if (program.find_array(spec.name.value) || program.params.contains(spec.name.value)) {
      refuse(spec.name.place, "'{}' is already the name of {}", spec.name.value,
             program.params.contains(spec.name.value) ? "a param" : "another array");
    }
    Array& array = program.arrays.emplace_back();
    array.spec = spec;
    array.is_shaped = spec.role == Role::kInput;
    if (array.is_shaped) bind_input(program, array, stored);
    if (!array.is_shaped && (spec.like || (spec.dims && spec.type)))
      program.unsettled.push_back(program.arrays.size() - 1);
    program.index_names();
  }
  for (const auto& [name, size] : job.sizes) {
    for_each_name(size.root, [&, &size = size](const ExprNode& node) {
      const auto id =
          node.text == "size" && !node.operands.empty() ? program.find_array(node.operands[0].text) : std::nullopt;
      if (id && !program.arrays[*id].is_shaped)
        size.refuse_at(node.offset, "'sizes' can use only the size of an input");
    });
    declare_dim(program, name, evaluate_count(size, scope_of(program), "a size"), "'sizes'");
  }
  for (const Name& name : job.into_dims) {
    if (!program.find_dim(name.value))
      program.dims[declare_dim(program, name, 0, "into=")].making = Dim::Making::kPending;
  }
  settle_shapes(program);
}

void shape_array(Program& program, ArrayId id, const std::vector<DimId>& dims, DType type) {
  if (const ArraySpec& spec = program.arrays[id].spec; spec.like || pending_dim_of(program, spec) != nullptr)
    refuse_unshaped(program, spec);
  set_shape(program, program.arrays[id], dims, type);
  settle_shapes(program);
}

void bind_first_contents(Program& program) {
  for (Array& array : program.arrays) {
    if (!array.is_shaped) refuse_unshaped(program, array.spec);
    if (array.dims.size() > kMaxArrayDims || volume(array.shape) >= Index{1} << 56U) {
      refuse(array.spec.name.place, "'{}' is too large: an array has at most {} dims and fewer than 2^56 elements",
             array.shown_name(), kMaxArrayDims);
    }
    bind_init(program, array);
    const std::optional<DType> source = array.copy_of  ? program.arrays[*array.copy_of].type
                                        : array.stored ? std::optional(array.stored->type)
                                                       : std::nullopt;
    if (source && array.narrowing().corrects(*source)) program.corrections.insert(Correction::kCheckedConversion);
    if (array.spec.role != Role::kOutput) continue;
    bind_packing(program, array);
    bind_storage(program, array);
  }
}

}  // namespace ferry::detail

#include "input/packed_outputs.hpp"

#include <cmath>

#include "bind/output_packing.hpp"
#include "core/checked.hpp"
#include "core/promotion.hpp"
#include "formats/format.hpp"
#include "input/integer_formulas.hpp"
#include "input/lineage.hpp"

namespace ferry::detail {
namespace {

bool has_any(const ArraySpec& spec, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return find_attribute(spec.attributes, name) != nullptr; });
}

bool has_scaling(const ArraySpec& spec) { return has_any(spec, {"scale_factor", "add_offset"}); }
bool has_own_marks(const ArraySpec& spec) { return has_any(spec, {"_FillValue", "missing_value"}); }

class PackingSettler {
 public:
  PackingSettler(Job& job, const std::map<std::string, Input>& inputs, const std::vector<Callee>& callees, Inputs& all)
      : job_(job), inputs_(inputs), all_(all) {
    for (std::size_t i = 0; i < job.kernels.size(); ++i)
      note_kernel(job.kernels[i], i < callees.size() ? callees[i].signature : Signature{});
    for_each_formula(job.steps, [&](const ComputeSpec& step) {
      for_each_node(step.value.root, [&](const ExprNode& node) {
        if (!assignments_.contains(node.text)) read_first_.insert(node.text);
      });
      ++assignments_[step.target.value];
    });
    lineages_.emplace(job, inputs, all, by_kernels_);
  }

  void settle(ArraySpec& spec) {
    const Scaling scaling = scaling_of(spec);
    const Lineage lineage = checked(lineages_).of(spec, scaling.scale, scaling.offset);
    if (spec.pack && !has_scaling(spec) && !has_own_marks(spec) && !has_any(spec, {"_Unsigned"}) && !spec.has_no_mark) {
      refuse(spec.pack->place,
             "'{}' has 'pack', but nothing to pack by; give it a scale_factor or add_offset in 'attrs'",
             spec.shown_name());
    }
    if (!spec.pack && scaling.is_scaled()) refuse_if_unclear(spec, lineage);
    // A scale of 1 still rounds.
    const bool rounds = has_scaling(spec) && spec.type && is_integer(*spec.type) && lineage.sign_of_packing.empty();
    spec.is_packed = spec.pack ? spec.pack->value : scaling.is_scaled() || rounds;
    if (spec.is_packed) choose_types(spec, lineage, scaling);
    if (is_netcdf_name(spec.file.value)) {
      if (!spec.is_packed && lineage.is_copy && lineage.inputs.size() == 1) inherit(spec, *lineage.inputs.begin());
      // NCO knows no other mark.
      const Attribute* missing = find_attribute(spec.attributes, "missing_value");
      if (missing != nullptr && !missing->numbers.empty() && !has_any(spec, {"_FillValue"}) && !spec.has_no_mark)
        spec.attributes.push_back({"_FillValue", {}, {missing->numbers[0]}});
    }
    spec.at_mark = spec.is_packed && scaling.is_scaled() ? AtMark::kFail : meaning_of_mark(spec, lineage);
  }

 private:
  void note_kernel(const KernelSpec& kernel, const Signature& signature) {
    const std::vector<Expr>& args = kernel.args.value;
    for (std::size_t i = 0; i < args.size(); ++i) {
      const ExprNode& root = args[i].root;
      const bool is_whole = root.type == ExprNode::Type::kAttribute && root.text == "whole";
      const ExprNode& name = is_whole ? root.operands[0] : root;
      const Parameter parameter = args.size() == signature.size() ? signature[i] : Parameter{.is_pointer = true};
      if (name.type != ExprNode::Type::kName) continue;
      read_first_.insert(name.text);
      if (!parameter.is_pointer) continue;
      if (parameter.type) kernel_types_.emplace(name.text, *parameter.type);
      if (!parameter.type && args.size() == signature.size() && kernel.origin != Origin::kPython)
        untyped_.insert(name.text);
      const auto is_it = [&](const Name& other) { return other.value == name.text; };
      if (!is_whole && !parameter.is_const && (!kernel.writes || std::ranges::any_of(*kernel.writes, is_it)))
        by_kernels_.insert(name.text);
    }
  }

  static void refuse_if_unclear(const ArraySpec& spec, const Lineage& lineage) {
    if (!lineage.sign_of_packing.empty()) refuse_unclear_packing(spec, lineage.sign_of_packing);
    if (!declares_packing(spec.file.value)) {
      refuse(spec.name.place,
             "'{}' has a scale_factor or add_offset, which readers of {} do not apply; give it 'pack: true' to pack it "
             "all the same, or 'pack: false' to store its values as they are",
             spec.shown_name(), format_named_by(spec.file.value).name());
    }
  }

  void choose_types(ArraySpec& spec, const Lineage& lineage, const Scaling& scaling) const {
    const std::string& name = spec.name.value;
    const auto is_like_it = [&](const ArraySpec& other) { return other.like && other.like->value == name; };
    const auto assigned = assignments_.find(name);
    if (const auto given = kernel_types_.find(name); given != kernel_types_.end()) {
      spec.unpacked_type = given->second;
    } else if (untyped_.contains(name)) {
      refuse(spec.name.place,
             "a kernel takes '{}' without a number type, so ferry cannot tell what it would pack; let the kernel write "
             "a scratch array with a 'dtype', and assign that",
             name);
    } else if (spec.init || read_first_.contains(name) || assigned == assignments_.end() || assigned->second > 1 ||
               std::ranges::any_of(job_.arrays, is_like_it)) {
      spec.unpacked_type = DType::kFloat64;
    }
    // With an input's own packing it has that input's stored type.
    const std::string model = spec.like ? spec.like->value : lineage.inputs.size() == 1 ? *lineage.inputs.begin() : "";
    if (spec.type || !all_.unpacked.contains(model)) return;
    const Packing& packing = all_.unpacked.at(model).packing;
    const auto is_same = [](double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(b); };
    if (!packing.is_scaled() || !is_same(scaling.scale, packing.scale) || !is_same(scaling.offset, packing.offset))
      return;
    const bool has_sign = has_any(spec, {"_Unsigned"}) && is_integer(packing.raw);
    spec.type = has_sign ? find_dtype(Kind::kSigned, size_of(packing.raw)) : packing.raw;
  }

  [[nodiscard]] const ArraySpec& input_named(const std::string& name) const {
    return *std::ranges::find_if(job_.arrays, [&](const ArraySpec& spec) { return spec.name.value == name; });
  }

  void inherit(ArraySpec& spec, const std::string& name) {
    const ArraySpec& input = input_named(name);
    const auto is_own_dim = [&](const Name& dim) { return "/" + dim.value == spec.dataset.value; };
    if (!all_.origins.contains(name) || (spec.like && spec.like->value != name && !spec.type) ||
        std::ranges::any_of(inputs_.at(name).dims, is_own_dim))
      return;
    const DType source = inputs_.at(name).source->info().type;
    const DType type = spec.type.value_or(input.type.value_or(source));
    if (type == DType::kBool || is_complex(type)) return;
    if (input.unpack == false) return inherit_stored(spec, name, source, type);
    const auto found = all_.unpacked.find(name);
    if (found == all_.unpacked.end() || !found->second.is_integral || found->second.is_large || !is_integer(type) ||
        has_own_marks(spec) || spec.has_no_mark)
      return;
    const std::vector<long double>& marks = found->second.packing.missing;
    if (!marks.empty() && to_element(static_cast<Integer>(marks[0]), type))
      spec.attributes.push_back({"_FillValue", {}, {static_cast<Integer>(marks[0])}});
  }

  // The input's attributes still describe the values. Its units come with `attrs_from`, and need its scale.
  void inherit_stored(ArraySpec& spec, const std::string& name, DType source, DType type) {
    const bool takes_marks = !has_own_marks(spec) && !spec.has_no_mark;
    const bool takes_all = spec.attributes_from && spec.attributes_from->value == name && !has_scaling(spec);
    const Packing packing = checked(lineages_).packing_of(name);
    if (!packing.refusal.empty()) return;
    spec.pack = {false, spec.name.place};
    for (Attribute attribute : all_.origins.at(name).attributes) {
      const std::string& key = attribute.name;
      if (find_attribute(spec.attributes, key) != nullptr) continue;
      if (takes_marks && (key == "_FillValue" || key == "missing_value")) {
        std::vector<Number> marks;
        for (const Number& number : attribute.numbers) {
          const auto element = std::isnan(to_double(number)) ? std::nullopt : to_element(number, source);
          if (element && to_element(to_number(*element, source), type)) marks.push_back(to_number(*element, source));
        }
        attribute.numbers = marks;
        if (!marks.empty()) spec.attributes.push_back(attribute);
      } else if (takes_all && ((key == "_Unsigned" && type == source) || key.starts_with("valid_") ||
                               (packing.is_scaled() && (key == "scale_factor" || key == "add_offset")))) {
        spec.attributes.push_back(attribute);
        if (packing.is_scaled()) all_.corrections.insert(Correction::kPackedOutput);
      }
    }
  }

  [[nodiscard]] AtMark meaning_of_mark(const ArraySpec& spec, const Lineage& lineage) const {
    if (lineage.uses_stored_values || (spec.pack && !spec.pack->value)) return AtMark::kKeep;
    std::vector<Number> marks;
    for (const Attribute& attribute : spec.attributes) {
      if (attribute.name == "_FillValue" || attribute.name == "missing_value")
        marks.insert(marks.end(), attribute.numbers.begin(), attribute.numbers.end());
    }
    const bool is_default = marks.empty();
    if (is_default) marks.push_back(netcdf_fill(DType::kFloat32));
    const auto is_mark = [&](double value) {
      return std::ranges::any_of(
          marks, [&](const Number& mark) { return std::abs(value - to_double(mark)) <= 1e-7 * std::abs(value); });
    };
    if (std::ranges::any_of(lineage.constants, is_mark)) return AtMark::kKeep;
    if (is_default) return AtMark::kFail;
    if (lineage.has_kernel) return AtMark::kWarn;
    // A job may name the mark that an input uses and does not declare.
    const auto is_unmarked = [&](const std::string& input) {
      return checked(lineages_).packing_of(input).describe().empty();
    };
    return std::ranges::any_of(lineage.inputs, is_unmarked) ? AtMark::kWarn : AtMark::kFail;
  }

  Job& job_;
  const std::map<std::string, Input>& inputs_;
  Inputs& all_;
  std::set<std::string> by_kernels_;
  std::map<std::string, DType> kernel_types_;
  std::set<std::string> untyped_;  // What a kernel takes as `void*`, or as structs.
  std::map<std::string, int> assignments_;
  std::set<std::string> read_first_;  // What a kernel takes, or a formula reads before any has assigned it.
  std::optional<Lineages> lineages_;
};

}  // namespace

void settle_packing(Job& job, const std::map<std::string, Input>& inputs, const FindCallees& find_callees,
                    Inputs& all) {
  const auto has_packing = [](const ArraySpec& spec) { return spec.pack || has_scaling(spec) || has_own_marks(spec); };
  const auto is_concerned = [&](const ArraySpec& spec) {
    return spec.role != Role::kInput && (has_packing(spec) || is_netcdf_name(spec.file.value));
  };
  if (std::ranges::none_of(job.arrays, is_concerned)) return;
  const bool needs_callees = find_callees && !job.kernels.empty() && std::ranges::any_of(job.arrays, has_packing);
  PackingSettler settler(job, inputs, needs_callees ? find_callees() : std::vector<Callee>{}, all);
  // An output may use one that comes after it.
  for (ArraySpec& spec : job.arrays) spec.is_packed = spec.pack ? spec.pack->value : scaling_of(spec).is_scaled();
  for (ArraySpec& spec : job.arrays) {
    if (is_concerned(spec)) settler.settle(spec);
  }
}

}  // namespace ferry::detail

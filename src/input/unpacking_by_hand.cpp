#include <cmath>

#include "input/integer_formulas.hpp"
#include "input/integer_uses.hpp"

namespace ferry::detail {
namespace {

// Empty unless it is an input that is scaled, although the job does not ask for that.
std::span<const Packing> scalings_by_default(const Job& job, const std::string& name, const Inputs& all) {
  const auto found = all.unpacked.find(name);
  if (found == all.unpacked.end()) return {};
  const auto is_it = [&](const ArraySpec& spec) { return spec.name.value == name && !spec.unpack; };
  return std::ranges::any_of(job.arrays, is_it) ? found->second.scalings : std::span<const Packing>();
}

bool is_near(const std::optional<Number>& number, double wanted) {
  return number && std::abs(to_double(*number) - wanted) <= 1e-6 * std::abs(wanted);
}

// The other operand, if the node applies `symbol` to one and to `wanted`.
const ExprNode* operand_beside(const ExprNode& node, std::string_view symbol, double wanted, const Job& job) {
  if (node.type != ExprNode::Type::kBinary || node.text != symbol) return nullptr;
  if (is_near(constant_in(node.operands[1], job), wanted)) return node.operands.data();
  return symbol != "-" && is_near(constant_in(node.operands[0], job), wanted) ? &node.operands[1] : nullptr;
}

constexpr int kDepthOfUnpacking = 3;  // A sum, a product and a cast.

void for_each_name_within(const ExprNode& node, int depth, const std::function<void(const std::string&)>& visit) {
  if (node.type == ExprNode::Type::kName) visit(node.text);
  if (depth == 0) return;
  for (const ExprNode& operand : node.operands) for_each_name_within(operand, depth - 1, visit);
}

// Whether it is `name * scale + offset`.
bool unpacks(const ExprNode& node, const std::string& name, const Packing& packing, const Job& job) {
  const ExprNode* inner = &node;
  if (packing.offset != 0) inner = operand_beside(node, "+", packing.offset, job);
  if (inner == nullptr) inner = operand_beside(node, "-", -packing.offset, job);
  if (inner != nullptr && packing.scale != 1) inner = operand_beside(*inner, "*", packing.scale, job);
  if (inner != nullptr && inner->type == ExprNode::Type::kCall && inner->operands.size() == 1 &&
      find_dtype(inner->text))
    inner = inner->operands.data();
  return inner != nullptr && inner->type == ExprNode::Type::kName && inner->text == name;
}

bool has_attributes_of(const ArraySpec& output, const Packing& packing) {
  const auto has = [&](const char* name, double wanted, double neutral) {
    const Attribute* attribute = find_attribute(output.attributes, name);
    return attribute == nullptr || attribute->numbers.empty() ? wanted == neutral
                                                              : is_near(attribute->numbers[0], wanted);
  };
  return has("scale_factor", packing.scale, 1) && has("add_offset", packing.offset, 0);
}

std::string advice_on(const std::string& name, const Packing& packing, std::string_view use) {
  return fmt::format(
      "'{0}' is packed ({1}), so it is unpacked as it is read, but {2}; give '{0}' 'unpack: false' for the stored "
      "values, or 'unpack: true' if you mean the unpacked ones",
      name, packing.describe(), use);
}

}  // namespace

void refuse_unpacking_by_hand(const Job& job, const Inputs& all) {
  std::map<std::string, std::span<const Packing>> scaled;
  for (const ArraySpec& spec : job.arrays) {
    const auto found = all.unpacked.find(spec.name.value);
    if (found != all.unpacked.end() && !spec.unpack && !found->second.scalings.empty())
      scaled[found->first] = found->second.scalings;
  }
  if (scaled.empty()) return;
  std::map<std::string, std::set<std::string>> copied;  // By the copy.
  for_each_formula(job.steps, [&](const ComputeSpec& step) {
    if (step.value.root.type == ExprNode::Type::kName) copied[step.target.value].insert(step.value.root.text);
    for_each_node(step.value.root, [&](const ExprNode& node) {
      for_each_name_within(node, kDepthOfUnpacking, [&](const std::string& name) {
        for (const Packing& packing : scaled.contains(name) ? scaled.at(name) : std::span<const Packing>()) {
          if (unpacks(node, name, packing, job))
            step.value.refuse_at(node.offset, advice_on(name, packing, "this would unpack it again"));
        }
      });
    });
  });
  for (const ArraySpec& spec : job.arrays) {
    if (!spec.pack || spec.pack->value) continue;
    std::set<std::string> originals = copied[spec.name.value];
    if (spec.like) originals.insert(spec.like->value);
    if (spec.init) originals.insert(spec.init->root.text);
    for (const std::string& name : originals) {
      if (scaled.contains(name) && std::ranges::any_of(scaled.at(name), [&](const Packing& packing) {
            return has_attributes_of(spec, packing);
          }))
        refuse_if_scaled(job, {name, spec.name.place},
                         fmt::format("'{}' is said to have that packing already", spec.name.value), all);
    }
  }
}

void refuse_if_scaled(const Job& job, const Name& array, std::string_view use, const Inputs& all) {
  if (const auto scalings = scalings_by_default(job, array.value, all); !scalings.empty())
    refuse(array.place, "{}", advice_on(array.value, scalings[0], use));
}

}  // namespace ferry::detail

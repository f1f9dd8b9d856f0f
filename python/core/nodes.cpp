// Lazy nodes, and the functions that make them.
#include "conversions.hpp"

#include "core/promotion.hpp"
#include "lazy/apply.hpp"
#include "lazy/calls.hpp"

namespace ferry::python {
namespace {

using lazy::Axes;
using lazy::Call;
using lazy::Node;
using lazy::NodePtr;
using lazy::Nodes;
using lazy::Pick;
using Hints = std::vector<std::optional<std::string>>;
using PythonAxes = std::vector<std::optional<int>>;

std::optional<int> axis_or_none(int axis) { return axis == lazy::kNoAxis ? std::nullopt : std::optional(axis); }

Axes axes_from(const PythonAxes& given) {
  Axes axes;
  for (const std::optional<int>& axis : given) axes.push_back(axis.value_or(lazy::kNoAxis));
  return axes;
}

detail::Strings hints_from(const Hints& given) {
  detail::Strings hints;
  for (const std::optional<std::string>& hint : given) hints.push_back(hint.value_or(""));
  return hints;
}

// NumPy refuses a Python integer that an integer result cannot hold. Only the limits of `clip` may be beyond it.
void check_integers(const lazy::Form& form, const Nodes& operands, DType type) {
  if (!detail::is_integer(type) || form.text == "clip") return;
  for (const NodePtr& operand : operands) {
    const auto* number = operand->as<lazy::Constant>();
    if (number == nullptr || !number->is_weak || !detail::is_integer(number->type) ||
        detail::to_element(number->real, type))
      continue;
    throw std::overflow_error(
        fmt::format("Python integer {} out of bounds for {}", detail::to_string(number->real), name_of(type)));
  }
}

NodePtr elementwise_node(const FormHandle& handle, const nb::args& given) {
  Nodes operands;
  operands.reserve(given.size());
  for (const nb::handle operand : given) operands.push_back(nb::cast<const Node&>(operand).shared_from_this());
  raising(PyExc_ValueError, [&] { return lazy::common_shape(operands, handle.form->text); });
  NodePtr node = raising(PyExc_TypeError, [&] { return lazy::elementwise(handle.form, operands); });
  check_integers(*handle.form, operands, node->type);
  return node;
}

NodePtr call_node(const FormHandle& handle, Shape shape, const std::vector<std::pair<NodePtr, PythonAxes>>& given,
                  Axes whole, const nb::handle& dtype, Call::Role role, const std::optional<Hints>& hints, Axes along,
                  int results) {
  std::vector<lazy::LinedUp> operands;
  for (const auto& [node, axes] : given) operands.emplace_back(node, axes_from(axes));
  const auto type = dtype.is_none() ? std::nullopt : std::optional(type_from(dtype));
  const std::shared_ptr<Call> node = raising(
      PyExc_TypeError, [&] { return lazy::call(handle.form, std::move(shape), operands, std::move(whole), type); });
  node->role = role;
  node->along = std::move(along);
  node->results = results;
  if (hints) node->hints = hints_from(*hints);
  return node;
}

NodePtr assigned_node(const NodePtr& base, const nb::tuple& regions, const NodePtr& value, const NodePtr& merged) {
  auto node = std::make_shared<lazy::Assigned>(base->shape, base->type, base->hints, Nodes{base, value, merged});
  for (const nb::handle region : regions) {
    node->regions.push_back({nb::cast<Index>(region.attr("start")), nb::cast<Index>(region.attr("step")),
                             static_cast<Index>(nb::len(region))});
  }
  return node;
}

void add_node_classes(nb::module_& module) {
  nb::class_<Pick>(module, "Pick")
      .def(
          "__init__",
          [](Pick* self, std::optional<int> axis, Index start, Index step) {
            new (self) Pick{axis.value_or(lazy::kNoAxis), start, step};
          },
          nb::arg("axis").none(), nb::arg("start") = 0, nb::arg("step") = 1)
      .def_prop_ro("axis", [](const Pick& pick) { return axis_or_none(pick.axis); })
      .def_ro("start", &Pick::start)
      .def_ro("step", &Pick::step)
      .def("through", [](const Pick& pick, const std::vector<Pick>& picks) { return pick.through(picks); })
      .def(
          "__eq__", [](const Pick& a, const Pick& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const Pick& pick) { return lazy::mixed(lazy::mixed(pick.axis, pick.start), pick.step); });
  nb::class_<Node>(module, "Node")
      .def_prop_ro("shape", [](const Node& node) { return tuple_of(node.shape); })
      .def_prop_ro("ndim", &Node::rank)
      .def_prop_ro("dtype", [](const Node& node) { return numpy_type(node.type); })
      .def_prop_ro("hints",
                   [](const Node& node) {
                     return tuple_of(node.hints, [](const std::string& hint) {
                       return hint.empty() ? std::nullopt : std::optional(hint);
                     });
                   })
      .def_prop_ro("operands", [](const Node& node) { return tuple_of(node.operands); });
  nb::class_<lazy::Input, Node>(module, "Input")
      .def_ro("name", &lazy::Input::name)
      .def_ro("takes_slices", &lazy::Input::takes_slices)
      .def_prop_ro("place", [](const lazy::Input& input) -> nb::object {
        return input.place ? *static_cast<const nb::object*>(input.place.get()) : nb::none();
      });
  nb::class_<lazy::Constant, Node>(module, "Number")
      .def_prop_ro("value", value_of)
      .def_ro("is_weak", &lazy::Constant::is_weak);
  nb::class_<lazy::View, Node>(module, "View")
      .def_prop_ro("base", [](const lazy::View& node) { return node.operands[0]; })
      .def_prop_ro("picks", [](const lazy::View& node) { return tuple_of(node.picks); });
  nb::enum_<Call::Role>(module, "Role")
      .value("OTHER", Call::Role::kOther)
      .value("ELEMENTWISE", Call::Role::kElementwise)
      .value("REDUCTION", Call::Role::kReduction)
      .value("RESHAPE", Call::Role::kReshape)
      .value("WINDOWS", Call::Role::kWindows);
  nb::class_<Call, Node>(module, "Call")
      .def_prop_ro("form", [](const Call& node) { return FormHandle{node.form}; })
      .def_prop_ro("axes",
                   [](const Call& node) {
                     return tuple_of(node.axes, [](const Axes& own) { return tuple_of(own, axis_or_none); });
                   })
      .def_prop_ro("whole", [](const Call& node) { return tuple_of(node.whole); })
      .def_prop_ro("along", [](const Call& node) { return tuple_of(node.along); })
      .def_prop_ro("role", [](const Call& node) { return node.role; })
      .def_ro("results", &Call::results);
  nb::class_<lazy::Padded, Node>(module, "Padded")
      .def_ro("axis", &lazy::Padded::axis)
      .def_ro("before", &lazy::Padded::before)
      .def_ro("mode", &lazy::Padded::mode);
  nb::class_<lazy::Joined, Node>(module, "Joined").def_ro("axis", &lazy::Joined::axis);
  nb::class_<lazy::Assigned, Node>(module, "Assigned").def_prop_ro("regions", [](const lazy::Assigned& node) {
    return tuple_of(node.regions, [](const lazy::Positions& at) {
      return nb::handle(reinterpret_cast<PyObject*>(&PyRange_Type))(at.start, at.last() + 1, at.step);
    });
  });
}

void add_generic_calls(nb::module_& module) {
  using Kind = lazy::Argument::Kind;
  nb::class_<lazy::Argument>(module, "Argument")
      .def_static(
          "value",
          [](NodePtr node, std::optional<Axes> axes) {
            return lazy::Argument{.value = std::move(node), .axes = std::move(axes)};
          },
          nb::arg(), nb::arg().none())
      .def_static("axis", [](Index axis) { return lazy::Argument{.kind = Kind::kAxis, .number = axis}; })
      .def_static("new_axis", [](Index length) { return lazy::Argument{.kind = Kind::kNewAxis, .number = length}; })
      .def_static("word", [](std::string word) { return lazy::Argument{.kind = Kind::kWord, .word = std::move(word)}; })
      .def_static("group",
                  [](std::vector<lazy::Argument> items) {
                    return lazy::Argument{.kind = Kind::kTuple, .items = std::move(items)};
                  })
      .def("named",
           [](lazy::Argument argument, std::string keyword) {
             argument.keyword = std::move(keyword);
             return argument;
           })
      .def("along", [](lazy::Argument argument, int axis) {
        argument.keyword_axis = axis;
        return argument;
      });
  module.def("apply", [](const std::string& operation, const std::vector<lazy::Argument>& arguments) {
    return raising(PyExc_TypeError, [&] { return lazy::apply(operation, arguments); });
  });
}

}  // namespace

void add_nodes(nb::module_& module) {
  add_node_classes(module);
  add_generic_calls(module);
  module.def(
      "input",
      [](Shape shape, const nb::handle& dtype, const Hints& hints, std::string name, bool takes_slices,
         nb::object place) -> NodePtr {
        auto node = std::make_shared<lazy::Input>(std::move(shape), type_from(dtype), hints_from(hints), Nodes{});
        node->name = std::move(name);
        node->takes_slices = takes_slices;
        if (!place.is_none()) node->place = held(std::move(place));
        return node;
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("weak", [](const nb::handle& value) { return constant_from(value, std::nullopt); });
  module.def("number",
             [](const nb::handle& value, const nb::handle& dtype) { return constant_from(value, type_from(dtype)); });
  module.def("view", lazy::view);
  module.def("padded", [](const Nodes& operands, Shape shape, int axis, Index before, std::string mode) -> NodePtr {
    auto node = std::make_shared<lazy::Padded>(std::move(shape), operands.at(0)->type, operands[0]->hints, operands);
    std::tie(node->axis, node->before, node->mode) = std::tie(axis, before, mode);
    return node;
  });
  module.def("joined", [](const Nodes& parts, Shape shape, const Hints& hints, int axis) -> NodePtr {
    auto node = std::make_shared<lazy::Joined>(std::move(shape), parts.at(0)->type, hints_from(hints), parts);
    node->axis = axis;
    return node;
  });
  module.def("assigned", assigned_node);
  module.def("call", call_node, nb::arg(), nb::arg(), nb::arg(), nb::arg("whole") = Axes{},
             nb::arg("dtype").none() = nb::none(), nb::arg("role") = Call::Role::kOther,
             nb::arg("hints").none() = nb::none(), nb::arg("along") = Axes{}, nb::arg("results") = 1);
  module.def("elementwise", elementwise_node);
  module.def("windows", lazy::windows);
  module.def("reduction",
             [](const std::string& operation, const NodePtr& node, const Axes& removed, const nb::args& given) {
               lazy::Forms keywords;
               for (const nb::handle keyword : given) keywords.push_back(nb::cast<const FormHandle&>(keyword).form);
               return raising(PyExc_TypeError, [&] { return lazy::reduction(operation, node, removed, keywords); });
             });
  module.def("moving", lazy::moving);
  module.def("grouped", lazy::grouped);
  module.def("uniform", lazy::uniform);
  module.def("in_order", lazy::in_order);
  module.def(
      "lined_up",
      [](const Shape& own, const Shape& shape, int first) {
        return tuple_of(lazy::lined_up(own, shape, first), axis_or_none);
      },
      nb::arg(), nb::arg(), nb::arg("first") = 0);
  module.def(
      "axes_without",
      [](int rank, const Axes& removed, int first) { return tuple_of(lazy::axes_without(rank, removed, first)); },
      nb::arg(), nb::arg(), nb::arg("first") = 0);
}

}  // namespace ferry::python

// From lazy nodes to a job that the engine takes as it is.
#include "conversions.hpp"

#include "job/load.hpp"
#include "lazy/lowering.hpp"

namespace ferry::python {
namespace {

using Document = detail::Node;
constexpr const char* kBuiltJob = "<job>";

// As PyYAML writes it for `to_job`, so that both jobs have one fingerprint.
std::string yaml_float(const nb::handle& value) {
  const auto real = nb::cast<double>(value);
  if (!std::isfinite(real)) return std::isnan(real) ? ".nan" : real > 0 ? ".inf" : "-.inf";
  std::string text = fmt::format("{}", real);
  if (text.find('.') == std::string::npos) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

// What a job file with that value would be read as.
Document document_of(const nb::handle& value) {
  Document node{.type = Document::Type::kText, .place = {kBuiltJob}};
  if (value.is_none()) {
    node.type = Document::Type::kNull;
  } else if (nb::isinstance<nb::str>(value)) {
    const auto bytes = nb::steal<nb::bytes>(PyUnicode_EncodeFSDefault(value.ptr()));
    if (!bytes.is_valid()) throw nb::python_error();
    node.text = text_of(bytes);
    node.is_quoted = true;
  } else if (nb::isinstance<nb::bool_>(value)) {
    node.text = nb::cast<bool>(value) ? "true" : "false";
  } else if (nb::isinstance<nb::dict>(value)) {
    node.type = Document::Type::kMap;
    for (const auto& [key, item] : nb::borrow<nb::dict>(value)) {
      Document name = document_of(key);
      if (name.text.starts_with("x-")) continue;
      node.keys.push_back(std::move(name));
      node.items.push_back(document_of(item));
    }
  } else if (nb::isinstance<nb::list>(value)) {
    node.type = Document::Type::kList;
    for (const nb::handle item : value) node.items.push_back(document_of(item));
  } else {
    node.text = PyFloat_Check(value.ptr()) ? yaml_float(value) : nb::str(value).c_str();
  }
  return node;
}

nb::tuple described(const lazy::InputPart& part) {
  return nb::make_tuple(part.name, part.input, tuple_of(part.axes, [](const lazy::InputPart::Axis& axis) {
                          const lazy::Positions& at = axis.positions;
                          return nb::make_tuple(axis.dim, axis.is_whole, at.start, at.step, at.count);
                        }));
}

}  // namespace

void add_programs(nb::module_& module) {
  module.attr("reserved_names") = lazy::reserved_names();
  module.attr("most_steps") = detail::kMaxJobSteps;
  module.def("identifier", [](const nb::bytes& text) { return lazy::identifier(text_of(text)); });
  module.def("default_dim", lazy::default_dim);
  module.def("read_job", [](const nb::bytes& text) { static_cast<void>(detail::parse_job(text_of(text), kBuiltJob)); });
  nb::class_<detail::BuiltJob>(module, "BuiltJob").def_ro("steps", &detail::BuiltJob::record);
  nb::class_<lazy::Lowering>(module, "Lowering")
      .def(nb::init<bool>())
      .def("declare_dim", &lazy::Lowering::declare_dim)
      .def(
          "add_output",
          [](lazy::Lowering& self, const std::string& name, const lazy::NodePtr& node,
             const std::optional<detail::Strings>& dims, bool is_converted) {
            lazy::OutputNames names = self.add_output(name, node, dims, is_converted);
            return std::pair(std::move(names.name), std::move(names.dims));
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("dims",
           [](const lazy::Lowering& self) {
             return tuple_of(self.dims(),
                             [](const lazy::Names::Dim& dim) { return nb::make_tuple(dim.name, dim.size); });
           })
      .def("inputs", [](const lazy::Lowering& self) { return tuple_of(self.inputs(), described); })
      .def("job", [](lazy::Lowering& self, const nb::dict& sections, const nb::dict& arrays) {
        lazy::Steps steps = self.steps({kBuiltJob});
        detail::ShownNames shown;
        for (const lazy::Names::Dim& dim : self.dims()) shown.dims.emplace_back(dim.name, dim.shown);
        for (const auto& [name, words] : arrays)
          shown.arrays.emplace_back(document_of(name).text, document_of(words).text);
        return std::make_shared<detail::BuiltJob>(
            detail::BuiltJob{document_of(sections), std::move(steps.specs), std::move(steps.texts), std::move(shown)});
      });
}

}  // namespace ferry::python

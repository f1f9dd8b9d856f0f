// `Form`, with Python's operators.
#include "conversions.hpp"

namespace ferry::python {
namespace {

using lazy::Form;

lazy::FormPtr form_from(const nb::handle& given) {
  if (nb::isinstance<FormHandle>(given)) return nb::cast<const FormHandle&>(given).form;
  if (nb::isinstance<nb::bool_>(given)) return lazy::name_form(nb::cast<bool>(given) ? "true" : "false");
  if (nb::isinstance<nb::str>(given)) return lazy::word_form(nb::cast<std::string>(given));
  return lazy::number_form(number_from(given));
}

FormHandle new_form(Form::Kind kind, std::string text, int index, const std::vector<nb::handle>& items) {
  lazy::Forms forms;
  for (const nb::handle& item : items) forms.push_back(form_from(item));
  if (kind == Form::Kind::kOperator) return {lazy::operator_form(std::move(text), std::move(forms))};
  const auto number = kind == Form::Kind::kNumber ? detail::parse_number(text) : std::nullopt;
  return {lazy::make_form({kind, std::move(text), index, std::move(forms), number.value_or(detail::Number{})})};
}

}  // namespace

void add_forms(nb::module_& module) {
  using enum Form::Kind;
  nb::enum_<Form::Kind> kinds(module, "Kind");
  for (const auto& [name, kind] : {std::pair{"CALL", kCall},
                                   {"OPERATOR", kOperator},
                                   {"NUMBER", kNumber},
                                   {"NAME", kName},
                                   {"WORD", kWord},
                                   {"TUPLE", kTuple},
                                   {"KEYWORD", kKeyword},
                                   {"BRACKETS", kBrackets},
                                   {"RESULT", kResult},
                                   {"OPERAND", kOperand},
                                   {"AXIS", kAxis},
                                   {"AXIS_KEYWORD", kAxisKeyword},
                                   {"POSITION", kPosition}})
    kinds.value(name, kind);
  module.attr("found_axis") = lazy::kFoundAxis;

  nb::class_<FormHandle> form(module, "Form");
  form.def("__init__",
           [](FormHandle* self, Form::Kind kind, std::string text, int index, const std::vector<nb::handle>& items) {
             new (self) FormHandle(new_form(kind, std::move(text), index, items));
           })
      .def_prop_ro("kind", [](const FormHandle& self) { return self.form->kind; })
      .def_prop_ro("text", [](const FormHandle& self) { return self.form->text; })
      .def_prop_ro("index", [](const FormHandle& self) { return self.form->index; })
      .def_prop_ro("items",
                   [](const FormHandle& self) {
                     return tuple_of(self.form->items, [](const lazy::FormPtr& item) { return FormHandle{item}; });
                   })
      .def("is_same", [](const FormHandle& self, const FormHandle& other) { return *self.form == *other.form; })
      .def("__neg__", [](const FormHandle& self) { return FormHandle{lazy::operator_form("negative", {self.form})}; });
  for (const auto& [method, name] : {std::pair{"__add__", "add"},
                                     {"__sub__", "subtract"},
                                     {"__mul__", "multiply"},
                                     {"__truediv__", "divide"},
                                     {"__floordiv__", "floor_divide"},
                                     {"__mod__", "remainder"},
                                     {"__and__", "bitwise_and"},
                                     {"__or__", "bitwise_or"},
                                     {"__eq__", "equal"},
                                     {"__ne__", "not_equal"},
                                     {"__lt__", "less"},
                                     {"__le__", "less_equal"},
                                     {"__gt__", "greater"},
                                     {"__ge__", "greater_equal"}}) {
    form.def(method, [operation = name](const FormHandle& self, const nb::handle& other) {
      return FormHandle{lazy::operator_form(operation, {self.form, form_from(other)})};
    });
  }
}

}  // namespace ferry::python

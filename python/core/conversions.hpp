// Between Python's values and those that lazy nodes hold.
#pragma once

#include "core.hpp"

#include "lazy/node.hpp"

namespace ferry::python {

namespace lazy = detail::lazy;

/// Python's `Form`. Forms compare by their contents, so nothing needs the identity of this.
struct FormHandle {
  lazy::FormPtr form;
};

/// Of a `numpy.dtype` that ferry has.
DType type_from(const nb::handle& dtype);
nb::object numpy_type(DType type);
/// Of an `int` or a `float`. An integer of over 37 digits becomes a float.
detail::Number number_from(const nb::handle& number);
/// A `bool`, `int`, `float` or `complex`, as a constant of that type, or else as a weak one.
lazy::NodePtr constant_from(const nb::handle& number, std::optional<DType> type);
nb::object value_of(const lazy::Constant& constant);

template <class Items, class Convert>
nb::tuple tuple_of(const Items& items, const Convert& convert) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, nb::cast(convert(items[i])).release().ptr());
  return tuple;
}

template <class Items>
nb::tuple tuple_of(const Items& items) {
  return tuple_of(items, [](auto item) { return item; });
}

/// Runs `body`. What the engine refuses there becomes the Python exception `kind`, as NumPy would raise it.
template <class Body>
auto raising(PyObject* kind, const Body& body) {
  try {
    return body();
  } catch (const detail::Error& error) {
    PyErr_SetObject(kind, decoded(error.message()).ptr());
    throw nb::python_error();
  }
}

}  // namespace ferry::python

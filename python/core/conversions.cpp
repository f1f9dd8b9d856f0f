#include "conversions.hpp"

#include "core/promotion.hpp"

namespace ferry::python {
namespace {

// Both ways: from each of NumPy's types to ferry's number for it, and back. It lives as long as the process.
PyObject* type_table() {
  static PyObject* const table = [] {
    nb::dict both;
    for (const std::string& name : detail::dtype_names()) {
      const nb::object dtype = nb::module_::import_("numpy").attr("dtype")(name);
      const nb::int_ number(static_cast<int>(detail::find_dtype(name).value_or(DType::kBool)));
      both[dtype] = number;
      both[number] = dtype;
    }
    return both.release().ptr();
  }();
  return table;
}

}  // namespace

DType type_from(const nb::handle& dtype) {
  PyObject* number = PyDict_GetItem(type_table(), dtype.ptr());
  if (number == nullptr) throw nb::type_error(fmt::format("ferry has no type {}", nb::str(dtype).c_str()).c_str());
  return static_cast<DType>(nb::cast<int>(nb::handle(number)));
}

nb::object numpy_type(DType type) {
  return nb::borrow(PyDict_GetItem(type_table(), nb::int_(static_cast<int>(type)).ptr()));
}

detail::Number number_from(const nb::handle& number) {
  if (!PyLong_Check(number.ptr())) return nb::cast<double>(number);
  int overflow = 0;
  const long long whole = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow == 0) return detail::Integer{whole};
  const double real = PyLong_AsDouble(number.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (std::abs(real) >= 0x1p126) return real;
  const auto high = nb::cast<std::int64_t>(number >> nb::int_(64));
  return (high * (detail::Integer{1} << 64U)) + PyLong_AsUnsignedLongLongMask(number.ptr());
}

lazy::NodePtr constant_from(const nb::handle& number, std::optional<DType> type) {
  PyObject* object = number.ptr();
  if (PyComplex_Check(object) != 0) {
    return lazy::constant(type.value_or(DType::kComplex128), PyComplex_RealAsDouble(object),
                          PyComplex_ImagAsDouble(object), !type);
  }
  const DType own = PyBool_Check(object) ? DType::kBool : PyLong_Check(object) ? DType::kInt64 : DType::kFloat64;
  return lazy::constant(type.value_or(own), number_from(number), 0, !type);
}

nb::object value_of(const lazy::Constant& constant) {
  const double real = detail::to_double(constant.real);
  if (constant.type == DType::kBool) return nb::bool_(real != 0);
  if (detail::is_complex(constant.type)) return nb::steal(PyComplex_FromDoubles(real, constant.imaginary));
  if (detail::is_inexact(constant.type)) return nb::float_(real);
  if (std::holds_alternative<double>(constant.real)) return nb::steal(PyLong_FromDouble(real));
  return nb::steal(PyLong_FromString(detail::to_string(constant.real).c_str(), nullptr, 10));
}

}  // namespace ferry::python

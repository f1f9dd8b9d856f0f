#include "core.hpp"

#include "core/dtype.hpp"
#include "core/error.hpp"
#include "ferry/version.hpp"
#include "ops/registry.hpp"

namespace ferry::python {
namespace {

void raise_as_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("ferry._errors").attr("Error");
    PyErr_SetObject(type.ptr(), type(decoded(detail::current_error().str()), static_cast<int>(error.status())).ptr());
  }
}

detail::Strings elementwise_functions() {
  detail::Strings names;
  for (const auto& [name, operation] : detail::ops::operations()) {
    if (operation.is_elementwise) names.push_back(name);
  }
  return names;
}

}  // namespace
}  // namespace ferry::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace ferry::python;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_as_python);
  module.attr("version") = std::string(ferry::kVersion);
  module.attr("dtypes") = ferry::detail::dtype_names();
  module.def("elementwise_functions", elementwise_functions);
  add_streams(module);
  add_forms(module);
  add_nodes(module);
  add_programs(module);
  add_jobs(module);
  install_step_loader();
}

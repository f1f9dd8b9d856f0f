// The extension module `ferry._core`. python/ferry/_core.pyi describes it, and nothing outside the package uses it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "core/text.hpp"

namespace ferry::python {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

void add_jobs(nb::module_& module);
void add_forms(nb::module_& module);
void add_nodes(nb::module_& module);
void add_programs(nb::module_& module);
void add_streams(nb::module_& module);
/// Lets jobs have Python steps.
void install_step_loader();

/// Any thread may drop it.
inline std::shared_ptr<nb::object> held(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object* kept) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            delete kept;
          }};
}

/// As `os.fsdecode`, since file names and messages need not be UTF-8.
inline nb::str decoded(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeFSDefaultAndSize(text.data(), static_cast<Py_ssize_t>(text.size())));
}

inline std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

inline detail::Strings texts_of(const std::vector<nb::bytes>& list) {
  detail::Strings texts;
  for (const nb::bytes& bytes : list) texts.push_back(text_of(bytes));
  return texts;
}

}  // namespace ferry::python

#pragma once

#include "run/prepare.hpp"

namespace ferry::detail {

Provenance provenance_of(const PreparedJob& prepared);
/// For Provenance::dependencies, which that leaves out because this asks the file system.
std::string dependencies_of(const PreparedJob& prepared);
/// The modules that its Python steps have used so far.
FileVersions imported_by(const PreparedJob& prepared);

}  // namespace ferry::detail

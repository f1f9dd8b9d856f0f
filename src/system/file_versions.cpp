#include "system/file_versions.hpp"

#include <algorithm>
#include <array>
#include "core/error.hpp"
#include "core/text.hpp"

namespace ferry::detail {

std::string version_of(const fs::path& file) try {
  constexpr std::size_t kLargestRead = std::size_t{16} << 20U;
  std::error_code missing;
  const std::size_t bytes = fs::file_size(file, missing);
  if (missing) return "absent";
  return digest(bytes <= kLargestRead ? read_file(file) : file_stamp(file).substr(file.native().size()));
} catch (const Error&) {
  return "absent";
}

bool is_system_file(const fs::path& file) {
  constexpr std::array kRoots{"/usr/include/", "/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/"};
  constexpr std::array kParts{"/lib/gcc/",  "/lib64/gcc/", "/include/c++/", "/sysroot/",     "/libstdc++",
                              "/libgcc_s.", "/libgomp.",   "/libgfortran.", "/libquadmath.", "/libcuda."};
  const std::string path = file.lexically_normal();
  return std::ranges::any_of(kRoots, [&](const char* root) { return path.starts_with(root); }) ||
         std::ranges::any_of(kParts, [&](const char* part) { return file.native().find(part) != std::string::npos; });
}

fs::path path_from(const fs::path& folder, const fs::path& file) {
  const fs::path whole = fs::absolute(file);
  const fs::path relative = whole.lexically_relative(fs::absolute(folder / "."));
  return relative.empty() || *relative.begin() == ".." ? whole : relative;
}

}  // namespace ferry::detail

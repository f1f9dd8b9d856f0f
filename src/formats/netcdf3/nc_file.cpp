#include "formats/netcdf3/nc_file.hpp"

#include <fcntl.h>
#include <netcdf.h>
#include <map>
#include <span>
#include "core/error.hpp"
#include "system/shared_library.hpp"

namespace ferry::detail::netcdf3 {
namespace {

// clang-format off
#define FERRY_NETCDF_FUNCTIONS(X)                                                                           \
  X(nc_open) X(nc_close) X(nc_strerror) X(nc_inq_nvars) X(nc_inq_varid) X(nc_inq_var) X(nc_inq_dim)         \
  X(nc_inq_varnatts) X(nc_inq_attname) X(nc_inq_att) X(nc_get_att) X(nc_get_vara) X(nc_inq_unlimdim)
// clang-format on

/// It is loaded when it is first needed, because it brings many others with it.
struct Libnetcdf {
  Libnetcdf() {
    const SharedLibrary library({FERRY_NETCDF_LIBRARY, "libnetcdf.so.22", "libnetcdf.so.19", "libnetcdf.so"});
    FERRY_NETCDF_FUNCTIONS(FERRY_BIND_FUNCTION)
  }
  FERRY_NETCDF_FUNCTIONS(FERRY_DECLARE_FUNCTION)
};

const Libnetcdf& nc() {
  static const Libnetcdf library;
  return library;
}

void check_status(int status) {
  if (status != NC_NOERR) fail("{}", nc().nc_strerror(status));
}

std::optional<DType> dtype_for(nc_type type) {
  static const std::map<nc_type, DType> types{
      {NC_BYTE, DType::kInt8},     {NC_SHORT, DType::kInt16},   {NC_INT, DType::kInt32},   {NC_INT64, DType::kInt64},
      {NC_UBYTE, DType::kUint8},   {NC_USHORT, DType::kUint16}, {NC_UINT, DType::kUint32}, {NC_UINT64, DType::kUint64},
      {NC_FLOAT, DType::kFloat32}, {NC_DOUBLE, DType::kFloat64}};
  return types.contains(type) ? std::optional(types.at(type)) : std::nullopt;
}

using NameBuffer = std::array<char, NC_MAX_NAME + 1>;

}  // namespace

// libnetcdf takes a name that looks like a URL for one, and reads backslashes as slashes.
NcFile::NcFile(const fs::path& path) {
  const File file(path, O_RDONLY);
  check_status(nc().nc_open(fmt::format("/proc/self/fd/{}", file.descriptor()).c_str(), NC_NOWRITE, &id_));
}

NcFile::~NcFile() { nc().nc_close(id_); }

Strings NcFile::names() const {
  int count = 0;
  check_status(nc().nc_inq_nvars(id_, &count));
  Strings all;
  for (int i = 0; i < count; ++i) {
    NameBuffer name{};
    check_status(nc().nc_inq_var(id_, i, name.data(), nullptr, nullptr, nullptr, nullptr));
    all.emplace_back(name.data());
  }
  return all;
}

std::optional<NcFile::Variable> NcFile::find(const std::string& name) const {
  Variable variable;
  if (nc().nc_inq_varid(id_, name.c_str(), &variable.id) != NC_NOERR) return std::nullopt;
  nc_type type = NC_NAT;
  int rank = 0;
  std::vector<int> dims(NC_MAX_VAR_DIMS);
  check_status(nc().nc_inq_var(id_, variable.id, nullptr, &type, &rank, dims.data(), nullptr));
  variable.type = dtype_for(type);
  int unlimited = -1;
  check_status(nc().nc_inq_unlimdim(id_, &unlimited));
  variable.has_records = rank > 0 && dims[0] == unlimited;
  for (const int dim : std::span(dims).first(rank)) {
    NameBuffer dim_name{};
    std::size_t length = 0;
    check_status(nc().nc_inq_dim(id_, dim, dim_name.data(), &length));
    variable.dims.emplace_back(dim_name.data());
    variable.shape.push_back(static_cast<Index>(length));
  }
  return variable;
}

Attributes NcFile::attributes(std::optional<int> variable) const {
  const int owner = variable.value_or(NC_GLOBAL);
  int count = 0;
  check_status(nc().nc_inq_varnatts(id_, owner, &count));
  Attributes all;
  for (int i = 0; i < count; ++i) {
    NameBuffer name{};
    nc_type stored = NC_NAT;
    std::size_t length = 0;
    check_status(nc().nc_inq_attname(id_, owner, i, name.data()));
    check_status(nc().nc_inq_att(id_, owner, name.data(), &stored, &length));
    const auto type = dtype_for(stored);
    std::vector<std::byte> data((length * (type ? size_of(*type) : 1)) + 1);
    check_status(nc().nc_get_att(id_, owner, name.data(), data.data()));
    if (type && length == 0) continue;
    Attribute& attribute = all.emplace_back(
        Attribute{.name = name.data(), .type = type.value_or(DType::kFloat64), .is_list = type && length > 1});
    if (!type) attribute.texts.emplace_back(reinterpret_cast<const char*>(data.data()));
    for (std::size_t k = 0; type && k < length; ++k) attribute.numbers.push_back(number_at(data.data(), *type, k));
  }
  return all;
}

void NcFile::read(int variable, const Box& box, void* to) const {
  const std::vector<std::size_t> start(box.start.begin(), box.start.end());
  const std::vector<std::size_t> count(box.size.begin(), box.size.end());
  check_status(nc().nc_get_vara(id_, variable, start.data(), count.data(), to));
}

}  // namespace ferry::detail::netcdf3

#include "run/netcdf_outputs.hpp"

#include "formats/hdf5/format.hpp"
#include "formats/hdf5/netcdf_schema.hpp"

namespace ferry::detail {
namespace {

bool is_plain_hdf5_output(const fs::path& path) {
  const Format& format = hdf5_format();
  std::error_code missing;
  return fs::is_regular_file(path, missing) && format.provenance(path) &&
         find_attribute(format.attributes(path), "_NCProperties") == nullptr;
}

}  // namespace

void choose_unlimited_dims(const Program& program, const Inputs& inputs, OutputFile& file) {
  Strings dims;
  for (const OutputDataset& dataset : file.layout.datasets)
    dims.insert(dims.end(), dataset.dims.begin(), dataset.dims.end());
  const bool is_netcdf = file.format == &netcdf4_format();
  std::optional<std::set<std::string>> listed;
  for (const ArrayId id : file.arrays) {
    const auto& given = program.arrays[id].spec.unlimited;
    if (!given) continue;
    if (!is_netcdf)
      refuse(given->place, "only netCDF has 'unlimited' dims, and '{}' does not end in .nc", file.name.value);
    if (!listed) listed.emplace();
    for (const Name& dim : given->value) {
      if (dim.value.empty() || std::ranges::count(dims, dim.value) == 0)
        refuse(dim.place, "nothing in '{}' has the dim '{}'{}", file.name.value, dim.value, suggest(dim.value, dims));
      listed->insert(dim.value);
    }
  }
  if (!is_netcdf) return;
  const std::set<std::string>& unlimited = listed ? *listed : inputs.unlimited;
  for (OutputDataset& dataset : file.layout.datasets) {
    std::ranges::copy_if(dataset.dims, std::back_inserter(dataset.unlimited),
                         [&](const std::string& dim) { return !dim.empty() && unlimited.contains(dim); });
  }
}

void check_netcdf_output(const Program& program, const OutputFile& file) {
  if (file.format != &netcdf4_format()) return;
  const auto check = [&](const Place& place, const std::string& subject, const std::function<void()>& body) {
    try {
      body();
    } catch (const Error& error) {
      refuse(place, "cannot write {}'{}': {}", subject, file.name.value, error.message());
    }
  };
  for (std::size_t i = 0; i < file.arrays.size(); ++i) {
    const ArraySpec& spec = program.arrays[file.arrays[i]].spec;
    check(spec.name.place, fmt::format("'{}' to ", spec.shown_name()), [&] {
      check_netcdf_variable(file.layout.datasets[i]);
      std::ranges::for_each(spec.attributes, check_netcdf_attribute);
      std::ranges::for_each(spec.global_attributes, check_netcdf_attribute);
    });
  }
  check(file.name.place, "", [&] { netcdf_schema(file.layout); });
}

void check_netcdf_output_if_new(const Program& program, const OutputFile& file) {
  try {
    check_netcdf_output(program, file);
  } catch (const Error&) {
    if (!is_plain_hdf5_output(file.path) && !is_plain_hdf5_output(partial_path(file.path))) throw;
  }
}

}  // namespace ferry::detail

// An output in the terms of netCDF's data model, and what that model cannot hold. It touches no file.
#pragma once

#include "formats/output.hpp"

namespace ferry::detail {

struct NetcdfDim {
  std::string name;
  Index length = 0;
  bool is_unlimited = false;
  bool is_unnamed = false;  ///< Whether the job has no name for it.
};

struct NetcdfVariable {
  std::string path;       ///< Of its HDF5 dataset.
  std::vector<int> dims;  ///< Their numbers in the schema.
  Attributes attributes;
  std::optional<DType> type;           ///< None for text.
  std::optional<std::size_t> dataset;  ///< Its number in the layout, if the job computes it.
  Coordinates values;                  ///< If not.
};

struct NetcdfSchema {
  std::vector<NetcdfDim> dims;
  std::vector<NetcdfVariable> variables;  ///< The layout's datasets, in their order, and then the others.
  Attributes attributes;
};

/// Throws if netCDF cannot hold the layout. Attributes that it cannot hold are adapted or left out.
NetcdfSchema netcdf_schema(const OutputLayout& layout);

/// Throws, with the remedy, for its type, its name or its compression.
void check_netcdf_variable(const OutputDataset& dataset);
/// Throws for one that `netcdf_schema` would rename or leave out.
void check_netcdf_attribute(const Attribute& attribute);

/// netCDF has no fixed dim of length 0.
bool is_unlimited(const OutputDataset& dataset, std::size_t axis);

/// What stands where nothing has been written. Bytes have none unless they say so, or netCDF4 would mask their 255.
std::optional<Element> netcdf_fill(DType type, const Attributes& attributes);

}  // namespace ferry::detail

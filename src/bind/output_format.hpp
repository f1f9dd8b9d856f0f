// What a program's outputs are stored as.
#pragma once

#include "formats/format.hpp"
#include "program/program.hpp"

namespace ferry::detail {

inline OutputDataset dataset_of(const Program& program, const Array& array) {
  OutputDataset dataset{
      array.spec.dataset.value, array.stored_info(), array.spec.compression, {}, array.spec.attributes};
  for (std::size_t i = 0; i < array.rank(); ++i) {
    const Dim& dim = program.dims[array.dims[i]];
    dataset.dims.push_back(dim.is_named() ? dim.name : "");
  }
  return dataset;
}

}  // namespace ferry::detail

#include "formats/hdf5/auxiliaries.hpp"

#include <set>

#include "core/grid.hpp"
#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/spaces.hpp"
#include "formats/hdf5/types.hpp"

namespace ferry::detail {

std::vector<const Auxiliary*> placed_auxiliaries(const OutputLayout& layout) {
  std::set<std::string> taken;
  std::set<std::string> dims;
  for (const OutputDataset& dataset : layout.datasets) {
    taken.insert(split(dataset.name, "/")[0]);
    dims.insert(dataset.dims.begin(), dataset.dims.end());
  }
  std::vector<const Auxiliary*> placed;
  for (const Auxiliary& auxiliary : layout.auxiliaries) {
    const std::string& name = auxiliary.name;
    const bool is_scale = auxiliary.dims == Strings{name} && !layout.coordinates.contains(name);
    if ((is_scale || !dims.contains(name)) && taken.insert(name).second) placed.push_back(&auxiliary);
  }
  return placed;
}

namespace h5 {

void write_values(NewFile& file, hid_t dataset, const Coordinates& values) {
  constexpr std::string_view kDoing = "write coordinates";
  if (!values.source) {
    std::vector<const char*> pointers;
    for (const std::string& label : values.labels) pointers.push_back(label.c_str());
    if (!pointers.empty())
      check(H5Dwrite(dataset, text_type(), H5S_ALL, H5S_ALL, H5P_DEFAULT, static_cast<const void*>(pointers.data())),
            kDoing);
    return;
  }
  const DatasetInfo& info = values.source->info();
  if (volume(info.shape) == 0) return;
  const Handle type = make_type(info.type);
  const auto at_once = static_cast<Index>(kConversionBytes / size_of(info.type));
  if (volume(info.shape) <= at_once) {
    check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, read_all(*values.source).data()), kDoing);
    return;
  }
  const Grid slabs = Grid::of_slabs(info.shape, at_once, info.chunk);
  const Bytes data(static_cast<std::size_t>(volume(slabs.cell_shape())) * size_of(info.type));
  const Handle space(H5Dget_space(dataset));
  ThreadPool alone(1);  // Another thread would wait for the Lock.
  ChunkCache no_chunks(0);
  file.write_bulk([&] {
    for (Index i = 0; i < slabs.count(); ++i) {
      const Box slab = slabs.clipped_cell(i);
      values.source->read(slab, data.data(), {alone, no_chunks});
      select_box(space, slab);
      check(H5Dwrite(dataset, type, make_space(slab.size), space, H5P_DEFAULT, data.data()), kDoing);
      file.throw_if_failed();
    }
  });
}

Handle create_with_values(NewFile& file, const std::string& name, const Shape& shape, const Coordinates& values) {
  const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_obj_track_times(properties, false));
  const Handle type = values.source ? make_type(values.source->info().type) : text_type();
  Handle dataset(H5Dcreate2(file, name.c_str(), type, make_space(shape), H5P_DEFAULT, properties, H5P_DEFAULT),
                 fmt::format("create the dataset '{}'", name));
  write_values(file, dataset, values);
  for (const Attribute& attribute : values.attributes) write_attribute(dataset, attribute);
  return dataset;
}

}  // namespace h5
}  // namespace ferry::detail

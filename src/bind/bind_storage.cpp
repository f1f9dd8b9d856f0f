// How an output is stored.
#include "bind/bind.hpp"
#include "bind/output_format.hpp"
#include "core/grid.hpp"
#include "formats/hdf5/format.hpp"
#include "program/scope.hpp"

namespace ferry::detail {
namespace {

// The chunks of an input with the same dims, so that one tile suits both; or else about 1 MiB, which is the size of
// libhdf5's chunk cache, as contiguous as can be.
Shape default_chunk(const Program& program, const Array& output) {
  const auto elements = static_cast<Index>((std::size_t{1} << 20U) / size_of(output.stored_type()));
  for (const Array& input : program.arrays) {
    if (!input.stored || input.dims != output.dims || input.stored->chunk.empty()) continue;
    if (const Index count = volume(input.stored->chunk); count >= elements / 16 && count <= 16 * elements)
      return input.stored->chunk;
  }
  return Grid::of_slabs(output.shape, elements).cell_shape();
}

}  // namespace

void bind_storage(const Program& program, Array& output) {
  const ArraySpec& spec = output.spec;
  if (spec.is_output_in_memory()) return;
  if (spec.chunks && spec.chunks->value.size() != output.rank()) {
    refuse(spec.chunks->place, "'{}' has {}, so 'chunks' needs as many lengths", output.shown_name(),
           counted(static_cast<Index>(output.rank()), "dim"));
  }
  // HDF5 has no chunks for a scalar or for an empty array.
  if ((spec.chunks || spec.compression.codec != Compression::Codec::kNone) && output.rank() > 0 && output.bytes() > 0) {
    output.chunk = default_chunk(program, output);
    for (std::size_t i = 0; i < output.chunk.size(); ++i) {
      if (spec.chunks && i < output.rank())
        output.chunk[i] = evaluate_count(spec.chunks->value[i], scope_of(program), "a chunk's length", 1);
      output.chunk[i] = i < output.rank() ? std::min(output.chunk[i], output.shape[i]) : output.shape[i];
    }
  }
  const Format& format = format_named_by(spec.file.value);
  if (format.name() != "HDF5" && &format != &netcdf4_format() && !output.record.empty())
    refuse(spec.file.place, "'{}' holds records, which only HDF5 can", output.shown_name());
  if (format.is_for_images() && spec.chunks) refuse(spec.chunks->place, "{} has no 'chunks'", format.name());
  try {
    output.chunk = format.chunk_for(spec.file.value, dataset_of(program, output), default_chunk(program, output));
  } catch (const Error& error) {
    refuse(spec.file.place, "cannot write '{}' to '{}': {}", output.shown_name(), spec.file.value, error.message());
  }
  if (output.stored_info().chunk_bytes() >= std::size_t{1} << 31U) {
    refuse(spec.chunks ? spec.chunks->place : spec.name.place, "{} of '{}' would have {}; keep it below 2 GiB",
           format.is_for_images() ? "an image" : "a chunk", output.shown_name(),
           format_bytes(output.stored_info().chunk_bytes()));
  }
}

}  // namespace ferry::detail

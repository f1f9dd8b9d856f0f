#include "formats/hdf5/chunk_index.hpp"

#include "formats/hdf5/file_driver.hpp"

namespace ferry::detail::h5 {
namespace {

struct DriverFile : H5FD_t {
  ChunkIndex::State* state;
};

ChunkIndex::State& state_of(const H5FD_t* file) { return *static_cast<const DriverFile*>(file)->state; }

// The error is kept from libhdf5, which cannot let go of a file whose closing has failed.
template <class Body>
herr_t on_file(H5FD_t* file, Body body) {
  ChunkIndex::State& state = state_of(file);
  try {
    if (!state.error) body(state);
  } catch (const Error&) {
    state.error = std::current_exception();
  }
  return 0;
}

haddr_t allocate_in_place(H5FD_t* file, H5FD_mem_t type, hid_t /*transfer*/, hsize_t size) {
  ChunkIndex::State& state = state_of(file);
  state.allocated = std::max(state.allocated, state.end);
  return type == H5FD_MEM_DRAW ? state.chunk_offset : std::exchange(state.allocated, state.allocated + size);
}

// It claims no features, so libhdf5 neither pools allocations nor buffers writes: each reaches the driver as it is.
Handle register_driver() {
  H5FD_class_t driver = driver_class("ferry_chunk_index", 70);
  driver.fapl_size = sizeof(ChunkIndex::State*);
  driver.open = [](const char*, unsigned, hid_t access, haddr_t) -> H5FD_t* {
    return new DriverFile{{}, *static_cast<ChunkIndex::State* const*>(H5Pget_driver_info(access))};
  };
  driver.close = [](H5FD_t* file) { return delete static_cast<DriverFile*>(file), 0; };
  driver.alloc = allocate_in_place;
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return state_of(file).allocated; };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) { return state_of(file).allocated = end, 0; };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) {
    return std::max(state_of(file).end, state_of(file).allocated);
  };
  driver.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t offset, std::size_t bytes, void* to) {
    on_file(file, [&](const ChunkIndex::State& state) { state.file.read(to, bytes, offset); });
    return state_of(file).error ? -1 : 0;
  };
  driver.write = [](H5FD_t* file, H5FD_mem_t type, hid_t, haddr_t offset, std::size_t bytes, const void* from) {
    return on_file(file, [&](const ChunkIndex::State& state) {
      if (type != H5FD_MEM_DRAW) return state.file.write(from, bytes, offset);
      if (offset != state.chunk_offset || bytes != state.chunk_bytes)
        fail("cannot write '{}': libhdf5 put a chunk at another place than it was given", state.file.path().string());
    });
  };
  driver.truncate = [](H5FD_t* file, hid_t, hbool_t) {
    return on_file(file,
                   [](const ChunkIndex::State& state) { state.file.truncate(std::max(state.end, state.allocated)); });
  };
  return Handle(H5FDregister(&driver));
}

}  // namespace

ChunkIndex::ChunkIndex(const File& file, std::size_t end)
    : state_{file, end}, doing_(fmt::format("write '{}'", file.path().string())), driver_(register_driver()) {
  const Handle access = access_properties();
  const State* state = &state_;
  check(H5Pset_driver(access, driver_, static_cast<const void*>(&state)));
  file_ = Handle(H5Fopen(file.path().c_str(), H5F_ACC_RDWR, access), doing_);
}

Handle ChunkIndex::open(const std::string& dataset) const {
  return Handle(H5Dopen2(file_, dataset.c_str(), H5P_DEFAULT), doing_);
}

void ChunkIndex::add(hid_t dataset, const Shape& corner, std::size_t offset, std::size_t bytes) {
  state_.chunk_offset = offset;
  state_.chunk_bytes = bytes;
  if (unread_.size() < bytes) unread_ = Bytes(bytes);
  const herr_t result = H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, to_sizes(corner).data(), bytes, unread_.data());
  if (state_.error) std::rethrow_exception(state_.error);
  check(result, doing_);
}

void ChunkIndex::close() {
  file_.close(doing_);
  if (state_.error) std::rethrow_exception(state_.error);
}

}  // namespace ferry::detail::h5

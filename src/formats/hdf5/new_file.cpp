#include "formats/hdf5/new_file.hpp"

#include <fcntl.h>

#include "formats/hdf5/file_driver.hpp"

namespace ferry::detail::h5 {
namespace {

struct CreatedFile : H5FD_t {
  NewFile::State* state;
};

NewFile::State& created(const H5FD_t* file) { return *static_cast<const CreatedFile*>(file)->state; }

herr_t keep_error(H5FD_t* file, const std::function<void(NewFile::State&)>& body) {
  try {
    if (!created(file).error) body(created(file));
  } catch (const Error&) {
    created(file).error = std::current_exception();
  }
  return 0;
}

// It lays a file out as libhdf5's own driver does.
hid_t register_creating_driver() {
  H5FD_class_t driver = driver_class("ferry_creating", 72);
  driver.fapl_size = sizeof(NewFile::State*);
  driver.open = [](const char*, unsigned, hid_t access, haddr_t) -> H5FD_t* {
    return new CreatedFile{{}, *static_cast<NewFile::State* const*>(H5Pget_driver_info(access))};
  };
  driver.close = [](H5FD_t* file) { return delete static_cast<CreatedFile*>(file), 0; };
  driver.query = [](const H5FD_t*, unsigned long* features) {
    return *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA, 0;
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return created(file).allocated; };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) { return created(file).allocated = end, 0; };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) { return created(file).end; };
  driver.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t offset, std::size_t bytes, void* to) {
    std::fill_n(static_cast<std::byte*>(to), bytes, std::byte{});
    return keep_error(file, [&](const NewFile::State& state) {
      state.file.read(to, std::min<haddr_t>(bytes, state.end - std::min(state.end, offset)), offset);
    });
  };
  driver.write = [](H5FD_t* file, H5FD_mem_t type, hid_t, haddr_t offset, std::size_t bytes, const void* from) {
    return keep_error(file, [&](NewFile::State& state) {
      state.file.write(from, bytes, offset);
      state.end = std::max<haddr_t>(state.end, offset + bytes);
      // A slab that cuts rows short is written in many small runs, which are not worth noting.
      if (state.is_in_bulk && type == H5FD_MEM_DRAW && bytes >= 1024)
        state.bulk[offset] = std::max(state.bulk[offset], bytes);
    });
  };
  driver.truncate = [](H5FD_t* file, hid_t, hbool_t) {
    return keep_error(file, [](NewFile::State& state) { state.file.truncate(state.end = state.allocated); });
  };
  std::ranges::copy(std::initializer_list<H5FD_mem_t> H5FD_FLMAP_DICHOTOMY, driver.fl_map);
  return check(H5FDregister(&driver));
}

}  // namespace

NewFile::NewFile(const fs::path& path, hid_t access, Mode mode, hid_t creation)
    : state_{File(path, O_RDWR | (mode == Mode::kCreate ? O_CREAT | O_EXCL : 0))} {
  state_.end = state_.file.size();
  static const hid_t driver = register_creating_driver();
  const State* state = &state_;
  check(H5Pset_driver(access, driver, static_cast<const void*>(&state)));
  id_ = Handle(mode == Mode::kCreate ? H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access)
                                     : H5Fopen(path.c_str(), H5F_ACC_RDWR, access),
               fmt::format("write '{}'", path.string()));
}

void NewFile::throw_if_failed() const {
  if (state_.error) std::rethrow_exception(state_.error);
}

void NewFile::flush() {
  const herr_t result = H5Fflush(id_, H5F_SCOPE_LOCAL);
  throw_if_failed();
  check(result, fmt::format("write '{}'", state_.file.path().string()));
}

void NewFile::close() {
  id_.close(fmt::format("write '{}'", state_.file.path().string()));
  throw_if_failed();
}

// libhdf5 passes its heaps to a driver as raw data too, so none may be waiting to be written.
void NewFile::write_bulk(const std::function<void()>& write) {
  flush();
  state_.is_in_bulk = true;
  write();
  flush();
  state_.is_in_bulk = false;
}

std::shared_ptr<void> pause_plugins() {
  unsigned plugins = 0;
  check(H5PLget_loading_state(&plugins));
  check(H5PLset_loading_state(0));
  return {nullptr, [plugins](void*) { H5PLset_loading_state(plugins); }};
}

}  // namespace ferry::detail::h5

#include "pipeline/view_maker.hpp"

#include "core/checked.hpp"
#include "core/grid.hpp"
#include "io/nonzero.hpp"
#include "plan/view_boxes.hpp"
#include "session/box_kernels.hpp"

namespace ferry::detail {
namespace {

/// A launch of pick_elements.cuh, as its layout is put together.
class Picking {
 public:
  /// `box` of the view goes to the buffer that holds `to_box`, from the one that holds `from_box` of the base.
  Picking(const Box& box, const Box& to_box, const Box& from_box, DType type)
      : box_(box),
        from_box_(from_box),
        to_strides_(strides_of(to_box)),
        from_strides_(strides_of(from_box)),
        axes_(box.size.size()) {
    layout_.count = volume(box.size);
    layout_.to_at = offset_in(to_box, box.start);
    layout_.element_bytes = static_cast<int>(size_of(type));
    layout_.boundary = -1;
    for (std::size_t i = 0; i < axes_.size(); ++i) axes_[i] = {box.size[i], to_strides_[i], 0, 0};
  }

  /// The view's `axis` is the base's `own`.
  void keep(std::size_t axis, std::size_t own) {
    axes_[axis].from_stride = from_strides_[own];
    layout_.from_at += (box_.start[axis] - from_box_.start[own]) * from_strides_[own];
  }
  void move_position(std::size_t axis, Index stride) { axes_[axis].position_stride = stride; }
  /// The fastest comes first.
  void pick(std::size_t own, Index size) { layout_.picked[layout_.picked_rank++] = {size, from_strides_[own]}; }
  void resolve(Index position, Index first, Boundary boundary) {
    layout_.position_at = position;
    layout_.first = first;
    layout_.boundary = static_cast<int>(boundary);
  }

  void launch(Stream& stream, const Kernel& kernel, std::byte* to, const std::byte* from, const std::byte* places) {
    for (std::size_t i = axes_.size(); i-- > 0;) {
      if (axes_[i].length > 1) layout_.axes[layout_.rank++] = axes_[i];
    }
    launch_with(stream, kernel, over_elements(layout_.count), to, from, places, layout_);
  }

 private:
  const Box& box_;
  const Box& from_box_;
  Shape to_strides_;
  Shape from_strides_;
  std::vector<fx::PickLayout::Axis> axes_;
  fx::PickLayout layout_{};
};

}  // namespace

ViewMaker::ViewMaker(const Pass& pass, const LoadedProgram& loaded)
    : pass_(pass), program_(loaded.program()), loaded_(loaded), windows_(pass.view_windows) {}

const Kernel& ViewMaker::kernel(const std::string& name, int pointers, const std::string& layout,
                                std::size_t layout_bytes) {
  std::shared_ptr<const Kernel>& kernel = kernels_[name];
  if (!kernel)
    kernel = load_box_kernel({.file = name, .pointers = pointers, .layout = layout, .layout_bytes = layout_bytes},
                             loaded_.device(), loaded_.kernel_cache());
  return *kernel;
}

void ViewMaker::load(ArrayId id, const Box& box, const Target& to, const Reading& reading, std::size_t depth) {
  const auto made = pass_.card_views.find(id);
  if (made == pass_.card_views.end()) {
    reading.statistics.bytes_read[id] += box.count() * size_of(program_.arrays[id].type);
    return reading.bus.upload(*reading.contents[id], box, to.data, to.box, reading.context, reading.label);
  }
  if (box.empty()) return;
  if (depth < windows_.size() && !windows_[depth]) windows_[depth] = loaded_.device().allocate(pass_.view_window_bytes);
  const Array& array = program_.arrays[id];
  const View& view = checked(array.view);
  const CardView::Way way = made->second.way;
  if (view.as<View::Strided>() != nullptr) return make_strided(array, way, box, to, reading, depth);
  if (view.as<View::Nonzero>() != nullptr) return list_places(array, box, to, reading, depth);
  if (view.as<View::Partitioned>() != nullptr) return deal_runs(array, box, to, reading);
  way == CardView::Way::kRows ? gather_rows(array, box, to, reading, depth)
                              : gather_elements(array, box, to, reading, depth);
}

void ViewMaker::make_strided(const Array& array, CardView::Way way, const Box& box, const Target& to,
                             const Reading& reading, std::size_t depth) {
  const View& view = checked(array.view);
  const auto& form = std::get<View::Strided>(view.form);
  const Array& base = program_.arrays[view.bases[0]];
  const std::size_t axes = strided_axes(array, base);
  const auto pick = [&](const Box& part, const std::byte* from, const Box& window) {
    Picking picking(part, to.box, window, array.type);
    for (std::size_t own = 0; own < base.shape.size(); ++own) {
      if (own != form.axis) picking.keep(own < form.axis ? own : own + axes - 1, own);
    }
    Index position = form.start;
    Index stride = form.step;
    for (std::size_t i = form.axis + axes; i-- > form.axis; stride *= array.shape[i]) {
      picking.move_position(i, stride);
      position += part.start[i] * stride;
    }
    picking.pick(form.axis, base.shape[form.axis]);
    picking.resolve(position, window.start[form.axis], form.boundary);
    picking.launch(reading.bus.stream(), kernel("pick_elements", 3, "PickLayout", sizeof(fx::PickLayout)), to.data,
                   from, from);
  };
  if (way == CardView::Way::kWhole) return pick(box, reading.shared(view.bases[0]), Box::whole(base.shape));
  std::byte* const data = windows_.at(depth).get();
  for_each_window(array, base, box, pass_.view_window_bytes, [&](const Box& part, const Box& window) {
    for_each_piece(base, window, [&](const Box& piece, const Box& moved) {
      load(view.bases[0], piece, {data, moved}, reading, depth + 1);
    });
    reading.bus.check_uploads();
    pick(part, data, window);
  });
}

void ViewMaker::gather_elements(const Array& array, const Box& box, const Target& to, const Reading& reading,
                                std::size_t depth) {
  const View& view = checked(array.view);
  const std::vector<std::size_t>& picked = std::get<View::Gathered>(view.form).axes;
  const Array& base = program_.arrays[view.bases[0]];
  const Array& places = program_.arrays[view.bases[1]];
  const Box whole = Box::whole(base.shape);
  const Box wanted = places_of(array, places, box);
  std::byte* const data = windows_.at(depth).get();
  const Grid batches = Grid::of_slabs(wanted.size, static_cast<Index>(pass_.view_window_bytes / sizeof(Index)));
  for (Index number = 0; number < batches.count(); ++number) {
    Box batch = batches.clipped_cell(number);
    Box part = box;
    for (std::size_t i = 0; i < batch.size.size(); ++i) {
      part.start[picked.front() + i] = batch.start[i] += wanted.start[i];
      part.size[picked.front() + i] = batch.size[i];
    }
    load(view.bases[1], batch, {data, batch}, reading, depth + 1);
    reading.bus.check_uploads();

    Picking picking(part, to.box, whole, array.type);
    const Shape strides = strides_of(batch);
    for (std::size_t own = 0, axis = 0; own < base.shape.size(); ++own) {
      for (std::size_t i = 0; own == picked.front() && i < strides.size(); ++i)
        picking.move_position(axis++, strides[i]);
      if (std::ranges::count(picked, own) == 0) picking.keep(axis++, own);
    }
    for (std::size_t i = picked.size(); i-- > 0;) picking.pick(picked[i], base.shape[picked[i]]);
    picking.launch(reading.bus.stream(), kernel("pick_elements", 3, "PickLayout", sizeof(fx::PickLayout)), to.data,
                   reading.shared(view.bases[0]), data);
  }
}

// The host reads the few places. Rows that follow each other are loaded together.
void ViewMaker::gather_rows(const Array& array, const Box& box, const Target& to, const Reading& reading,
                            std::size_t depth) {
  const View& view = checked(array.view);
  const std::size_t axis = std::get<View::Gathered>(view.form).axes[0];
  const Array& places = program_.arrays[view.bases[1]];
  const Box wanted = places_of(array, places, box);
  Shape indices(wanted.count());
  reading.contents[view.bases[1]]->read(wanted, reinterpret_cast<std::byte*>(indices.data()), reading.context);
  Box rows = row_of(array, places, box);
  Box held = places.shape.empty() ? row_of(array, places, to.box) : to.box;
  const Index before = places.shape.empty() ? 0 : box.start[axis] - to.box.start[axis];
  for (Index first = 0, end = 1; first < std::ssize(indices); first = end++) {
    while (end < std::ssize(indices) && indices[end] == indices[end - 1] + 1) ++end;
    rows.start[axis] = indices[first];
    rows.size[axis] = end - first;
    held.start[axis] = indices[first] - first - before;
    load(view.bases[0], rows, {to.data, held}, reading, depth);
  }
}

// A window takes several slabs of the mask, which follow each other in it as they do in the mask.
void ViewMaker::list_places(const Array& array, const Box& box, const Target& to, const Reading& reading,
                            std::size_t depth) {
  const View& view = checked(array.view);
  const Shape& starts = *std::get<View::Nonzero>(view.form).starts;
  const Box whole = Box::whole(program_.arrays[view.bases[0]].shape);
  const Grid slabs = slabs_of_mask(whole.size);
  const Grid windows = Grid::of_slabs(whole.size, static_cast<Index>(pass_.view_window_bytes), slabs.cell_shape());
  const Index end = box.start[0] + box.size[0];
  std::byte* const data = windows_.at(depth).get();
  std::byte* const places = to.data + ((box.start[0] - to.box.start[0]) * Index{sizeof(Index)});
  for (Index slab = std::ranges::upper_bound(starts, box.start[0]) - starts.begin() - 1; starts[slab] < end;) {
    if (starts[slab] == starts[slab + 1]) {
      ++slab;
      continue;
    }
    const Box window = windows.clipped_cell(windows.touching(slabs.clipped_cell(slab)).front());
    std::vector<fx::PlacesLayout::Slab> listed;
    Box needed = slabs.clipped_cell(slab);
    for (; starts[slab] < end; ++slab) {
      const Box cell = slabs.clipped_cell(slab);
      if (intersect(cell, window).empty()) break;
      if (starts[slab] == starts[slab + 1]) continue;
      needed = enclose(needed, cell);
      listed.push_back({offset_in(window, cell.start), volume(cell.size), starts[slab] - box.start[0]});
    }
    load(view.bases[0], needed, {data, window}, reading, depth + 1);
    reading.bus.check_uploads();
    fx::PlacesLayout layout{offset_in(whole, window.start), box.size[0], {}};
    for (std::span left(listed); !left.empty();) {
      const std::size_t count = std::min<std::size_t>(left.size(), fx::PlacesLayout::kMaxSlabs);
      std::ranges::copy(left.first(count), layout.slabs);
      launch_with(reading.bus.stream(), kernel("list_places", 2, "PlacesLayout", sizeof layout),
                  {{static_cast<Index>(count), 1, 1}, true, Dim3{fx::PlacesLayout::kThreads, 1, 1}}, places, data,
                  layout);
      left = left.subspan(count);
    }
  }
}

// Only steps read such a view, so its box is whole blocks and has a buffer of its own.
void ViewMaker::deal_runs(const Array& array, const Box& box, const Target& to, const Reading& reading) {
  constexpr Index kPiece = 1 << 14;  // Finding its ends takes about as long as copying it does.
  const View& view = checked(array.view);
  const auto [run, fan, block] = std::get<View::Partitioned>(view.form);
  const Index end = box.start.back() + box.size.back();
  if (to.box != box || box.start.back() % block != 0 || (end % block != 0 && end != array.shape.back()))
    fail("a sort's blocks cannot be cut");
  const Box whole = Box::whole(array.shape);
  fx::DealLayout layout{.from_at = offset_in(whole, box.start) - box.start.back(),
                        .line_length = array.shape.back(),
                        .first = box.start.back(),
                        .length = box.size.back(),
                        .run = run,
                        .fan = fan,
                        .block = block,
                        .piece = kPiece,
                        .key_bytes = static_cast<int>(size_of(program_.arrays[view.bases[0]].type)),
                        .item_bytes = static_cast<int>(size_of(array.type))};
  const Shape strides = strides_of(whole);
  for (std::size_t i = box.size.size() - 1; i-- > 0;) layout.axes[layout.rank++] = {box.size[i], strides[i]};
  const Index pieces = volume(box.size) / box.size.back() * ceil_div(box.size.back(), block) * ceil_div(block, kPiece);
  launch_with(reading.bus.stream(), kernel("deal_runs", 3, "DealLayout", sizeof layout),
              {{pieces, 1, 1}, true, Dim3{fx::DealLayout::kThreads, 1, 1}}, to.data, reading.shared(view.bases[0]),
              reading.shared(view.bases[1]), layout);
}

}  // namespace ferry::detail

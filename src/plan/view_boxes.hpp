// Which boxes of its base a card needs for a box of a view. The engine goes by this, and so does the prediction of its
// traffic.
#pragma once

#include "plan/plan.hpp"

namespace ferry::detail {

/// The axes of a strided view that stand for its base's one.
inline std::size_t strided_axes(const Array& view, const Array& base) {
  return view.shape.size() + 1 - base.shape.size();
}

/// The box of the base around all that `box` of a strided view shows. If the view wraps, it may go on beyond the base's
/// end.
Box window_of(const Array& view, const Array& base, const Box& box);

/// Cuts `box` of a strided view into parts whose windows have at most `most_bytes`.
void for_each_window(const Array& view, const Array& base, const Box& box, std::size_t most_bytes,
                     const std::function<void(const Box& part, const Box& window)>& visit);

/// The one or two boxes of the base that make up a window. Each comes with the window, moved to where that box is.
void for_each_piece(const Array& base, const Box& window,
                    const std::function<void(const Box& piece, const Box& window)>& visit);

/// The arrays that the bus is asked for when `pass` loads `box` of an array, with a box of each. Those are the array
/// itself unless the card makes it. Where the data decides, a box has the right size but not the right place. A
/// mask whose places are listed is on the cards, and is left out.
void for_each_box_behind(const Program& program, const Pass& pass, ArrayId id, const Box& box,
                         const std::function<void(ArrayId, const Box&)>& visit);

/// The part of a gathered view's places that `box` of it needs.
Box places_of(const Array& view, const Array& places, const Box& box);
/// What one place takes of the base for `box` of a gathered view, if that place is 0.
Box row_of(const Array& view, const Array& places, const Box& box);

}  // namespace ferry::detail

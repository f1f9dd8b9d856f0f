// A Source taken apart into the values that are stored, and what is done to each of them.
#pragma once

#include <map>

#include "io/conversion.hpp"
#include "io/source.hpp"

namespace ferry::detail {

/// A box of a Source whose elements are all stored and converted alike.
struct StoredPart {
  Box box;
  Conversion conversion;
};

/// It borrows the Source that it is of.
struct StoredForm {
  /// For each stored type, an array of the Source's shape. It has the stored values wherever they have that type.
  std::map<DType, SourcePtr> values;
  /// All that are in use. Joined files may each have their own.
  std::vector<Conversion> conversions;
  /// Divides a box that is not empty. It is needed only if there are several conversions.
  std::function<std::vector<StoredPart>(const Box&)> divide;

  [[nodiscard]] std::vector<StoredPart> parts_of(const Box& box) const;
};

/// Its own, or else that of a Source which is what is stored.
StoredForm stored_form_of(const SourcePtr& source);
/// The same for a box.
std::vector<StoredPart> stored_parts(const Source& source, const Box& box);

/// Of `converted`, which does `conversion` to the elements of `source`. Without one, only the host can make it.
std::unique_ptr<StoredForm> form_after(const Source& converted, const SourcePtr& source,
                                       const std::optional<Conversion>& conversion);
/// Of a Source that `rearrange` makes of `source`, by moving its elements. Null if that has no form, or if it has
/// several conversions and there is no `divide`.
std::unique_ptr<StoredForm> form_through(const Source& source,
                                         const std::function<SourcePtr(const SourcePtr&)>& rearrange,
                                         decltype(StoredForm::divide) divide = {});

/// `source.info()`, with its `stored_element_bytes`.
DatasetInfo info_for_planning(const Source& source);

}  // namespace ferry::detail

// Makes calls. Each gets its type from the rules of its operations.
#pragma once

#include "lazy/node.hpp"

namespace ferry::detail::lazy {

/// An operand, and for each of its axes the call's.
using LinedUp = std::pair<NodePtr, Axes>;

/// Its rules are asked only if it has no `type`.
std::shared_ptr<Call> call(FormPtr form, Shape shape, const std::vector<LinedUp>& operands, Axes whole = {},
                           std::optional<DType> type = {});

/// Refuses operands that do not broadcast.
Shape common_shape(const Nodes& operands, std::string_view function);
/// Of operands that broadcast.
NodePtr elementwise(const FormPtr& form, Nodes operands);

/// Windows of `lengths`, which become the last axes.
NodePtr windows(const NodePtr& node, const Axes& along, const Shape& lengths);

/// An operand's axes, when the result has `first` of its own and then those that are not `removed`.
Axes axes_without(int rank, const Axes& removed, int first = 0);
/// Over no axes, each element is reduced alone.
std::shared_ptr<Call> reduction(const std::string& operation, NodePtr node, Axes removed, const Forms& keywords = {});
/// A reduction of each of some windows as a moving one, which never stores them. Any other stays as it is.
NodePtr moving(const Call& reduced);
/// The reduction `like` of `node`, by groups, which come first. `labels` lie along `axis`, and -1 is in no group.
NodePtr grouped(const Call& like, const NodePtr& node, int axis, const NodePtr& labels, Index groups);

}  // namespace ferry::detail::lazy

// What a lazy array of Python, or an Expression of the library, is made of. Axes line up by position, as NumPy's do.
#pragma once

#include <span>

#include "core/box.hpp"
#include "core/text.hpp"
#include "lazy/form.hpp"

namespace ferry::detail::lazy {

/// In place of an axis, where one of length 1 broadcasts.
inline constexpr int kNoAxis = -1;
using Axes = std::vector<int>;

struct Node;
using NodePtr = std::shared_ptr<const Node>;
using Nodes = std::vector<NodePtr>;

/// A typed value that has not been computed. Nodes never change, so arrays and threads share them.
struct Node : std::enable_shared_from_this<Node> {
  Node(Shape lengths, DType element_type, Strings names, Nodes inputs)
      : shape(std::move(lengths)), type(element_type), hints(std::move(names)), operands(std::move(inputs)) {}
  Node(const Node&) = default;
  Node& operator=(const Node&) = delete;
  /// It frees a chain of any length without recursion.
  virtual ~Node();

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  /// Null if it is another kind of node.
  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return typeid(*this) == typeid(Kind) ? static_cast<const Kind*>(this) : nullptr;
  }

  Shape shape;
  DType type;
  Strings hints;  ///< What a job should call each axis, or nothing.
  Nodes operands;
};

/// An array in a file or in memory. Only the front end knows where.
struct Input final : Node {
  using Node::Node;

  std::string name;                   ///< What a job should call it.
  bool takes_slices = true;           ///< If not, it is read whole, and its parts are taken from that.
  std::string identity;               ///< Inputs with the same one are one input, unless it is empty.
  std::shared_ptr<const void> place;  ///< The front end's.
};

struct Constant final : Node {
  using Node::Node;

  Number real;
  double imaginary = 0;
  bool is_weak = false;  ///< Whether it takes the type of the array that it meets, as a Python number does.
};

/// The positions `start + step * i`, where `i` runs along `axis`. Without an axis it is `start` alone.
struct Pick {
  int axis = kNoAxis;
  Index start = 0;
  Index step = 1;

  /// For a view of its view, which has `picks`.
  [[nodiscard]] Pick through(std::span<const Pick> picks) const;
  bool operator==(const Pick&) const = default;
};

/// Slices, transposes and broadcasts of its operand, which is no view.
struct View final : Node {
  using Node::Node;

  std::vector<Pick> picks;  ///< For each axis of the operand.
};

/// Operations of the registry. Its axes are numbered: the result's first, and then those that it removes.
struct Call final : Node {
  enum class Role {
    kOther,
    kElementwise,
    kReduction,  ///< Of its first operand.
    kReshape,
    kWindows,  ///< NumPy's `sliding_window_view`.
  };

  using Node::Node;

  FormPtr form;
  std::vector<Axes> axes;  ///< For each axis of each operand, the call's.
  Axes whole;              ///< The axes of the result of which no part can be computed alone.
  Role role = Role::kOther;
  Axes along;       ///< Of windows: the operand's axes that they slide along.
  int results = 1;  ///< With several, its shape has the axes of them all, and only calls of Form::kResult use it.
};

/// Its first operand, longer along one axis. A second is the value in the mode `constant`.
struct Padded final : Node {
  using Node::Node;

  int axis = 0;
  Index before = 0;
  std::string mode;
};

/// Its operands, one after the other along an axis.
struct Joined final : Node {
  using Node::Node;

  int axis = 0;
};

/// `count` positions: `start`, `start + step` and so on.
struct Positions {
  Index start = 0;
  Index step = 1;
  Index count = 0;

  [[nodiscard]] Index last() const { return start + (step * (count - 1)); }
  [[nodiscard]] Index lowest() const { return std::min(start, last()); }
  [[nodiscard]] Index highest() const { return std::max(start, last()); }
  [[nodiscard]] bool contains(Index at) const { return at >= lowest() && at <= highest() && (at - start) % step == 0; }
};

/// A write to a slice: `base`, with `value` at the rising positions `regions`.
struct Assigned final : Node {
  using Node::Node;

  std::vector<Positions> regions;

  [[nodiscard]] const Node& base() const { return *operands[0]; }
  [[nodiscard]] const Node& value() const { return *operands[1]; }
  /// The same as a choice between the two, for parts that have some of both.
  [[nodiscard]] const Node& merged() const { return *operands[2]; }
};

NodePtr constant(DType type, const Number& real, double imaginary, bool is_weak);
/// A view of a view is one view, and one that changes nothing is its base.
NodePtr view(NodePtr base, Shape shape, std::vector<Pick> picks);
/// The axes of an operand that broadcasts to `shape`, which starts at the axis `first`.
Axes lined_up(const Shape& own, const Shape& shape, int first = 0);
/// NumPy's. Nothing if they do not broadcast.
std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b);
/// The node without axes that holds its one value, or null if it has others.
NodePtr uniform(const NodePtr& node);
/// `root` and all that it is made from, each once and after its operands.
Nodes in_order(const NodePtr& root);

}  // namespace ferry::detail::lazy

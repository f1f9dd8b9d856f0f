// What every front end builds and the planner takes: dims, typed arrays, and steps with their accesses.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/boundary.hpp"
#include "core/coordinates.hpp"
#include "core/correction.hpp"
#include "core/dataset_info.hpp"
#include "core/narrowing.hpp"
#include "job/job.hpp"
#include "program/region.hpp"
#include "program/segment.hpp"
#include "program/step.hpp"

namespace ferry::detail {

class Source;

inline constexpr std::size_t kMaxArrayDims = 32;

/// An array that is never stored. Its parts are made, as they are read, from any parts of other arrays.
struct View {
  using Sources = std::vector<std::shared_ptr<const Source>>;

  // What `open` does, for the views that a GPU can make too.
  /// The base at `start + step * i` along an axis. `i` counts through the none, one or two axes that take its place.
  struct Strided {
    std::size_t axis = 0;
    Index start = 0;
    Index step = 0;
    Boundary boundary = Boundary::kEdge;
  };
  /// The first base at the places in the second, as in io/gathering.hpp.
  struct Gathered {
    std::vector<std::size_t> axes;
  };
  /// The second base, moved by the keys in the first, as in io/partition.hpp.
  struct Partitioned {
    Index run = 1;
    Index fan = 2;
    Index block = 1;
  };
  /// The places where the base holds, as in io/nonzero.hpp.
  struct Nonzero {
    std::shared_ptr<const Shape> starts;  ///< Null with a trial length.
  };
  using Form = std::variant<std::monostate, Strided, Gathered, Partitioned, Nonzero>;

  std::vector<ArrayId> bases;
  /// Takes the contents of the bases. It must not read them yet.
  std::function<std::shared_ptr<const Source>(const Sources&)> open;
  Form form;

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&form);
  }
};

/// What an array without dims means that a step reduces into, and nothing reads. For each tile it gets one of the
/// values that a formula does not allow, or else 0.
struct Check {
  Place place;
  std::function<std::string(const Number&)> complaint;
};

struct Array {
  ArraySpec spec;
  bool is_shaped = true;     ///< False until a compute step has given it the dims or type that the job leaves out.
  bool is_assigned = false;  ///< Whether a compute step has it on its left.
  DType type = DType::kFloat32;
  std::vector<DimId> dims;
  Shape shape;
  /// The order that formulas see, if `dims` is a faster one that nothing else can see.
  std::optional<std::vector<DimId>> formula_dims;
  /// The order that release 0.1 gave them, if that is another. See Correction::kDimOrder.
  std::optional<Dims> order_of_appearance;
  std::string record;                 ///< As in DatasetInfo. Its last dim is then a record's bytes.
  Shape chunk;                        ///< Of an output that is stored in chunks.
  std::optional<DatasetInfo> stored;  ///< The dataset that its first contents come from.
  bool is_recut = false;              ///< Whether a step copies it between its file and the other steps.

  // Of an output that ferry packs. Its steps see `type`.
  std::optional<DType> packed_type;
  Strings checked_limits;  ///< Its attributes whose valid range a user may have meant in other units.

  // The first contents, if they are not its own dataset's.
  std::vector<Element> values;
  std::optional<ArrayId> copy_of;
  Element fill;
  std::optional<View> view;
  Directions directions;  ///< Of what it holds by the step that is being bound.

  /// Of one that a formula needs between its kernels: the array that the formula assigns.
  std::optional<std::string> temporary_of;
  std::optional<Check> check;
  /// Of one that holds a dim's coordinates: that dim, and `values` or a field of its dates, such as `month`.
  std::optional<std::pair<DimId, std::string>> coordinate;

  [[nodiscard]] const std::string& name() const { return spec.name.value; }
  [[nodiscard]] const std::string& shown_name() const { return spec.shown_name(); }
  [[nodiscard]] const std::vector<DimId>& seen_dims() const { return formula_dims ? *formula_dims : dims; }
  [[nodiscard]] bool has(DimId dim) const { return std::find(dims.begin(), dims.end(), dim) != dims.end(); }
  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(volume(shape)) * size_of(type); }
  [[nodiscard]] DatasetInfo info() const { return {shape, type, chunk, 0, false, record}; }
  [[nodiscard]] DType stored_type() const { return packed_type.value_or(type); }
  [[nodiscard]] DatasetInfo stored_info() const { return {shape, stored_type(), chunk, 0, false, record}; }
  /// Its dims, without a record's bytes.
  [[nodiscard]] std::size_t rank() const { return dims.size() - (record.empty() ? 0 : 1); }
  /// How many of `type` make one of its elements.
  [[nodiscard]] Index element_length() const { return record.empty() ? 1 : shape.back(); }
  /// Its part of a region.
  [[nodiscard]] Box box_in(const Region& region) const;
  [[nodiscard]] std::size_t bytes_in(const Region& region) const;
  /// Which values of other types it takes.
  [[nodiscard]] Narrowing narrowing() const;
  /// Of one that has a `check`: throws unless the element is 0.
  void test(const std::byte* element) const;
};

/// The arrays that a view is made from, also through other views. None for any other array.
std::set<ArrayId> arrays_behind(const std::vector<Array>& arrays, ArrayId id);

struct Repeat;
using Statement = std::variant<StepId, Repeat>;

struct Repeat {
  Index count = 0;
  std::vector<Statement> body;
  std::optional<ArrayId> until;  ///< A boolean that ends the loop.
  bool keeps_at_limit = false;   ///< Whether the job goes on if that is false after the last round.
};

/// How `block=` or `by=` has made a dim from one with coordinates.
struct MadeDim {
  std::string from;
  Index block = 0;                       ///< The length of each.
  std::shared_ptr<const Source> groups;  ///< For each index of `from`, its group or -1.
  Strings fields;                        ///< All that the labels depend on, such as `year` and `month` of `from`.
};

struct Program {
  bool has_reordered = false;  ///< Whether some result's dims are not in the order in which they first appear.
  std::string job_path;        ///< Users' code is looked for beside it.
  Strings warnings;
  std::map<std::string, std::string, std::less<>> params;
  std::vector<Dim> dims;
  std::vector<Array> arrays;
  std::vector<ArrayId> unsettled;  ///< Those that wait for their dims to be made, or for an array that they are like.
  std::vector<Step> steps;
  std::vector<Statement> statements;
  std::map<DimId, Located<Index>> tile;  ///< Lengths that the user has fixed.
  Segment segment;
  /// Whether it has trial lengths in place of found ones. It then shows the job's arrays and mistakes, and is not run.
  bool is_outline = false;
  std::map<std::string, Coordinates> coordinates;  ///< Of the dims that formulas have made.
  std::map<std::string, MadeDim> made_dims;        ///< Of some of those.
  std::set<Correction> corrections;                ///< Those that change what its steps give.

  /// What makes names quick to find, and keeps new ones apart.
  struct Names {
    std::unordered_map<std::string, std::size_t> dims;
    std::unordered_map<std::string, std::size_t> arrays;
    std::size_t dim_count = 0;  ///< Those that have been indexed. Later ones are searched in turn.
    std::size_t array_count = 0;
    std::unordered_map<std::string, int> uses;
    std::map<std::pair<std::string, Index>, DimId> hidden_dims;
  };
  Names names;

  /// Lets the next two find all that exist now in constant time. Their names must not change afterwards.
  void index_names();
  [[nodiscard]] std::optional<DimId> find_dim(std::string_view name) const;
  [[nodiscard]] std::optional<ArrayId> find_array(std::string_view name) const;
  /// `words`, or from their second use `words (2)` and so on.
  std::string unused_name(const std::string& words);
  /// See Graph::hidden_dim.
  DimId hidden_dim(Index size, const std::string& what);
  /// These refuse an unknown name, and suggest a known one.
  [[nodiscard]] DimId dim_named(const Name& name) const;
  [[nodiscard]] ArrayId array_named(const Name& name) const;

  [[nodiscard]] Shape shape_of(const Dims& ids) const;
  /// The region as a box along every dim. That is as long as the program, so it is only for samples.
  [[nodiscard]] Box box_of(const Region& region) const;
  [[nodiscard]] Box everything() const { return box_of({}); }
  [[nodiscard]] bool has_trial_length(const Dims& ids) const;
  /// Their sizes, with the largest possible in place of each trial length.
  [[nodiscard]] Shape bounds_of(const Dims& ids) const;
  /// `'z'`, or for a temporary `the sum within 'z'`.
  [[nodiscard]] std::string describe(ArrayId id) const;
  /// `[angle, h]`.
  [[nodiscard]] std::string names_of(const std::vector<DimId>& ids) const;
};

/// Calls `visit` for each step beneath `statements`, in the order written.
void for_each_step(const std::vector<Statement>& statements, const std::function<void(StepId)>& visit);

}  // namespace ferry::detail

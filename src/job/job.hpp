// A job file as the user wrote it, with params substituted. Nothing here has been checked against data or kernels.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <set>
#include "core/attribute.hpp"
#include "core/box.hpp"
#include "core/dataset_info.hpp"
#include "core/dtype.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "core/texture.hpp"
#include "expr/expr.hpp"

namespace ferry::detail {

using Name = Located<std::string>;

/// A map of the job file, in the order written.
template <class T>
using Entries = std::vector<std::pair<Name, T>>;

enum class Role { kInput, kOutput, kScratch };
enum class ReduceOp { kSum, kMin, kMax };

/// An array written out in the job.
struct Values {
  Shape shape;
  std::vector<Located<Number>> numbers;
};

/// The memory of a program that calls ferry, dense and in C order.
struct HostArray {
  Shape shape;
  DType type = DType::kFloat64;
  const std::byte* data = nullptr;

  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(volume(shape)) * size_of(type); }
};

/// By the names of the inputs whose datasets they stand for.
using HostArrays = std::map<std::string, HostArray>;

/// What a value means that equals an output's mark for missing values.
enum class AtMark {
  kFail,  ///< It is a real one, which would be lost.
  kWarn,  ///< It may be either.
  kKeep,  ///< The job has marked it itself.
};

/// A variable of text in an output's file.
struct Labels {
  std::vector<Name> dims;
  Strings values;  ///< In C order.
  Attributes attributes;
};

/// An array that ferry adds beside one of integers of which some may be missing. It has those integers with their marks
/// left in, or else booleans that say which are missing.
struct Companion {
  std::string of;
  bool is_mask = false;

  /// No job can spell it.
  [[nodiscard]] std::string name() const { return of + (is_mask ? " (where it is missing)" : " (as stored integers)"); }
};

struct ArraySpec {
  Name name;
  std::string shown;  ///< The user's words for it, if a program has made up its name.
  Role role = Role::kInput;
  Name file;     ///< Empty for scratch arrays, `values` and arrays in memory.
  Name dataset;  ///< An absolute path in the file.
  std::optional<Located<std::vector<Name>>> dims;
  std::optional<DType> type;
  std::optional<Name> like;
  std::optional<Expr> init;
  std::optional<Values> values;

  // Of an input.
  std::vector<Name> files;  ///< Names or patterns. `file` is the first.
  Entries<Name> slice;
  Entries<std::vector<Name>> sel;  ///< One value, or two ends.
  std::string field;
  std::optional<bool> unpack;
  bool aligns_by_position = false;  ///< Whether its coordinates may differ from other inputs', or between its files.
  std::optional<Name> units;
  std::optional<Name> concat;
  std::optional<Name> stack;
  std::optional<Located<std::vector<Name>>> axes;
  std::optional<HostArray> given;
  std::vector<ArraySpec> alternatives;  ///< What it is if its file lacks the dataset, the most wanted first.
  bool is_unsliced_selector =
      false;  ///< Whether it picks the indices of another input's dim, and keeps them all itself.

  // Of an output.
  Compression compression;
  std::optional<Located<std::vector<Expr>>> chunks;
  Attributes attributes;
  Attributes global_attributes;
  std::optional<Name> attributes_from;
  Entries<Labels> labels;
  std::optional<Located<bool>> pack;                    ///< Whether ferry applies its `scale_factor` and `add_offset`.
  std::optional<Located<std::vector<Name>>> unlimited;  ///< The dims along which its netCDF file can grow.
  bool has_no_mark = false;                             ///< Whether its `_FillValue` is `none`.

  // Of an output, once the inputs are open.
  bool is_packed = false;              ///< Whether ferry packs it. `type` is then the stored one.
  std::optional<DType> unpacked_type;  ///< What its steps then see, unless the one formula that assigns it decides.
  AtMark at_mark = AtMark::kFail;

  /// What plans, reports and errors call it.
  [[nodiscard]] const std::string& shown_name() const { return shown.empty() ? name.value : shown; }
  std::optional<Companion> companion;  ///< If it is one.

  /// Its own, or that of the array whose companion it is.
  [[nodiscard]] const std::string& name_in_job() const { return companion ? companion->of : name.value; }
  [[nodiscard]] bool is_output_in_memory() const { return role == Role::kOutput && file.value.empty(); }
};

/// Where a step's code comes from.
enum class Origin { kSource, kInline, kLibrary, kPython };

struct TuneSpec {
  Place place;
  Entries<Strings> params;  ///< Each one's first value is its default.
  std::vector<Expr> restrictions;
};

/// What only a Python step has. The arrays that take its function's results are the last of its `args`.
struct PythonSpec {
  std::size_t results = 0;
  std::string keywords = "{}";  ///< As JSON.
  bool takes_device_arrays = false;
};

struct KernelSpec {
  std::size_t number = 0;  ///< Among the job's kernel and compute steps, from 1.
  Name kernel;
  Origin origin = Origin::kSource;
  Name code;  ///< A file's name, or for `code:` the text, placed at its first line.
  std::optional<Name> signature;
  Located<std::vector<Expr>> args;
  std::vector<Expr> threads;
  std::vector<Expr> grid;
  std::vector<Expr> block;
  std::optional<Expr> shared;
  std::vector<Name> split;
  Entries<Expr> halo;
  std::vector<Name> wrap;
  Entries<Expr> follow;
  Entries<ReduceOp> reduce;
  std::optional<bool> verify;  ///< Whether a run tests the cut first, if the job says.
  std::optional<std::vector<Name>> writes;
  Entries<std::string> defines;
  Strings flags;
  Entries<Name> constants;  ///< Symbol to array.
  Entries<Sampling> textures;
  std::optional<TuneSpec> tune;
  std::optional<Name> tuned;
  PythonSpec python;
  std::string chosen;  ///< The values that `tune` has been given, in words.
};

struct ComputeSpec {
  std::size_t number = 0;
  Name target;
  Expr value;
  bool is_condition = false;  ///< An `until`, as the last step of its loop. No job can spell its target.
  /// `a, b = f(x)` is one of these for each target, in a row, with one number and equal values.
  std::size_t result = 0;
  std::size_t results = 1;
  /// What plans and errors call the target, if a program has made up its name: the operation that gives it.
  std::string shown;
};

struct RepeatSpec;

/// One entry of a `steps` list: the index of one of the job's kernel steps, a compute step, or a loop.
using StepSpec = std::variant<std::size_t, ComputeSpec, RepeatSpec>;

struct RepeatSpec {
  Expr count;
  std::vector<StepSpec> steps;
  bool keeps_at_limit = false;  ///< Whether the job goes on if `until` does not hold after the last round.
};

/// What `ferry submit` asks of Slurm.
struct Resources {
  std::map<std::string, Name> values;  ///< By key.
  std::vector<Name> modules;
  std::vector<Name> sbatch;
};

struct Job {
  std::string path;
  std::string name;
  std::map<std::string, std::string, std::less<>> params;
  Entries<Expr> sizes;
  std::map<std::string, std::string> shown_dims;  ///< By name. See Dim::shown.
  Entries<Expr> tile;
  std::vector<ArraySpec> arrays;
  std::vector<KernelSpec> kernels;  ///< Every kernel step, in the order written.
  std::size_t step_count = 0;
  std::vector<StepSpec> steps;
  std::vector<Name> into_dims;  ///< Whatever follows an `into=` in its formulas.
  Resources resources;
  std::set<std::string> dims_with_coordinates;  ///< Known once the inputs are open.
  /// The job as JSON, without its resources, after merges and substitution: equal for two files that say the same.
  std::string resolved;

  void note_into_dims(const Expr& formula) {
    for_each_node(formula.root, [&](const ExprNode& keyword) {
      if (keyword.type != ExprNode::Type::kKeyword || keyword.text != "into") return;
      for_each_node(keyword, [&](const ExprNode& node) {
        if (node.type == ExprNode::Type::kName) into_dims.push_back({node.text, formula.place});
      });
    });
  }
};

}  // namespace ferry::detail

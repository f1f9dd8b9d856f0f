#pragma once

#include <functional>
#include <memory>
#include <set>

#include "job/job.hpp"
#include "program/argument.hpp"

namespace ferry::detail {

class Device;
class Routine;
struct Array;

struct UserKernel {
  KernelSpec spec;
};

/// A user's C, C++, Fortran or Python function.
struct HostCall {
  KernelSpec spec;
  bool takes_stream = false;  ///< If so, its arrays are on the GPU.
};

/// A kernel named `compute`, whose parameters are the step's arguments.
struct GeneratedKernel {
  /// `times` threads for `each` so many of a tile's points along `dims`, within limits and rounded up to whole blocks.
  struct Threads {
    Dims dims;
    Index each = 1;
    Index least = 1;
    Index most = 1;
    Index block = 1;
    Index times = 1;

    /// A block for each point along `dims`.
    static Threads blocks_along(Dims dims, Index block) {
      return {.dims = std::move(dims), .least = 0, .most = INT32_MAX * block, .block = block, .times = block};
    }
  };

  std::string code;
  Threads threads;
  bool has_state = false;  ///< Whether it has variables on the device, which two launches must not use at once.
  bool is_cuda = false;    ///< Whether the CPU device too must compile it as CUDA, and not as plain loops.
  Index shared_bytes = 0;  ///< Of dynamic shared memory.
};

/// A call into a numerical library.
struct LibraryCall {
  /// What a GPU's library takes for itself on each stream: so much for each of a tile's elements along `dims`.
  struct Workspace {
    std::size_t least_bytes = 0;
    Dims dims;
    std::size_t element_bytes = 0;
    std::size_t most_bytes = SIZE_MAX;
  };

  /// With `type`, it tells which calls can share a Routine.
  std::string name;
  DType type = DType::kFloat64;
  /// Throws if the library is not installed.
  std::function<std::unique_ptr<Routine>(Device&)> make;
  Workspace workspace;
  /// Whether the library picks its method, and so its rounding, by the lengths that it is given, as BLAS and cuFFT do.
  bool rounds_by_shape = false;
};

/// Changes nothing. Its array is read in its tiles, and stored anew.
struct Copy {};

/// The operations of a step for each of a tile's points along `dims`, in units of an addition. They serve only to
/// estimate a job's time. A step that has none counts by the bytes that it reads and writes.
struct Arithmetic {
  Dims dims;
  double float32 = 0;  ///< Integers count here too.
  double float64 = 0;

  void add(DType type, double operations) {
    (type == DType::kFloat64 || type == DType::kComplex128 ? float64 : float32) += operations;
  }
  static Arithmetic of(Dims dims, DType type, double operations) {
    Arithmetic arithmetic{std::move(dims)};
    arithmetic.add(type, operations);
    return arithmetic;
  }
};

struct Step {
  std::string label;  ///< `step 2 (median3)`.
  Place place;
  std::variant<UserKernel, HostCall, GeneratedKernel, LibraryCall, Copy> action;
  std::vector<Argument> args;
  std::vector<ArrayId> constants;  ///< For a user's `__constant__` variables.

  std::set<DimId> split;         ///< The dims along which it may be cut.
  std::map<DimId, Index> grain;  ///< Tile lengths below which it is inefficient.

  Strings implementations;  ///< Those that it is a part of, as in `sort by radix sort`.

  Arithmetic arithmetic;

  // What `summarise` adds up from the arguments.
  std::map<DimId, Index> halo;  ///< Only those above 0.
  std::vector<Follower> followers;
  std::map<ArrayId, const Reducer*> reduce;
  std::set<ArrayId> tiled;     ///< Arrays of which it sees a tile, to read or to write.
  std::set<ArrayId> whole;     ///< Arrays that it reads uncut.
  std::set<ArrayId> gathered;  ///< Arrays that it reads through views.
  std::set<ArrayId> scalars;   ///< Arrays without dims whose values are in its numbers.
  std::set<ArrayId> writes;    ///< Those that it reduces into too.
  std::set<ArrayId> covers;    ///< Those of them whose old contents play no part.
  std::set<ArrayId> checks;    ///< Arrays that have a Check. They are in none of the other sets.
  std::set<DimId> dims;        ///< Every dim whose range in a tile it can notice.

  void summarise(const std::vector<Array>& arrays);

  template <class Action>
  [[nodiscard]] const Action* as() const {
    return std::get_if<Action>(&action);
  }
  /// Null unless the step is a user's kernel or function.
  [[nodiscard]] const KernelSpec* spec() const;
  [[nodiscard]] bool is_kernel() const { return as<UserKernel>() != nullptr || as<GeneratedKernel>() != nullptr; }
  /// Whether its arrays must be in the host's memory.
  [[nodiscard]] bool runs_on_host() const { return as<HostCall>() != nullptr && !as<HostCall>()->takes_stream; }
  /// Whether it needs an array to be complete before any of its tiles starts.
  [[nodiscard]] bool needs_all_of(ArrayId id) const {
    return whole.contains(id) || gathered.contains(id) || scalars.contains(id);
  }
  /// Whether it must not see a tile's halo. A sum would count that twice, and a check would take a stale value for a
  /// wrong one.
  [[nodiscard]] bool needs_core(bool is_halo_stale) const {
    return !reduce.empty() || (is_halo_stale && !checks.empty());
  }
  /// Whether it may scribble on an argument that is not its to change, and so needs a copy of its own.
  [[nodiscard]] bool may_clobber(const Argument& argument, const std::vector<Array>& arrays) const;
};

/// The access to an array of a step that has this halo and these followers.
Access access_to(const Array& array, const std::map<DimId, Index>& halo, const std::vector<Follower>& followers);

}  // namespace ferry::detail

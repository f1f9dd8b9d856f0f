// What tests of promises have found, in the kernel cache.
#pragma once

#include "compile/request.hpp"
#include "io/source.hpp"
#include "program/program.hpp"

namespace ferry::detail {

/// Nothing if there is none for `key`.
std::optional<std::string> recall_verdict(const std::string& key);
/// A cache that cannot be written only costs the next run the same test.
void remember_verdict(const std::string& key, const std::string& text = {});

/// The same for a step whose Python code may import `modules` only when it is called. It is recalled while those stay
/// as they are.
std::optional<std::string> recall_step_verdict(const std::string& key);
void remember_step_verdict(const std::string& key, const FileVersions& modules, const std::string& text = {});

/// Names all that decides whether a step's promise holds, apart from its bulk data.
class PromiseKeys {
 public:
  /// `contents` are the arrays' first. It borrows `program` and `contents`.
  PromiseKeys(const Program& program, const std::vector<Binary>& binaries, const std::vector<SourcePtr>& contents,
              const Target& target);

  /// For the step, cut into `tile` along `dims`. The values of small arrays count, since one may be a radius.
  std::string of(StepId id, const std::vector<DimId>& dims, const Shape& tile);

 private:
  const Program& program_;
  const std::vector<SourcePtr>& contents_;
  Strings code_;                            // For each step: of it, and of all before it.
  std::map<ArrayId, std::string> digests_;  // Of small arrays.
};

}  // namespace ferry::detail

#pragma once

#include "system/shared_library.hpp"

namespace ferry::detail::ops {

/// A BLAS or an FFT library, which the rest of the process may use too.
class MathsLibrary : public SharedLibrary {
 public:
  /// The first of `names` that loads.
  explicit MathsLibrary(const Strings& names);
  /// The library that the variable names, or else the first of `names` and MKL that loads.
  MathsLibrary(const char* variable, Strings names);

  /// While it lives, this thread's calls start no others, because the workers use every core.
  class OneThread {
   public:
    explicit OneThread(const MathsLibrary& library);
    OneThread(const OneThread&) = delete;
    OneThread& operator=(const OneThread&) = delete;
    ~OneThread();

   private:
    const MathsLibrary& library_;
    int mkl_count_ = 0;
    int openmp_count_ = 0;
  };

 private:
  struct Count {
    int (*get)() = nullptr;
    void (*set)(int) = nullptr;

    explicit operator bool() const { return get != nullptr && set != nullptr; }
  };

  [[nodiscard]] Count find_count(const char* getter, const char* setter) const;

  Count openblas_;            // Of the whole process.
  Count openmp_;              // Of the calling thread. An OpenBLAS that is built on OpenMP follows it.
  int (*exchange_mkl_)(int);  // Of the calling thread.
};

}  // namespace ferry::detail::ops

#include "ops/libraries/maths_library.hpp"

#include <map>
#include <mutex>

#include "system/process.hpp"

namespace ferry::detail::ops {
namespace {

Strings maths_library_names(const char* variable, Strings names) {
  if (const auto chosen = environment(variable)) return {*chosen};
  names.insert(names.end(), {"libmkl_rt.so", "libmkl_rt.so.3", "libmkl_rt.so.2", "libmkl_rt.so.1"});
  return names;
}

// The first call into an OpenBLAS takes its count of threads, and the last to return puts it back.
struct OpenblasCalls {
  int running = 0;
  int earlier_count = 0;
};
std::mutex openblas_mutex;
std::map<int (*)(), OpenblasCalls> openblas_calls;

}  // namespace

MathsLibrary::MathsLibrary(const char* variable, Strings names)
    : MathsLibrary(maths_library_names(variable, std::move(names))) {}

MathsLibrary::MathsLibrary(const Strings& names)
    : SharedLibrary(names),
      openblas_(find_count("openblas_get_num_threads", "openblas_set_num_threads")),
      openmp_(find_count("omp_get_max_threads", "omp_set_num_threads")),
      exchange_mkl_(reinterpret_cast<int (*)(int)>(find("MKL_Set_Num_Threads_Local"))) {}

MathsLibrary::Count MathsLibrary::find_count(const char* getter, const char* setter) const {
  return {reinterpret_cast<int (*)()>(find(getter)), reinterpret_cast<void (*)(int)>(find(setter))};
}

MathsLibrary::OneThread::OneThread(const MathsLibrary& library) : library_(library) {
  if (library.exchange_mkl_ != nullptr) mkl_count_ = library.exchange_mkl_(1);
  if (library.openmp_) openmp_count_ = library.openmp_.get();
  if (library.openblas_) {
    const std::lock_guard lock(openblas_mutex);
    if (OpenblasCalls& calls = openblas_calls[library.openblas_.get]; calls.running++ == 0) {
      calls.earlier_count = library.openblas_.get();
      library.openblas_.set(1);
    }
  }
  if (library.openmp_) library.openmp_.set(1);
}

MathsLibrary::OneThread::~OneThread() {
  if (library_.openblas_) {
    const std::lock_guard lock(openblas_mutex);
    if (OpenblasCalls& calls = openblas_calls[library_.openblas_.get]; --calls.running == 0)
      library_.openblas_.set(calls.earlier_count);
  }
  if (library_.openmp_) library_.openmp_.set(openmp_count_);
  if (library_.exchange_mkl_ != nullptr) library_.exchange_mkl_(mkl_count_);
}

}  // namespace ferry::detail::ops

#include "ops/libraries/line_fft.hpp"

#include <map>
#include <mutex>

#include "ops/libraries/chirp_fft.hpp"
#include "ops/libraries/maths_library.hpp"
#include "system/process.hpp"

namespace ferry::detail::ops {
namespace {

/// FFTW's interface, which MKL has too. It is loaded and not linked, because FFTW is under the GPL.
class FftwLine final : public LineFft {
 public:
  FftwLine(const Transform& transform, DType type, const MathsLibrary& library)
      : transform_(transform), library_(library) {
    const std::string prefix = type == DType::kComplex64 ? "fftwf_" : "fftw_";
    const std::string kind = !transform.is_real ? "dft" : transform.is_inverse ? "dft_c2r" : "dft_r2c";
    transform.is_real ? library.bind(plan_real_, prefix + "plan_" + kind + "_1d")
                      : library.bind(plan_complex_, prefix + "plan_dft_1d");
    library.bind(execute_, prefix + "execute_" + kind);
    library.bind(destroy_, prefix + "destroy_plan");
  }
  FftwLine(const FftwLine&) = delete;
  FftwLine& operator=(const FftwLine&) = delete;
  ~FftwLine() override {
    const std::lock_guard lock(planner());
    for (const auto& entry : plans_) destroy_(entry.second);
  }

  // A plan suits any other arrays that are aligned alike.
  void transform(std::byte* to, std::byte* from, int length) override {
    const MathsLibrary::OneThread alone(library_);
    auto found = plans_.find(length);
    if (found == plans_.end()) {
      constexpr unsigned kEstimate = 1U << 6U;  // It times nothing, and leaves the arrays alone.
      const std::lock_guard lock(planner());
      void* plan = transform_.is_real ? plan_real_(length, from, to, kEstimate)
                                      : plan_complex_(length, from, to, transform_.is_inverse ? 1 : -1, kEstimate);
      if (plan == nullptr) fail("FFTW has no plan for the length {}", length);
      found = plans_.emplace(length, plan).first;
    }
    execute_(found->second, from, to);
  }

 private:
  // Only executing a plan is safe on several threads.
  static std::mutex& planner() {
    static std::mutex mutex;
    return mutex;
  }

  Transform transform_;
  MathsLibrary library_;
  void* (*plan_real_)(int, void*, void*, unsigned) = nullptr;
  void* (*plan_complex_)(int, void*, void*, int, unsigned) = nullptr;
  void (*execute_)(void*, void*, void*) = nullptr;
  void (*destroy_)(void*) = nullptr;
  std::map<int, void*> plans_;
};

}  // namespace

std::unique_ptr<LineFft> make_line_fft(const Transform& transform, DType type) {
  const std::string chosen = environment("FERRY_FFT").value_or("");
  if (chosen.empty() || chosen == "builtin" || chosen == "kiss") return make_builtin_fft(transform, type);
  try {
    const char* fftw = type == DType::kComplex64 ? "libfftw3f.so.3" : "libfftw3.so.3";
    return std::make_unique<FftwLine>(transform, type, MathsLibrary(Strings{chosen == "fftw" ? fftw : chosen}));
  } catch (const Error& error) {
    fail("FERRY_FFT is 'builtin', 'fftw', or a library with FFTW's functions for this precision: {}", error.message());
  }
}

}  // namespace ferry::detail::ops

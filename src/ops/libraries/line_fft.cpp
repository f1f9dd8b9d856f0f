#include "ops/libraries/line_fft.hpp"

#include <map>
#include <mutex>

#include "core/convert.hpp"
#include "ops/libraries/chirp_fft.hpp"
#include "ops/libraries/kissfft.hpp"
#include "ops/libraries/maths_library.hpp"
#include "system/process.hpp"

namespace ferry::detail::ops {
namespace {

// As complex128.
class KissLine final : public LineFft {
 public:
  KissLine(const Transform& transform, DType type) : transform_(transform), type_(type) {}

  void transform(std::byte* to, std::byte* from, int length) override {
    const auto count = static_cast<std::size_t>(length);
    if (in_.size() != count) plan_.emplace(count, transform_.is_inverse);
    in_.resize(count);
    out_.resize(count);
    std::pair source{transform_.signal_type(type_), count};
    std::pair target{type_, static_cast<std::size_t>(transform_.bins(length))};
    if (transform_.is_inverse) std::swap(source, target);
    convert(reinterpret_cast<std::byte*>(in_.data()), DType::kComplex128, from, source.first, source.second);
    for (std::size_t i = source.second; i < count; ++i) in_[i] = std::conj(in_[count - i]);
    plan_->transform(in_.data(), out_.data());
    convert(to, target.first, reinterpret_cast<std::byte*>(out_.data()), DType::kComplex128, target.second);
  }

 private:
  Transform transform_;
  DType type_;
  std::optional<KissFft> plan_;
  std::vector<std::complex<double>> in_;
  std::vector<std::complex<double>> out_;
};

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
  const auto chosen = environment("FERRY_FFT");
  if (chosen == "kiss") return std::make_unique<KissLine>(transform, type);
  try {
    const MathsLibrary library("FERRY_FFT", {type == DType::kComplex64 ? "libfftw3f.so.3" : "libfftw3.so.3"});
    return with_chirps(transform, type,
                       [&](const Transform& one) { return std::make_unique<FftwLine>(one, type, library); });
  } catch (const Error& error) {
    if (chosen) fail("FERRY_FFT is 'kiss', or a library with FFTW's functions for this precision: {}", error.message());
  }
  return std::make_unique<KissLine>(transform, type);
}

}  // namespace ferry::detail::ops

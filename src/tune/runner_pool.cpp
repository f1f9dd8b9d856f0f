#include "tune/runner_pool.hpp"

#include "compile/locate.hpp"

namespace ferry::detail::tune {

RunnerPool::RunnerPool(const World& world, int threads, const KernelSpec& step, const Assignment& assignment,
                       std::function<void(const Measurement&)> keep)
    : world_(world),
      step_(step),
      job_path_(assignment.job_path),
      keep_(std::move(keep)),
      thread_pool_(threads),
      channel_(world.service(), [this](std::span<const std::byte> request, std::span<std::byte>) {
        const std::lock_guard lock(mutex_);
        try {
          keep_(decode_measurement({reinterpret_cast<const char*>(request.data()), request.size()}));
        } catch (...) {
          unkept_ = std::current_exception();
        }
      }) {
  world.agree([&] { runner_.emplace(assignment); });
}

void RunnerPool::lead(const std::function<void()>& body) {
  if (!world_.is_first()) {
    while (work({})) {
    }
    return world_.agree([] {});
  }
  std::exception_ptr failure;
  try {
    body();
  } catch (const SharedError&) {
    throw;
  } catch (...) {
    failure = std::current_exception();
  }
  work({});
  world_.agree([&] {
    if (failure) std::rethrow_exception(failure);
  });
}

void RunnerPool::measure(const std::vector<Variant>& variants) {
  if (!variants.empty()) work(variants);
}

// All ranks compile first and measure afterwards, so that no compiler disturbs a measurement.
bool RunnerPool::work(const std::vector<Variant>& variants) {
  const Strings lines = split(world_.on_first([&] {
    std::string text;
    for (const Variant& variant : variants) text += encode_measurement({variant}) + "\n";
    return text;
  }),
                              "\n");
  if (lines.empty()) return false;

  std::vector<Measurement> mine;
  world_.agree([&] {
    for (auto i = static_cast<std::size_t>(world_.rank()); i < lines.size();
         i += static_cast<std::size_t>(world_.size()))
      mine.push_back(decode_measurement(lines[i]));
    const Compiler compiler;
    thread_pool_.for_each(mine.size(), [&](std::size_t i) {
      try {
        static_cast<void>(
            compiler.build(request_for(with_variant(step_, mine[i].variant), job_path_), runner_->target()));
      } catch (const Error& error) {
        // A full disk, or a compiler that was killed for its memory, is not the variant's fault, and must not be
        // remembered as that.
        for (const std::string& sign : Strings{os_error(ENOSPC), os_error(EDQUOT), "Killed signal terminated"}) {
          if (error.message().find(sign) != std::string::npos) throw;
        }
        mine[i] = {mine[i].variant, Measurement::Outcome::kNotCompiled, error.message()};
      }
    });
  });
  world_.agree([&] {
    for (const Measurement& built : mine) {
      const std::string text =
          encode_measurement(built.status == Measurement::Outcome::kOk ? runner_->measure(built.variant) : built);
      channel_.call(0, std::as_bytes(std::span(text)), {});
    }
  });
  world_.agree([&] {
    const std::lock_guard lock(mutex_);
    if (unkept_) std::rethrow_exception(unkept_);
  });
  return true;
}

}  // namespace ferry::detail::tune

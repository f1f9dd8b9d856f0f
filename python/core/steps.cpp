#include "core.hpp"

#include "device/python_function.hpp"

namespace ferry::python {
namespace {

// So that what a function keeps for its thread, as CuPy does with its handles, lasts from tile to tile.
class ThreadState {
 public:
  ThreadState() : gil_(PyGILState_Ensure()), state_(PyEval_SaveThread()) {}
  ThreadState(const ThreadState&) = delete;
  ThreadState& operator=(const ThreadState&) = delete;
  ~ThreadState() {
    if (!nb::is_alive()) return;
    PyEval_RestoreThread(state_);
    PyGILState_Release(gil_);
  }

 private:
  PyGILState_STATE gil_;
  PyThreadState* state_;
};

// The package words its own errors, so any other exception is one that it has let through.
template <class Body>
void in_python(const Body& body) {
  if (PyGILState_GetThisThreadState() == nullptr) {
    static thread_local const ThreadState kept;
  }
  const nb::gil_scoped_acquire gil;
  try {
    body();
  } catch (const nb::python_error& error) {
    const nb::object explain = nb::module_::import_("ferry._steps").attr("explained");
    detail::fail("{}", text_of(nb::cast<nb::bytes>(explain(error.value()))));
  }
}

nb::object object_for(const detail::PythonFunction::Argument& argument) {
  if (const auto* array = std::get_if<detail::TileArray>(&argument)) {
    return nb::make_tuple(reinterpret_cast<std::uintptr_t>(array->data), array->shape, name_of(array->type),
                          array->is_written, array->name);
  }
  const auto& number = std::get<detail::Number>(argument);
  if (const auto* real = std::get_if<double>(&number)) return nb::float_(*real);
  return nb::int_(nb::cast(detail::to_string(number)));
}

class Step final : public detail::PythonFunction {
 public:
  Step(const detail::KernelSpec& spec, const detail::fs::path& job_path) {
    in_python([&] {
      step_ = held(nb::module_::import_("ferry._steps")
                       .attr("Step")(decoded(spec.kernel.value), decoded(job_path.parent_path().string()),
                                     spec.python.keywords, spec.python.results));
      hash_ = nb::cast<std::string>(step_->attr("source_hash"));
    });
  }

  [[nodiscard]] std::string source_hash() const override { return hash_; }
  [[nodiscard]] detail::FileVersions loaded() const override { return versions("loaded"); }
  [[nodiscard]] detail::FileVersions imported() const override { return versions("imported"); }

  void call(const std::vector<Argument>& args, const std::optional<detail::GpuStream>& stream) const override {
    in_python([&] {
      nb::list given;
      for (const Argument& argument : args) given.append(object_for(argument));
      if (stream) step_->attr("call_on_gpu")(given, stream->ordinal, reinterpret_cast<std::uintptr_t>(stream->native));
      if (!stream) step_->attr("call")(given);
    });
  }

 private:
  // Python gives each file, and whether it still is as it was imported.
  [[nodiscard]] detail::FileVersions versions(const char* method) const {
    detail::FileVersions files;
    in_python([&] {
      for (const auto& [name, is_current] : nb::cast<nb::dict>(step_->attr(method)())) {
        const std::string file = text_of(nb::cast<nb::bytes>(name));
        files[file] = nb::cast<bool>(is_current) ? detail::version_of(file) : "";
      }
    });
    return files;
  }

  std::shared_ptr<nb::object> step_;
  std::string hash_;
};

}  // namespace

void install_step_loader() {
  detail::python_loader() = [](const detail::KernelSpec& spec, const detail::fs::path& job_path) {
    return std::make_shared<Step>(spec, job_path);
  };
}

}  // namespace ferry::python

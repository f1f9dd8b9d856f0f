#include "core.hpp"

#include <unistd.h>

#include <future>

#include "bind/bind.hpp"
#include "cli/commands.hpp"
#include "ferry/array.hpp"
#include "formats/hdf5/plugins.hpp"
#include "input/input.hpp"
#include "io/absent.hpp"
#include "system/process.hpp"

namespace ferry::python {
namespace {

using detail::Arguments;
using detail::Log;
using detail::Strings;

std::vector<const char*> pointers_to(const Strings& words) {
  std::vector<const char*> pointers{"ferry"};
  for (const std::string& word : words) pointers.push_back(word.c_str());
  return pointers;
}

// The last run's, if it had the same flags. It is never destroyed, because a forked child lacks its threads.
std::shared_ptr<const detail::Equipment> warm_equipment(const detail::World& world, const detail::Options& options) {
  struct Kept {
    std::mutex mutex;
    pid_t process = ::getpid();
    std::tuple<detail::DeviceChoice, std::optional<int>, std::optional<int>> flags;
    std::shared_ptr<const detail::Equipment> equipment;
  };
  static std::atomic<Kept*> last = new Kept;
  if (last.load()->process != ::getpid()) last = new Kept;
  Kept& kept = *last;
  const std::lock_guard lock(kept.mutex);
  const std::tuple flags{options.device, options.threads, options.streams};
  if (!kept.equipment || kept.flags != flags) kept.equipment = std::make_shared<detail::Equipment>(world, options);
  kept.flags = flags;
  return kept.equipment;
}

/// `ferry run` or `ferry check`, on a thread of its own.
class Task {
 public:
  Task(Arguments arguments, const std::optional<nb::bytes>& text, std::shared_ptr<const detail::BuiltJob> built,
       std::map<std::string, Array> inputs, std::optional<int> communicator)
      : arguments_(std::move(arguments)), inputs_(std::move(inputs)) {
    arguments_.cancel = {};
    arguments_.in_detail = true;
    if (text) arguments_.job_text = text_of(*text);
    arguments_.built = std::move(built);
    arguments_.memory.emplace();
    for (const auto& [name, array] : inputs_)
      (*arguments_.memory)[name] = {array.shape(), array.type().number().value(),
                                    static_cast<const std::byte*>(array.data())};
    done_ = std::async(std::launch::async, [this, communicator] { work(communicator); });
  }
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task() {
    cancel();
    const nb::gil_scoped_release released;
    done_.wait();
  }

  [[nodiscard]] bool wait(double seconds) const {
    return done_.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready;
  }
  void cancel() const { arguments_.cancel.request(); }
  void raise_if_failed() const { done_.get(); }
  [[nodiscard]] nb::str json() const { return decoded(reports_.empty() ? plan_ : report_text(reports_)); }
  [[nodiscard]] std::map<std::string, detail::OutputPlace> outputs() const {
    return reports_.size() == 1 ? reports_[0].outputs : std::map<std::string, detail::OutputPlace>{};
  }

  nb::list messages() {
    constexpr std::array kKinds{"warning", "info", "progress"};
    std::unique_lock lock(mutex_);
    const auto taken = std::exchange(messages_, {});
    lock.unlock();
    nb::list list;
    for (const auto& [kind, text] : taken)
      list.append(nb::make_tuple(kKinds.at(static_cast<std::size_t>(kind)), decoded(text)));
    return list;
  }

 private:
  void work(std::optional<int> communicator) {
    // Letting go of the equipment may join threads that need the GIL.
    const std::shared_ptr<void> ending(nullptr, [this](void*) {
      arguments_.equipment.reset();
      detail::h5::withdraw_decoders();
    });
    const detail::World world = communicator ? detail::World(*communicator) : detail::World();
    const Log log(world.is_first() ? arguments_.verbosity : detail::Verbosity::kSilent,
                  [this](Log::Kind kind, std::string_view text) {
                    const std::lock_guard lock(mutex_);
                    messages_.emplace_back(kind, text);
                  });
    detail::abort_on_lone_failure(world, [&] {
      if (arguments_.command == detail::Command::kCheck) {
        plan_ = check_jobs(arguments_, log);
        return;
      }
      if (world.size() == 1) arguments_.equipment = warm_equipment(world, arguments_.options);
      reports_ = run_files(arguments_, world, log);
    });
  }

  Arguments arguments_;
  std::map<std::string, Array> inputs_;
  std::vector<detail::JobReport> reports_;
  std::string plan_;
  std::mutex mutex_;
  std::vector<std::pair<Log::Kind, std::string>> messages_;
  std::shared_future<void> done_;
};

nb::list decoded_all(const Strings& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(decoded(text));
  return list;
}

// It compiles nothing, and reads no bulk data.
nb::tuple describe(const std::string& text, const std::string& name, const std::string& shown) {
  detail::Program program;
  std::string integers;
  Strings joined;
  bool is_complete = true;
  std::map<std::string, std::string> stamps;
  {
    const nb::gil_scoped_release released;
    const std::shared_ptr<void> withdrawal(nullptr, [](void*) { detail::h5::withdraw_decoders(); });
    detail::Job job = detail::JobFile(text, "<job>").job({});
    show_names_as(job, {.arrays = {{name, shown}}});
    detail::Inputs inputs = open_inputs(job, {}, {}, {}, detail::Completeness::kAnyPart);
    is_complete = !inputs.sources.contains(name) || !absence_in(*inputs.sources.at(name));
    std::map<std::string, detail::DatasetInfo> stored;
    for (const auto& [input, source] : inputs.sources) stored[input] = source->info();
    program = bind_job(job, stored);
    if (const auto origin = inputs.origins.find(name); origin != inputs.origins.end())
      joined.assign(origin->second.joined.begin(), origin->second.joined.end());
    if (const auto found = inputs.unpacked.find(name); found != inputs.unpacked.end() && found->second.is_integral)
      integers = name_of(found->second.integers);
    for (const detail::fs::path& file : inputs.files) stamps[file] = inputs.manifest.file(file).stamp;
  }
  const detail::Array& array = program.arrays[program.array_named({name})];
  if (!array.record.empty()) detail::refuse({}, "the dataset holds records; pick a member with 'field'");
  Strings dims;
  for (const detail::DimId dim : array.dims) dims.push_back(program.dims[dim].is_named() ? program.dims[dim].name : "");
  nb::dict files;
  for (const auto& [file, stamp] : stamps) files[decoded(file)] = decoded(stamp);
  return nb::make_tuple(array.shape, name_of(array.type), integers, dims, decoded_all(joined), files, is_complete);
}

nb::object bytes_of(const detail::OutputPlace& place) {
  if (!place.data) return nb::none();
  using Kept = std::shared_ptr<const detail::Bytes>;
  const nb::capsule owner(new Kept(place.data), [](void* kept) noexcept { delete static_cast<Kept*>(kept); });
  return nb::cast(nb::ndarray<nb::numpy, std::uint8_t>(place.data->data(), {place.data->size()}, owner));
}

}  // namespace

void add_jobs(nb::module_& module) {
  nb::class_<Arguments>(module, "Arguments").def("__init__", [](Arguments* self, const std::vector<nb::bytes>& given) {
    const Strings words = texts_of(given);
    const std::vector<const char*> pointers = pointers_to(words);
    new (self) Arguments(detail::parse_arguments(static_cast<int>(pointers.size()), pointers.data()));
  });
  nb::class_<detail::OutputPlace>(module, "Output")
      .def_prop_ro("shape", [](const detail::OutputPlace& place) { return place.info.shape; })
      .def_prop_ro("dtype", [](const detail::OutputPlace& place) { return name_of(place.info.type); })
      .def_prop_ro("files", [](const detail::OutputPlace& place) { return decoded_all(place.files); })
      .def_prop_ro("dataset", [](const detail::OutputPlace& place) { return decoded(place.dataset); })
      .def_ro("is_packed", &detail::OutputPlace::is_packed)
      .def_ro("mark", &detail::OutputPlace::mark)
      .def_prop_ro("data", bytes_of);
  nb::class_<Task>(module, "Task")
      .def(nb::init<Arguments, const std::optional<nb::bytes>&, std::shared_ptr<const detail::BuiltJob>,
                    std::map<std::string, Array>, std::optional<int>>(),
           nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg().none())
      .def("wait", &Task::wait, WithoutGil())
      .def("cancel", &Task::cancel)
      .def("raise_if_failed", &Task::raise_if_failed, WithoutGil())
      .def("messages", &Task::messages)
      .def("json", &Task::json)
      .def("outputs", &Task::outputs);
  module.def("describe", [](const nb::bytes& text, const std::string& name, const nb::bytes& shown) {
    return describe(text_of(text), name, text_of(shown));
  });
  module.def("file_stamp", [](const nb::bytes& path) { return decoded(detail::file_stamp(text_of(path))); });
  module.def("matching_files", [](const nb::bytes& pattern) {
    Strings files;
    for (const detail::Name& file : detail::expand_patterns({{text_of(pattern)}})) files.push_back(file.value);
    return decoded_all(files);
  });
  module.def("run_command", [](const std::vector<nb::bytes>& command, const std::vector<nb::bytes>& given) {
    detail::own_command() = texts_of(command);
    const Strings words = texts_of(given);
    const std::vector<const char*> pointers = pointers_to(words);
    const nb::gil_scoped_release released;
    return detail::run_command(static_cast<int>(pointers.size()), pointers.data());
  });
}

}  // namespace ferry::python

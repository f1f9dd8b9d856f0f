#pragma once

#include <deque>

#include "api/state.hpp"
#include "cost/nominal.hpp"
#include "device/timeline.hpp"
#include "pipeline/loaded_program.hpp"

namespace ferry::detail {

/// A stream, and whatever the work in it still needs.
class Queue {
 public:
  using Where = std::source_location;

  Queue(ferry::Device device, std::unique_ptr<Stream> stream);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  [[nodiscard]] const ferry::Device& device() const { return device_; }
  [[nodiscard]] bool is_gpu() const { return device_.info().is_gpu; }
  /// For lowering formulas on arrays that are in memory whole.
  [[nodiscard]] NominalMachine nominal() const;
  [[nodiscard]] Stream& stream() const { return *stream_; }
  [[nodiscard]] StreamCode& code() { return code_; }

  /// Keeps something until the work of the next `submit` is done.
  void keep(std::shared_ptr<const void> used);
  void keep(const ferry::Array& array) { keep(Handles::state(array.buffer())); }
  /// Calls `enqueue`, which gives the stream one piece of work.
  void submit(std::string_view name, std::size_t bytes, const Where& where, const std::function<void()>& enqueue);
  /// From `enqueue`: has the host do `work` in the stream's order.
  void on_host(std::function<void()> work);
  void finish();

  /// Refuses an array of another device, or to write one that is read-only. `what` names it in the error.
  void check(const ferry::Array& array, bool is_written, std::string_view what) const;
  /// Whether kernels can use its memory where it is.
  [[nodiscard]] bool kernels_reach(const ferry::Array& array) const;

  // These are in copy.cpp.
  /// The array itself if generated kernels can use it where it is, or else a copy that they can.
  ferry::Array for_kernels(const ferry::Array& array, const Where& where);
  void copy(const ferry::Array& to, const ferry::Array& from, const Where& where);
  void fill(const ferry::Array& to, const Element& value, const Where& where);

 private:
  struct Pending {
    std::unique_ptr<Event> done;
    std::vector<std::shared_ptr<const void>> used;
  };
  struct Strided;

  /// Whether the GPU, and not the host, copies it.
  [[nodiscard]] bool is_on_gpu(const ferry::Array& array) const;
  void copy_across(const ferry::Array& to, const ferry::Array& from, std::size_t bytes);
  void copy_on_gpu(const Strided& copy);

  ferry::Device device_;
  std::unique_ptr<Stream> stream_;
  StreamCode code_;
  Timeline timeline_;
  std::vector<std::shared_ptr<const void>> used_;
  std::deque<Pending> pending_;
  Buffer staging_;
};

inline Queue& queue_of(const ferry::Stream& stream) { return *Handles::state(stream); }

}  // namespace ferry::detail

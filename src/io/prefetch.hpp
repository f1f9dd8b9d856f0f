// Some sources are slow to read in many small boxes, one after another. Told of those beforehand, they fetch all of
// them in a few large pieces, and answer the reads from there.
#pragma once

#include <map>

#include "io/source.hpp"

namespace ferry::detail {

class Prefetch;

/// A source that gains by knowing what will be read, or a view that can tell such a one.
class Prefetchable {
 public:
  virtual ~Prefetchable() = default;
  /// Null unless `source` is one.
  static const Prefetchable* of(const Source& source) { return dynamic_cast<const Prefetchable*>(&source); }

  /// `box` will be read, whole or in parts. It does not wait.
  virtual void announce(const Box& box, Prefetch& prefetch) const = 0;
};

/// Reads that are coming. One thread announces them and starts it, and any may then read the sources as usual. It must
/// go before they do.
class Prefetch {
 public:
  using Memory = std::shared_ptr<std::byte>;

  enum class From { kAnywhere, kFiles, kRanks };

  class Fetched {
   public:
    virtual ~Fetched() = default;
    virtual void settle() const = 0;
  };

  class Fetcher {
   public:
    virtual ~Fetcher() = default;
    /// Begins to bring `boxes` into `memory`, which has room for all. Reads find them while the result lasts.
    [[nodiscard]] virtual std::shared_ptr<const Fetched> fetch(const std::vector<Box>& boxes, Memory memory) const = 0;
  };

  explicit Prefetch(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  void announce(const Source& source, const Box& box);
  /// The same, for only those parts that are in one kind of place.
  void announce(const Source& source, const Box& box, From from);
  /// For a source that fetches. A box that finds no room is left out, and is read when it is needed.
  void add(const Fetcher& fetcher, From from, const Box& box, std::size_t element_bytes);
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Takes at least that much memory.
  void start(const Memory& memory);
  /// The same, with memory of its own.
  void start();
  /// Waits until none of it is on its way from another rank. So does its end.
  void settle() const;

 private:
  struct Wanted {
    std::vector<Box> boxes;
    std::size_t bytes = 0;
    std::shared_ptr<const Fetched> fetched;
  };

  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  From from_ = From::kAnywhere;
  std::map<const Fetcher*, Wanted> wanted_;
};

}  // namespace ferry::detail

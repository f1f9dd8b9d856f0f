#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <algorithm>
#include "core/box.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace ferry::detail {

/// An error that every rank has thrown, so that one can print it and all can end in order.
class SharedError : public Error {
 public:
  explicit SharedError(const Error& error) : Error(error) {}
};

/// Starts MPI if a launcher started this process. Alone it would cost a third of a second for nothing.
class MpiSession {
 public:
  MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession();

  [[nodiscard]] bool launched() const { return launched_; }

 private:
  bool launched_;
};

class Service;

/// The ranks that work on a job. All call each method but the accessors, in one order and from their main threads.
class World {
 public:
  struct Message {
    int rank;
    std::span<std::byte> data;
  };

  using Texts = std::vector<std::string_view>;

  /// This process alone.
  World();
  /// Every rank that the launcher started.
  explicit World(const MpiSession& session);
  /// The ranks of someone else's communicator, by its Fortran handle.
  explicit World(int communicator);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(node_of_rank_.size()); }
  [[nodiscard]] bool is_first() const { return rank_ == 0; }
  /// The lowest rank on the node of `rank`.
  [[nodiscard]] int node_of(int rank) const { return node_of_rank_.at(static_cast<std::size_t>(rank)); }
  [[nodiscard]] bool spans_nodes() const;
  [[nodiscard]] Service& service() const { return *service_; }

  /// Runs `body`, which may fail on some ranks only and so must not wait for others. If it throws on any, all throw
  /// the lowest rank's error as a SharedError. It is also a barrier.
  void agree(const std::function<void()>& body) const;
  /// The same, with `body` run on the first rank alone, and its result given to all.
  std::string on_first(const std::function<std::string()>& body) const;

  /// The same for a plain value.
  template <class Body>
  auto value_on_first(const Body& body) const {
    decltype(body()) value{};
    agree([&] {
      if (is_first()) value = body();
    });
    broadcast(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  void broadcast(std::span<std::byte> data, int root = 0) const;
  /// Runs `make` on each rank as `agree` does, and passes the texts up a tree. The first rank runs `take` on them, in
  /// order of rank, and all get its result.
  std::string gather(const std::function<std::string()>& make,
                     const std::function<std::string(const Texts&)>& take) const;
  /// The same, with `take` run on every rank.
  void gather_on_all(const std::function<std::string()>& make, const std::function<void(const Texts&)>& take) const;
  /// Fails on all ranks unless `make` gives all the same text. `what` names it.
  void check_same(std::string_view what, const std::function<std::string()>& make) const;
  [[nodiscard]] Index min(Index mine) const;
  [[nodiscard]] Index sum(Index mine) const;
  /// Only the ranks named need call it. Messages between two ranks match in order.
  void exchange(const std::vector<Message>& sends, const std::vector<Message>& receives) const;

  /// Gives the greatest `mine`. Unlike the other methods, one rank may call it of its own accord. The others then find
  /// `is_summoned` true, and must call it before any other.
  [[nodiscard]] Index meet(Index mine) const;
  [[nodiscard]] bool is_summoned() const;

  /// Ends every rank, for a failure that the others cannot be told of. One rank alone goes on.
  void abort(Status status) const;

 private:
  friend class Exchange;
  struct Link;
  /// On the first rank, each rank's text after its length.
  [[nodiscard]] std::string pass_up(const std::function<std::string()>& make) const;
  void share(std::string& text) const;
  void join(int communicator);
  void broadcast(std::string& text, int root) const;

  std::unique_ptr<Link> link_;  // Null when alone.
  std::unique_ptr<Service> service_;
  int rank_ = 0;
  std::vector<int> node_of_rank_{0};
};

/// Messages between some ranks that travel while those do other work. Messages between two ranks match in order. Any
/// one thread at a time may use it, and it must be done before it goes.
class Exchange {
 public:
  using Messages = std::vector<World::Message>;

  /// With `has_nothing`, it sends empty messages in place of `sends`.
  Exchange(const World& world, const Messages& sends, const Messages& receives, bool has_nothing);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  bool is_done();
  /// Until it is done, or `gives_up`. True if it is done.
  bool wait(const std::function<bool()>& gives_up);
  /// Once it is done: whether another rank had nothing.
  [[nodiscard]] bool is_incomplete() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Plain values as a message, and back.
template <class T>
std::string pack(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
std::vector<T> unpack(std::string_view text) {
  std::vector<T> values(text.size() / sizeof(T));
  std::copy_n(text.begin(), values.size() * sizeof(T), reinterpret_cast<char*>(values.data()));
  return values;
}

template <class T>
std::span<std::byte> bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

}  // namespace ferry::detail

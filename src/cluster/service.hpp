#pragma once

#include <functional>
#include <memory>
#include <span>
#include "core/box.hpp"

namespace ferry::detail {
namespace mpi {
class Comm;
}

/// A thread on each rank that answers the other ranks' threads. MPI's one-sided calls would do without it, but they do
/// not work over TCP, and on one node wait until the target next calls MPI.
class Service {
 public:
  /// Fills `reply`. It may run on several threads at once, and must not wait for another rank. What it throws is thrown
  /// to the caller.
  using Handler = std::function<void(std::span<const std::byte> request, std::span<std::byte> reply)>;

  /// The most that a request and its reply hold together. Room for that is set aside, so answering cannot fail.
  static constexpr std::size_t kLargestCall = (std::size_t{2} << 20U) + 4096;
  /// For all the calls that a rank is answering. Only as much of it is touched as they need at one time.
  static constexpr std::size_t kRoom = std::size_t{16} << 20U;

  class Call;

  /// One kind of request. All ranks open the same channels in the same order, and meet before the first call and again
  /// before closing.
  class Channel {
   public:
    Channel(Service& service, Handler handler);
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    ~Channel();

    [[nodiscard]] int rank() const { return service_.rank_; }
    /// Has `rank` handle the request, and waits. Any thread may call it.
    void call(int rank, std::span<const std::byte> request, std::span<std::byte> reply) const;

   private:
    friend class Call;
    Service& service_;
    Handler handler_;
    std::size_t id_;
  };

  /// A call to another rank that is under way. A thread may have many, and any one thread may wait for each.
  class Call {
   public:
    /// It copies `request`, and borrows `reply` until it is done.
    Call(const Channel& channel, int rank, std::span<const std::byte> request, std::span<std::byte> reply);
    Call(Call&&) noexcept;
    Call& operator=(Call&&) noexcept;
    /// Waits too, but ignores a failure.
    ~Call();

    void wait();

   private:
    struct Pending;
    std::unique_ptr<Pending> pending_;
  };

  /// For one rank alone.
  Service();
  /// All of the ranks construct it together.
  explicit Service(const mpi::Comm& ranks);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  /// Starts the thread.
  void start();
  /// Orders what the handlers have done with what the caller does, which messages alone do not by the rules of C++.
  void synchronise() const;
  /// Channels are numbered as they are opened. After a failure the ranks must agree on the next number again.
  [[nodiscard]] Index next_channel() const;
  void skip_to(Index channel);

 private:
  struct State;
  int rank_ = 0;
  std::unique_ptr<State> state_;
};

}  // namespace ferry::detail

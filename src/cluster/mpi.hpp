// The one way to MPI. Its own blocking calls spin, and would take a core from the threads; these sleep.
#pragma once

#include <mpi.h>

#include <functional>
#include <span>
#include <vector>

namespace ferry::detail::mpi {

/// Calls `done` until it is true: without a pause at first, so that a prompt answer costs no sleep. MPI moves
/// data only within its calls, so there is no sleep either while those have work to do.
void poll(const std::function<bool()>& done, bool eager = true);

/// Messages under way. Any size works, and both sides must know it. An MPI error ends the whole job, as is its default.
class Transfers {
 public:
  void send(MPI_Comm comm, int to, int tag, std::span<const std::byte> data);
  /// Empty messages in place of those bytes.
  void send_nothing(MPI_Comm comm, int to, int tag, std::span<const std::byte> data);
  void receive(MPI_Comm comm, int from, int tag, std::span<std::byte> data);
  void broadcast(MPI_Comm comm, int root, std::span<std::byte> data);
  /// For any other non-blocking call to fill in.
  MPI_Request* add() { return &requests_.emplace_back(); }
  /// Whether all are done.
  bool test();
  void wait(bool eager = true);
  /// By the receives that are done. A message may be shorter than the room for it.
  [[nodiscard]] std::size_t received_bytes() const { return received_bytes_; }

 private:
  std::vector<MPI_Request> requests_;
  std::vector<MPI_Status> statuses_;
  std::vector<std::size_t> receives_;  // Positions in those.
  std::size_t received_bytes_ = 0;
};

/// A communicator, freed with its owner.
class Comm {
 public:
  Comm() = default;
  Comm(const Comm&) = delete;
  Comm& operator=(const Comm&) = delete;
  ~Comm() {
    if (comm_ != MPI_COMM_NULL) MPI_Comm_free(&comm_);
  }

  operator MPI_Comm() const { return comm_; }  // NOLINT(google-explicit-constructor): it is passed to C functions.
  MPI_Comm* out() { return &comm_; }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
};

}  // namespace ferry::detail::mpi

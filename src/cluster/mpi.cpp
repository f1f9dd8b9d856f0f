#include "cluster/mpi.hpp"

#include <algorithm>
#include <ctime>
#include <thread>

#include "system/stopwatch.hpp"

namespace ferry::detail::mpi {
namespace {

// MPI counts in ints.
template <class Byte, class Body>
void in_pieces(std::span<Byte> data, Body body) {
  do {
    const std::size_t size = std::min(data.size(), std::size_t{1} << 30U);
    body(data.data(), static_cast<int>(size));
    data = data.subspan(size);
  } while (!data.empty());
}

// What this thread has run, without the time that others had its core.
double seconds_on_core() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
}

}  // namespace

// MPI does not tell whether a call has moved a part of a message, but such a call takes far longer than an idle one. So
// does the first after a sleep, whose caches are cold. What counts as idle creeps up, so no machine spins for long.
void poll(const std::function<bool()>& done, bool eager) {
  constexpr double kLeastIdleCall = 5e-6;
  Stopwatch quiet;
  for (; quiet.seconds() < (eager ? 1e-3 : 2e-5); std::this_thread::yield()) {
    if (done()) return;
  }
  double idle_call = kLeastIdleCall;
  for (int long_calls = 0;;) {
    const double before = seconds_on_core();
    if (done()) return;
    const double call = seconds_on_core() - before;
    idle_call = std::max(kLeastIdleCall, std::min(call, 1.02 * idle_call));
    long_calls = call > 4 * idle_call ? long_calls + 1 : 0;
    if (long_calls > 1) quiet = {};
    if (long_calls == 0)
      std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(quiet.seconds() / 8, 2e-5, 1e-3)));
  }
}

void Transfers::send(MPI_Comm comm, int to, int tag, std::span<const std::byte> data) {
  in_pieces(data, [&](const std::byte* piece, int size) { MPI_Isend(piece, size, MPI_BYTE, to, tag, comm, add()); });
}

void Transfers::send_nothing(MPI_Comm comm, int to, int tag, std::span<const std::byte> data) {
  in_pieces(data, [&](const std::byte* piece, int /*size*/) { MPI_Isend(piece, 0, MPI_BYTE, to, tag, comm, add()); });
}

void Transfers::receive(MPI_Comm comm, int from, int tag, std::span<std::byte> data) {
  in_pieces(data, [&](std::byte* piece, int size) {
    receives_.push_back(requests_.size());
    MPI_Irecv(piece, size, MPI_BYTE, from, tag, comm, add());
  });
}

void Transfers::broadcast(MPI_Comm comm, int root, std::span<std::byte> data) {
  in_pieces(data, [&](std::byte* piece, int size) { MPI_Ibcast(piece, size, MPI_BYTE, root, comm, add()); });
}

bool Transfers::test() {
  if (requests_.empty()) return true;
  int done = 0;
  statuses_.resize(requests_.size());
  MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, statuses_.data());
  if (done == 0) return false;
  for (const std::size_t i : receives_) {
    int bytes = 0;
    MPI_Get_count(&statuses_[i], MPI_BYTE, &bytes);
    received_bytes_ += static_cast<std::size_t>(bytes);
  }
  requests_.clear();
  receives_.clear();
  return true;
}

void Transfers::wait(bool eager) {
  poll([&] { return test(); }, eager);
}

}  // namespace ferry::detail::mpi

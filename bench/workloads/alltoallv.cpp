// Prints the seconds that the slowest rank takes for each MPI_Alltoallv, in which every rank gives every rank BYTES.
// Beside it is the time of an MPI_Ialltoallv whose ranks sleep, which may be less where they outnumber the cores.
// Usage: alltoallv BYTES ROUNDS
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int count, char** words) {
  if (count != 3) return 2;
  MPI_Init(&count, &words);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const auto each = static_cast<int>(std::strtol(words[1], nullptr, 10));
  const std::vector<int> counts(ranks, each);
  std::vector<int> starts(ranks);
  for (int i = 0; i < ranks; ++i) starts[i] = i * each;
  const std::vector<char> sent(static_cast<std::size_t>(ranks) * each, static_cast<char>(rank));
  std::vector<char> received(sent.size());
  const auto spinning = [&] {
    MPI_Alltoallv(sent.data(), counts.data(), starts.data(), MPI_BYTE, received.data(), counts.data(), starts.data(),
                  MPI_BYTE, MPI_COMM_WORLD);
  };
  const auto sleeping = [&] {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ialltoallv(sent.data(), counts.data(), starts.data(), MPI_BYTE, received.data(), counts.data(), starts.data(),
                   MPI_BYTE, MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) usleep(200);
  };
  const auto seconds_of = [&](const auto& exchange) {
    received.back() = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    exchange();
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (received.back() != ranks - 1) MPI_Abort(MPI_COMM_WORLD, 1);
    return seconds;
  };
  for (long round = std::strtol(words[2], nullptr, 10); round > 0; --round) {
    const double first = seconds_of(spinning);
    const double second = seconds_of(sleeping);
    if (rank == 0) std::printf("%f %f\n", first, second);
  }
  MPI_Finalize();
}

// Two halves of a program's ranks each run a job of their own, at once.
#include <mpi.h>

#include <ferry/job.hpp>
#include <fstream>
#include <iterator>

int main() {
  int level = 0;
  int rank = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    std::ofstream("half.yaml") << "params: {half: }\nsizes: {n: 40 + 40 * half}\noutputs: {z: {file: half$half.h5}}\n"
                                  "steps: {compute: z = sum(index(n))}";
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);

  const std::string name = std::to_string(rank % 2);
  ferry::JobOptions options{.set = {{"half", name}},
                            .tile = {{"n", 10}},
                            .overwrite = true,
                            .report = name + ".json",
                            .communicator = MPI_Comm_c2f(half)};
  bool is_right = ferry::run_job("half.yaml", options).at(0).tiles == 4 + (4 * (rank % 2));
  std::ifstream file(options.report);
  const std::string report(std::istreambuf_iterator<char>(file), {});
  is_right =
      is_right && report.find("\"rank\": 1") != std::string::npos && report.find("\"rank\": 2") == std::string::npos;

  options.set["half"] = "oops";
  try {
    ferry::run_job("half.yaml", options);
    is_right = false;
  } catch (const ferry::Error& error) {
    is_right = is_right && error.status() == ferry::Status::kBadInput;
  }
  MPI_Comm_free(&half);
  MPI_Finalize();
  return is_right ? 0 : 1;
}

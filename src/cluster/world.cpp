#include "cluster/world.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "cluster/mpi.hpp"
#include "cluster/service.hpp"

namespace ferry::detail {

MpiSession::MpiSession()
    : launched_(environment("OMPI_COMM_WORLD_SIZE") || environment("PMIX_RANK") || environment("PMI_RANK")) {
  if (!launched_) {
    // Each task would believe itself alone, and all would write the same output.
    if (environment("SLURM_STEP_ID") && environment("SLURM_STEP_NUM_TASKS").value_or("1") != "1") {
      refuse({}, "srun started several tasks without MPI; add --mpi=pmix to srun, or start ferry with mpirun");
    }
    return;
  }
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  if (provided < MPI_THREAD_MULTIPLE) {
    MPI_Finalize();
    fail("this MPI library lacks MPI_THREAD_MULTIPLE, which ferry needs");
  }
}

MpiSession::~MpiSession() {
  if (launched_) MPI_Finalize();
}

void MpiSession::abort(Status status) const {
  if (launched_) MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
}

struct World::Link {
  mpi::Comm comm;
};

World::World() : service_(std::make_unique<Service>()) {}

World::World(const MpiSession& session) : World() {
  if (session.launched()) join(MPI_Comm_c2f(MPI_COMM_WORLD));
}

World::World(int communicator) : World() {
  int started = 0;
  int ended = 0;
  int level = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (started != 0 && ended == 0) MPI_Query_thread(&level);
  if (level < MPI_THREAD_MULTIPLE)
    refuse({}, "a job on a communicator needs MPI to be running with MPI_THREAD_MULTIPLE; use MPI_Init_thread");
  if (MPI_Comm_f2c(communicator) == MPI_COMM_NULL) refuse({}, "the communicator is MPI_COMM_NULL");
  join(communicator);
}

void World::join(int communicator) {
  int size = 1;
  MPI_Comm_size(MPI_Comm_f2c(communicator), &size);
  if (size == 1) return;
  link_ = std::make_unique<Link>();
  MPI_Comm_dup(MPI_Comm_f2c(communicator), link_->comm.out());
  MPI_Comm_set_errhandler(link_->comm, MPI_ERRORS_ARE_FATAL);  // No call's result is checked.
  MPI_Comm_rank(link_->comm, &rank_);
  mpi::Comm node;
  MPI_Comm_split_type(link_->comm, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, node.out());
  int lowest = rank_;
  MPI_Bcast(&lowest, 1, MPI_INT, 0, node);
  node_of_rank_.resize(static_cast<std::size_t>(size));
  MPI_Allgather(&lowest, 1, MPI_INT, node_of_rank_.data(), 1, MPI_INT, link_->comm);
  service_ = std::make_unique<Service>(link_->comm);
}

World::~World() = default;

bool World::spans_nodes() const {
  return std::any_of(node_of_rank_.begin(), node_of_rank_.end(), [](int node) { return node != 0; });
}

void World::agree(const std::function<void()>& body) const {
  std::optional<Error> error;
  try {
    body();
  } catch (...) {
    error = current_error();
  }
  const auto failed = static_cast<int>(min(error ? rank_ : size()));
  if (failed == size()) return;
  Status status = error ? error->status() : Status::kFailed;
  Place place = error ? error->place() : Place{};
  std::string message = error ? error->message() : "";
  broadcast(bytes_of(status), failed);
  broadcast(bytes_of(place.line), failed);
  broadcast(bytes_of(place.column), failed);
  broadcast(place.file, failed);
  broadcast(message, failed);
  throw SharedError(
      {status, place,
       failed == 0 || status == Status::kStopped ? message : fmt::format("{} (on rank {})", message, failed)});
}

std::string World::on_first(const std::function<std::string()>& body) const {
  std::string result;
  agree([&] {
    if (is_first()) result = body();
  });
  broadcast(result, 0);
  return result;
}

void World::broadcast(std::span<std::byte> data, int root) const {
  if (!link_) return;
  mpi::Transfers transfers;
  transfers.broadcast(link_->comm, root, data);
  transfers.wait();
}

void World::broadcast(std::string& text, int root) const {
  std::size_t size = text.size();
  broadcast(bytes_of(size), root);
  text.resize(size);
  broadcast(std::as_writable_bytes(std::span(text)), root);
}

Strings World::gather(const std::string& mine) const {
  if (!link_) return {mine};
  const int length = static_cast<int>(mine.size());
  std::vector<int> lengths(node_of_rank_.size());
  mpi::Transfers transfers;
  MPI_Iallgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, link_->comm, transfers.add());
  transfers.wait();
  std::vector<int> starts(lengths.size());
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string all(static_cast<std::size_t>(starts.back()) + static_cast<std::size_t>(lengths.back()), '\0');
  MPI_Iallgatherv(mine.data(), length, MPI_CHAR, all.data(), lengths.data(), starts.data(), MPI_CHAR, link_->comm,
                  transfers.add());
  transfers.wait();
  Strings texts;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    texts.push_back(all.substr(static_cast<std::size_t>(starts[i]), static_cast<std::size_t>(lengths[i])));
  }
  return texts;
}

Index World::min(Index mine) const {
  if (!link_) return mine;
  mpi::Transfers transfers;
  MPI_Iallreduce(MPI_IN_PLACE, &mine, 1, MPI_INT64_T, MPI_MIN, link_->comm, transfers.add());
  transfers.wait();
  return mine;
}

void World::exchange(const std::vector<Message>& sends, const std::vector<Message>& receives) const {
  if (sends.empty() && receives.empty()) return;
  mpi::Transfers transfers;
  for (const Message& message : receives) transfers.receive(link_->comm, message.rank, 0, message.data);
  for (const Message& message : sends) transfers.send(link_->comm, message.rank, 0, message.data);
  transfers.wait();
}

}  // namespace ferry::detail
